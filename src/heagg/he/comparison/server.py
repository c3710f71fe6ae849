"""The server's half: it evaluates a garbled comparison, and learns nothing of the result."""

import os
from dataclasses import dataclass, field

import numpy as np
from numpy.typing import NDArray

from heagg.errors import ProtocolError
from heagg.he.comparison import extension
from heagg.he.comparison.circuit import (
    NONCE_BYTES,
    OUTCOME_BYTES,
    SHARE_BITS,
    Circuit,
    Garbled,
    circuit_for,
    commitment,
    outcome,
    query_context,
)
from heagg.he.comparison.labels import (
    CHECK_WIDTH,
    LABEL_BITS,
    LABEL_BYTES,
    ColourTimes,
    Labels,
    Permutation,
    read_labels,
)
from heagg.he.schemes import MODULUS

_PAYLOAD_MASKS = np.array([[0] * CHECK_WIDTH, [0xFFFF] * CHECK_WIDTH], "<u2")  # for a bit of 0 or 1
_colour_masks = ColourTimes(~np.zeros(2, np.uint64))


@dataclass(frozen=True)
class Pending:
    """What the server keeps between its two messages. It must be evaluated once only."""

    groups: tuple[tuple[int, ...], ...]
    context: bytes
    seeds: bytes = field(repr=False)
    shares: bytes = field(repr=False)


def transfer(
    session: bytes,
    seeds: bytes,
    query: bytes,
    groups: tuple[tuple[int, ...], ...],
    shares: NDArray[np.uint32],
) -> tuple[bytes, Pending]:
    """Ask for the labels of these shares' bits. The message starts with the query's nonce."""
    nonce = os.urandom(NONCE_BYTES)
    context = query_context(session, nonce, query)
    message = extension.choose(read_labels(seeds), context, share_bits(shares))
    kept = seeds[: LABEL_BITS * LABEL_BYTES]
    return nonce + message, Pending(groups, context, kept, shares.astype("<u4").tobytes())


def evaluate(pending: Pending, message: bytes) -> bytes:
    """Give each group's outcome, if every one is among the two that the terminal committed to."""
    garbled = Garbled.unpack(circuit_for(pending.groups), message)
    outcomes = [
        outcome(pending.context, *each) for each in zip(*outputs(pending, garbled), strict=True)
    ]
    # Every group is tested before the one refusal, which must not show which of them failed.
    matches = [
        commitment(each) in {pair[:OUTCOME_BYTES], pair[OUTCOME_BYTES:]}
        for each, pair in zip(outcomes, garbled.commitments, strict=True)
    ]
    if not all(matches):
        raise ProtocolError("the garbled circuit gives neither of its two outcomes")
    return b"".join(outcomes)


def outputs(pending: Pending, garbled: Garbled) -> tuple[Labels, NDArray[np.uint16]]:
    """Give each group's output label and check value."""
    circuit, permutation = circuit_for(pending.groups), Permutation(garbled.key)
    bits = share_bits(np.frombuffer(pending.shares, "<u4"))
    rows = extension.expand(read_labels(pending.seeds), pending.context, bits.size)
    labels = extension.columns(rows, bits.size).reshape(*bits.shape, 2)
    constants = np.zeros((SHARE_BITS + 1, len(circuit.code_rows), 2), np.uint64)
    conjoin = _Evaluator(circuit, permutation, garbled.tables).conjoin
    opened = _PAYLOAD_MASKS.take(bits, axis=0) & garbled.payloads
    sums = opened.sum(axis=0, dtype=np.uint32).astype(np.int64)
    for run, tweaks in circuit.pad_batches():
        sums[run] += permutation.pads(labels[:, run], tweaks).sum(axis=0)
    return circuit.run(conjoin, labels, constants, constants[0, 0]), circuit.check_values(sums)


def share_bits(shares: NDArray[np.uint32]) -> NDArray[np.uint8]:
    """Give the bits of each share's number of half steps, as [bits, rows]."""
    halves = shares.astype(np.int64) * (2 * MODULUS) >> 32
    return (halves >> np.arange(SHARE_BITS)[:, None] & 1).astype(np.uint8)


class _Evaluator:
    """Half gates, on the one label that the server holds for each wire."""

    def __init__(self, circuit: Circuit, permutation: Permutation, tables: Labels) -> None:
        self._tweaks, self._permutation, self._tables = circuit.gate_tweaks, permutation, tables
        self._gates = 0

    def conjoin(self, labels: Labels) -> Labels:
        start, self._gates = self._gates, self._gates + labels.shape[1]
        halves = self._tables[:, start : self._gates].copy()
        halves[1] ^= labels[0]
        halves &= _colour_masks(labels)
        halves ^= self._permutation.hash(labels, self._tweaks[:, start : self._gates])
        outputs: Labels = halves[0] ^ halves[1]
        return outputs
