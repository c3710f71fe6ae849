"""A one-bit terminal that wants more than one bit, and cutoffs that could wrap the comparison."""

from bisect import bisect_left
from collections.abc import Callable, Iterator
from contextlib import suppress
from functools import partial
from typing import get_args

import numpy as np

from heagg.audit.attacks.comparison.parties import RogueTerminal, two_codes
from heagg.audit.deployment import Deployment, goes_through
from heagg.audit.findings import Finding, counted
from heagg.audit.lab import Attack, Lab
from heagg.codes.rule import CLOSED
from heagg.errors import HeaggError
from heagg.he import LARGEST
from heagg.he.comparison.circuit import OUTCOME_BYTES
from heagg.protocol.header import SchemeName
from heagg.protocol.terminal import GroupQuery, LinearQuery

_BUDGET = 3
_DAMAGES: tuple[Callable[[bytes], bytes], ...] = (
    lambda circuit: circuit + bytes(OUTCOME_BYTES),  # a third hash
    lambda circuit: circuit[:-OUTCOME_BYTES],
    lambda circuit: circuit[: -2 * OUTCOME_BYTES] + bytes(2 * OUTCOME_BYTES),
    lambda circuit: circuit[:-66] + b"\xff\xff" + circuit[-64:],  # a payload past its modulus
)


class Replays(Attack):
    name = "replays"
    section = "Confidentiality"
    attacker = "A one-bit terminal that sends the circuits that it likes"
    method = (
        "It sends one query, then a circuit for each step of a bisection of the score. It asks "
        "past its budget. It sends circuits with a third hash, too few or wrong ones, or a payload "
        "out of range, compares the refusals, and then tries to go on."
    )

    def run(self, lab: Lab) -> Iterator[Finding]:
        query = lab.model.query(lab.cohort.other[lab.groups[0, 0]])
        with two_codes(lab) as site:
            thief, score = RogueTerminal(site), None
            garble, scores = thief.start(query), range(-lab.model.bits, lab.model.bits)
            with suppress(HeaggError):
                first_rejected = bisect_left(
                    scores, True, key=lambda each: not thief.decide(garble(np.r_[each, CLOSED]))
                )
                score = scores[first_rejected - 1]
            is_exact = score == site.codes("group")[0] @ query.astype(np.int64)
            yield counted("Exact scores read from one query", is_exact, "claimed", 1)

            limited = RogueTerminal(site, _BUDGET)
            # An hour may end among these, but twice the budget is then still the most.
            answered = sum(goes_through(partial(_ask, limited, query)) for _ in range(3 * _BUDGET))
            yield counted("Evaluations past the budget", answered > 2 * _BUDGET, "claimed")
            yield from _bad_circuits(site, query)


class Endings(Attack):
    name = "endings"
    section = "Confidentiality"
    attacker = "A one-bit terminal that asks for scores"
    method = "It sends the linear step's query for scores, and the general path's in both schemes."

    def run(self, lab: Lab) -> Iterator[Finding]:
        query = np.ones(lab.model.bits, np.int8)
        with two_codes(lab) as site:
            thief = RogueTerminal(site)
            requests = [GroupQuery([thief.group], query, s).request for s in get_args(SchemeName)]
            requests.append(LinearQuery([thief.group], query).request)
            answered = sum(goes_through(partial(thief.service.query, each)) for each in requests)
        yield counted("Queries for scores answered", answered, "claimed", len(requests))


class Wrapping(Attack):
    name = "wrapping"
    section = "Integrity"
    attacker = "A stranger, at a one-bit terminal whose cutoffs or queries are extreme"
    method = (
        "Strangers visit while every code is closed. Then the heaviest query is made the opposite "
        "of a code, so that its score lies over half of the modulus below its cutoff."
    )

    def run(self, lab: Lab) -> Iterator[Finding]:
        strangers = lab.others(lab.groups[:2].ravel())[: lab.effort.visits]
        with two_codes(lab) as site:
            door, code = RogueTerminal(site), site.codes("group")[0]
            queries = lab.model.queries(lab.cohort.other[strangers])
            opened = sum(_ask(door, query) for query in queries)
            yield counted("Strangers let in by closed codes", opened, "claimed", len(queries))
            weight, is_wrapped = min(127, LARGEST // len(code)), False
            with suppress(HeaggError):
                is_wrapped = _ask(door, code * np.int8(-weight), weight * len(code))
            yield counted("Accepts by a comparison that wrapped", is_wrapped, "claimed", 1)


def _ask(terminal: RogueTerminal, query: np.ndarray, cutoff: int = CLOSED) -> bool:
    return terminal.decide(terminal.start(query)(np.r_[cutoff, CLOSED]))


def _bad_circuits(site: Deployment, query: np.ndarray) -> Iterator[Finding]:
    refusals, going_on = [], 0
    for damage in _DAMAGES:
        cheat = RogueTerminal(site)
        try:
            cheat.service.evaluate(damage(cheat.start(query)(np.r_[0, 0]).message))
        except HeaggError as refusal:
            refusals.append(f"{type(refusal)}: {refusal}")
        with suppress(HeaggError):
            cheat.reconnect()
            going_on += goes_through(partial(_ask, cheat, query))
    logged = sum(event.action == "caught cheating" for event in site.admin.log(100))
    for measure, count in (
        ("Bad circuits answered", len(_DAMAGES) - len(refusals)),
        ("Refusals that differ from the first", len(set(refusals[1:]) - set(refusals[:1]))),
        ("Cheating terminals that could go on", going_on),
        ("Cheating terminals not in the log", len(_DAMAGES) - logged),
    ):
        yield counted(measure, count, "claimed", len(_DAMAGES))
