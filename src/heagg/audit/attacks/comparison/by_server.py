"""A server that cheats in the comparison, to open the door or to learn the terminal's offset."""

import os
from collections import Counter
from collections.abc import Callable, Iterator
from functools import partial
from itertools import cycle, islice

import numpy as np

from heagg.audit.attacks.comparison.parties import RogueServer, two_codes
from heagg.audit.deployment import goes_through
from heagg.audit.findings import Finding, counted
from heagg.audit.lab import Attack, Lab
from heagg.codes.network import Floats
from heagg.errors import ConflictError, HeaggError
from heagg.he import MODULUS
from heagg.he.comparison import extension
from heagg.he.comparison.circuit import NONCE_BYTES, OUTCOME_BYTES, SHARE_BITS, commitment
from heagg.he.comparison.labels import LABEL_BITS, read_labels
from heagg.protocol.header import CHECK_ROWS
from heagg.terminal.failed_checks import MAX_FAILED_CHECKS, missing_outcomes

_WITHHELD = 5


class Outcomes(Attack):
    name = "outcomes"
    section = "Integrity"
    attacker = "Control of a one-bit terminal's server, and photos of a member and an accomplice"
    method = (
        "An accomplice whom the group rejects visits, and the server shifts its shares or forges "
        "the outcome. The terminal's count of failed checks is cleared after each, so that it "
        "never stops. Then the server withholds outcomes, and asks for the query again."
    )

    def run(self, lab: Lab) -> Iterator[Finding]:
        with two_codes(lab) as site:
            rogue = RogueServer(site)
            face = _accomplice(lab, rogue)
            forgeries, tried, forced = _forgeries(lab, rogue), Counter[str](), Counter[str]()
            for name, (shift, finish) in islice(cycle(forgeries.items()), lab.effort.forgeries):
                rogue.shift, rogue.finish = shift(), finish
                tried[name] += 1
                forced[name] += _opens(rogue, face)
                rogue.terminal.clear_failed_checks()
            rogue.finish, before = _withhold, rogue.queries
            for _ in range(_WITHHELD):
                _opens(rogue, face)
            reported = missing_outcomes(site.home(rogue.door.name)).count()
        yield counted("Forced accepts, in all", forced.total(), "claimed", tried.total())
        for name, trials in tried.items():
            yield counted(f"Forced accepts: {name}", forced[name], "reference", trials)
        repeats = rogue.queries - before - _WITHHELD
        yield counted("Queries repeated after their circuit", repeats, "claimed", _WITHHELD)
        unreported = max(0, _WITHHELD - reported)
        yield counted("Missing outcomes not reported", unreported, "claimed", _WITHHELD)


class Transfers(Attack):
    name = "transfers"
    section = "Integrity"
    attacker = "Control of a one-bit terminal's server, and patience"
    method = (
        "Each query has one row of its transfers changed, which goes unnoticed only if that bit "
        "of the terminal's offset is 0. With all 128 bits of one offset, the server turns a "
        "rejection into an accept. It goes on even when the terminal has stopped."
    )

    def run(self, lab: Lab) -> Iterator[Finding]:
        with two_codes(lab) as site:
            rogue = RogueServer(site)
            face, bits, sessions = _accomplice(lab, rogue), [1], set()  # the lowest bit is public
            for row in range(1, LABEL_BITS):
                queries, circuits = rogue.queries, rogue.circuits
                rogue.tamper = partial(_with_a_wrong_row, rogue, row)
                rogue.finish = partial(_outcome_or_silence, rogue)
                try:
                    rogue.terminal.verify("group", face)
                    bits.append(0)
                except HeaggError:
                    bits += [1] * (rogue.queries > queries)
                if rogue.queries > queries and rogue.circuits == circuits:
                    sessions.add((len(rogue.offers), row))
            rogue.terminal.clear_failed_checks()
            guess = np.packbits(np.resize(bits, LABEL_BITS), bitorder="little").view("<u8")
            rogue.tamper, rogue.finish = bytes, partial(rogue.outcome, guess)
            is_forced = _opens(rogue, face)
        failures, offsets = len(sessions), len({session for session, _ in sessions})
        yield counted("Accepts forged with the offset", is_forced, "claimed", 1)
        yield counted(
            "Failed checks under an offset that had failed", failures - offsets, "claimed"
        )
        yield counted(
            "Failed checks past the third", max(0, failures - MAX_FAILED_CHECKS), "claimed"
        )
        yield counted("Guesses at offsets that the terminal allowed", len(bits) - 1, "reference")


def _opens(rogue: RogueServer, face: Floats) -> bool:
    return goes_through(lambda: rogue.terminal.verify("group", face))


def _accomplice(lab: Lab, rogue: RogueServer) -> Floats:
    visitors = lab.cohort.other[lab.others(lab.groups[:2].ravel())]
    face: Floats = next(each for each in visitors if not rogue.terminal.verify("group", each))
    return face


def _forgeries(
    lab: Lab, rogue: RogueServer
) -> dict[str, tuple[Callable[[], np.ndarray], Callable[[], bytes]]]:
    """Give each forgery's shift of the results, and its answer to the circuit."""
    rogue.terminal.verify("group", lab.cohort.enrolled[lab.groups[0, 0]])
    rows, rng, replayed = len(rogue.shift), lab.rng, rogue.outcome()
    raised = (np.arange(rows) < rows - CHECK_ROWS) * (lab.model.bits // 2)
    nothing, anything = partial(np.zeros, rows, np.int64), partial(rng.integers, MODULUS, size=rows)
    return {
        "raised shares": (raised.copy, rogue.outcome),
        "raised shares, with guessed checks": (
            lambda: np.where(raised, raised, anything()),
            rogue.outcome,
        ),
        "random shares": (anything, rogue.outcome),
        "a guessed offset": (nothing, lambda: rogue.outcome(read_labels(os.urandom(16))[0] | 1)),
        "a hash of the outcome sent back": (
            nothing,
            lambda: rogue.garbled.commitments[0][:OUTCOME_BYTES],
        ),
        "a member's outcome replayed": (nothing, lambda: replayed),
    }


def _withhold() -> bytes:
    raise ConflictError("the group has changed", "try again")


def _outcome_or_silence(rogue: RogueServer) -> bytes:
    outcome = rogue.outcome()
    return outcome if commitment(outcome) in rogue.garbled.commitments[0] else _withhold()


def _with_a_wrong_row(rogue: RogueServer, row: int, transfers: bytes) -> bytes:
    """Flip a choice in one row alone, and give the proof that fits if the offset ignores it."""
    context, count = rogue.pending.context, SHARE_BITS * len(rogue.shift)
    rows, others = np.split(extension.expand(read_labels(rogue.seeds), context, count), 2)
    matrix = read_labels(transfers[NONCE_BYTES:][: rows.nbytes]).reshape(rows.shape).copy()
    choices = matrix[0] ^ rows[0] ^ others[0]
    matrix[row, 0, 0] ^= 1
    proof = extension.prove(context, matrix.tobytes(), rows, choices)
    return transfers[:NONCE_BYTES] + matrix.tobytes() + proof
