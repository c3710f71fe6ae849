"""A server that forges replies, to open the door to a stranger."""

from collections import Counter
from collections.abc import Iterator
from itertools import cycle, islice, product
from typing import Literal, get_args

import numpy as np

from heagg.audit.deployment import Deployment, deploy
from heagg.audit.findings import Finding, counted
from heagg.audit.lab import Attack, Lab
from heagg.audit.methods.forgery import Forger, Forgery, Values
from heagg.codes.network import Floats
from heagg.errors import ProtocolError
from heagg.he import MODULUS
from heagg.protocol.header import CHECK_ROWS, SchemeName
from heagg.terminal.decision import Decision
from heagg.terminal.terminal import Terminal

_Outcome = Literal["refused", "same", "changed", "accepted", "crashed"]

_BFV_ROUNDS = 4  # to each one under CKKS, which costs more


class Tampering(Attack):
    name = "tampering"
    section = "Integrity"
    attacker = "Control of the server, and photos of a member and of an accomplice"
    method = (
        "An accomplice whom the group rejects visits, and the server forges the reply, checksum "
        "included. One visit in five is under CKKS. The terminal's count of failed checks is "
        "cleared after each, so that it never stops."
    )

    def run(self, lab: Lab) -> Iterator[Finding]:
        people = lab.draw(lab.cohort.strangers, 1, 2 * lab.members)[0]
        members = lab.cohort.enrolled[people]
        tried, forced, outcomes = Counter[str](), Counter[str](), Counter[_Outcome]()
        with deploy(lab.model) as site:
            site.write("group", members.reshape(2, lab.members, -1), "masked", None)
            terminal, visitors = site.terminal(), lab.cohort.other[lab.others(people)]
            face = min(visitors[:10], key=lambda each: terminal.verify("group", each).score or 0)
            honest = terminal.verify("group", face)
            forgeries = _forgeries(site, members, face, lab.rng)
            schemes: list[SchemeName] = ["bfv"] * _BFV_ROUNDS
            turns = product([*schemes, "ckks"], forgeries.items())
            for scheme, (name, forge) in islice(cycle(turns), lab.effort.forgeries):
                site.forge("group", forge)
                outcome = _outcome(terminal, face, scheme, honest)
                tried[name] += 1
                forced[name] += outcome == "accepted"
                outcomes[outcome] += 1
        for measure, count in (
            ("Forced accepts, in all", forced.total()),
            ("Changed scores that went unnoticed", forced.total() + outcomes["changed"]),
            ("Forgeries that crashed the terminal", outcomes["crashed"]),
        ):
            yield counted(measure, count, "claimed", tried.total())
        yield counted(
            "Forgeries too slight to change a score", outcomes["same"], "reference", tried.total()
        )
        for name, trials in tried.items():
            yield counted(f"Forced accepts: {name}", forced[name], "reference", trials)


def _outcome(terminal: Terminal, face: Floats, scheme: SchemeName, honest: Decision) -> _Outcome:
    try:
        decision = terminal.verify("group", face, scheme=scheme)
    except ProtocolError:
        terminal.clear_failed_checks()
        return "refused"
    except RuntimeError, ValueError:  # SEAL's own errors, which no caller expects
        return "crashed"
    if np.array_equal(decision.inner_products, honest.inner_products):
        return "same"
    return "accepted" if decision.accepted and not honest.accepted else "changed"


def _forgeries(
    site: Deployment, members: Floats, accomplice: Floats, rng: np.random.Generator
) -> dict[str, Forgery]:
    swapped_in = np.vstack((accomplice, members[1:])).reshape(2, len(members) // 2, -1)
    site.write("other", swapped_in, "masked", None)
    (rows,), (other_rows,) = (
        site.rows(site.repository.header(name)) for name in ("group", "other")
    )
    theirs, members_query = site.model.queries(np.array([accomplice, members[0]])).astype(np.int64)
    recorded: dict[str, Values] = {
        scheme: _record(site, members[0], scheme) for scheme in get_args(SchemeName)
    }
    boost = np.abs(theirs).sum() // 4 * 2
    factors = cycle((0, -1, 2, 3))
    is_code = np.arange(len(rows)) < len(rows) - CHECK_ROWS

    def anything(size: int) -> Values:
        return rng.integers(MODULUS, size=size)

    def with_a_flipped_bit(forger: Forger, reply: Values) -> Values:
        flipped = reply.copy()
        flipped[rng.integers(len(reply))] ^= 1 << rng.integers(forger.shape.scheme.reply_bits)
        return flipped

    return {
        "random bytes": lambda _, reply: rng.integers(2**62, size=len(reply)),
        "one bit flipped": with_a_flipped_bit,
        "the reply zeroed, or multiplied": lambda _, reply: reply * next(factors),
        "random scores": lambda f, reply: f.shifted(reply, anything(len(rows)) * is_code),
        "raised scores": lambda f, reply: f.shifted(reply, boost * is_code),
        "raised scores, with guessed checks": lambda f, reply: f.shifted(
            reply, np.where(is_code, boost, anything(len(rows)))
        ),
        "the query turned into a member's": lambda f, reply: f.shifted(
            reply, rows @ (members_query - theirs)
        ),
        "a member's reply replayed": lambda f, _: recorded[f.shape.scheme.name],
        "the accomplice added to a code": lambda f, _: f.against(rows + np.outer(is_code, theirs)),
        "the accomplice's group swapped in": lambda f, _: f.against(other_rows),
    }


def _record(site: Deployment, face: Floats, scheme: SchemeName) -> Values:
    replies: list[Values] = []

    def keep(_: Forger, reply: Values) -> Values:
        replies.append(reply)
        return reply

    site.forge("group", keep)
    site.terminal().verify("group", face, scheme=scheme)
    return replies[-1]
