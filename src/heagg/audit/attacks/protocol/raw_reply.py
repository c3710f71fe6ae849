"""Reading the stored code out of a reply's coefficients, and not from its scores."""

import math
from bisect import bisect_left
from collections.abc import Callable, Iterator
from functools import partial

import numpy as np

from heagg.audit.findings import Finding, Stance, counted
from heagg.audit.insider import Insider, insider
from heagg.audit.lab import Attack, Lab
from heagg.audit.methods import ring
from heagg.audit.methods.products import Defences, expanded, lifted, whole_replies
from heagg.audit.methods.queries import Integers, keyless_query, plaintext, signs
from heagg.audit.statistics import auc_against_decoys, bits_guessed
from heagg.he import BFV, LARGEST, MODULUS, centred
from heagg.he.terminal import EncryptedQuery
from heagg.he.wire import unpack_reply

Answer = Callable[[bytes], Integers]  # from a query to both polynomials of its first reply

(_PRIME,) = BFV.primes
_GUESSES = 40
_REPEATS = 12  # so that luck seldom passes for one more bit


class RawReply(Attack):
    name = "raw-reply"
    section = "Confidentiality"
    attacker = "A terminal that keeps the raw replies"
    method = (
        "Each honest reply gives two linear equations in the stored polynomials. A query under the "
        "key zero puts them all in one reply. Both run against the real server, and against an "
        "undefended one, which sends whole replies with no re-randomising, flooding or rounding."
    )

    def run(self, lab: Lab) -> Iterator[Finding]:
        with insider(lab) as thief:
            needed = math.ceil(thief.shape().chunks / 2)
            yield counted("Honest replies that the equations need", needed, "reference")
            servers: list[tuple[str, Answer, Stance]] = [
                ("undefended", undefended(thief, Defences()), "reference"),
                ("heagg", partial(_real_reply, thief), "claimed"),
            ]
            for name, answer, stance in servers:
                for source, read in (("honest replies", solved), ("one crafted query", crafted)):
                    measure = f"Bits of the code from {source}, {name}"
                    yield bits_guessed(measure, read(thief, answer), thief.code, stance)
            yield _confirmation(thief, lab.rng)
            for name, answer, stance in servers:
                measure = f"Bits in one result, for a query under the key zero, {name}"
                found = bits_in_a_result(thief, answer, lab.rng)
                yield counted(measure, found, "open" if stance == "claimed" else stance)


def undefended(thief: Insider, defences: Defences) -> Answer:
    return lambda query: whole_replies(thief.shape(), thief.rows, query, defences)[0]


def solved(thief: Insider, answer: Answer) -> Integers:
    shape, matrix, results = thief.shape(), list[Integers](), list[Integers]()
    while len(results) < shape.chunks:
        query = _honest(thief)
        matrix += [*expanded(shape, query).transpose(1, 0, 2)]
        results += [*answer(query)]
    found = ring.solve(np.array(matrix[: shape.chunks]), np.array(results[: shape.chunks]), _PRIME)
    row = found[:, : shape.chunk_length][:, ::-1].ravel()[: shape.length]
    return centred(row - thief.masks[0])


def crafted(thief: Insider, answer: Answer) -> Integers:
    shape = thief.shape()
    weights, polynomials = 2 ** np.arange(shape.chunks), np.zeros((shape.chunks, BFV.degree), int)
    polynomials[:, 0] = weights * (_PRIME // MODULUS)
    totals = plaintext(answer(keyless_query(shape, polynomials))[0])[: shape.chunk_length][::-1]
    unmasked = totals - weights @ shape.cut(thief.masks[0], dimensions=1)
    return signs(unmasked, shape.chunks, MODULUS).T.ravel()[: shape.length]


def bits_in_a_result(thief: Insider, answer: Answer, rng: np.random.Generator) -> int:
    """Weights finer than a plaintext's step read more entries, until the noise drowns them."""
    shape, mask = thief.shape(), thief.masks[0]
    start = (shape.chunks - 1) * shape.chunk_length  # the first chunk is the public key too
    usable = np.flatnonzero(np.abs(mask[start:]) < LARGEST)

    def is_misread(count: int) -> bool:
        places = rng.choice(usable, count, replace=False)
        weights = [_PRIME * 2**place >> count + 1 for place in range(count)]
        polynomials = np.zeros((shape.chunks, BFV.degree), np.int64)
        polynomials[-1, places] = weights
        result = int(answer(keyless_query(shape, polynomials))[0, shape.chunk_length - 1])
        result -= np.array(weights, object) @ (mask[start + places] - 1)
        number = round(result % _PRIME * 2**count / _PRIME) % 2**count
        return bool(((number >> np.arange(count) & 1) != (thief.code[start + places] > 0)).any())

    counts = range(1, min(len(usable), _PRIME.bit_length()))
    return bisect_left(counts, True, key=lambda n: any(map(is_misread, [n] * _REPEATS)))


def _confirmation(thief: Insider, rng: np.random.Generator) -> Finding:
    """A reply that is not re-randomised can be computed again from a guess at the code."""
    closeness = []
    for _ in range(_GUESSES):
        query, wrong = _honest(thief), thief.rows.astype(np.int64)
        wrong[0] = centred(thief.masks[0] + rng.permutation(thief.code))
        second = _real_reply(thief, query)[1]
        guesses = (whole_replies(thief.shape(), r, query, Defences()) for r in (thief.rows, wrong))
        closeness.append([np.cos(2 * np.pi * (g[0, 1] - second) / _PRIME).mean() for g in guesses])
    own, decoy = np.transpose(closeness)
    return auc_against_decoys("Confirming a guessed code, AUC", own, decoy, "claimed")


def _real_reply(thief: Insider, query: bytes) -> Integers:
    """With zeros for the coefficients that the server leaves out."""
    shape, reply = thief.shape(), np.zeros((2, BFV.degree), np.int64)
    values, rows = lifted(shape, unpack_reply(shape, thief.ask(query), query)), shape.reply_rows[0]
    reply[0, shape.result_places(rows)], reply[1] = values[:rows], values[rows : rows + BFV.degree]
    return reply


def _honest(thief: Insider) -> bytes:
    return EncryptedQuery(thief.shape(), np.ones(thief.header.bits, np.int64)).message
