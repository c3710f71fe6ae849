"""What both halves agree on: the circuit's wiring, its tweaks, and the bytes that carry it."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import cached_property, lru_cache

import numpy as np
from numpy.typing import NDArray

from heagg.errors import InputError, ProtocolError
from heagg.he.comparison.labels import (
    CHECK_WIDTH,
    LABEL_BYTES,
    PAD_BLOCKS,
    Labels,
    Residues,
    counters,
    digest,
    read_labels,
    repeated,
)
from heagg.he.schemes import MODULUS
from heagg.he.wire import expect_size

SHARE_BITS = 17  # a share is a number of half steps, below 2t
CHECK_ROWS = 2
NONCE_BYTES = 16
OUTCOME_BYTES = 32
# Twice a score's distance from its cutoff must keep its sign in 17 bits, after a wrap modulo 2t.
MAX_DISTANCE = (2**16 - (2**SHARE_BITS - 2 * MODULUS)) // 2
_ROWS_AT_ONCE = 128  # so that pads stay in the processor's cache
_PAD_TWEAKS = (
    counters(_ROWS_AT_ONCE * SHARE_BITS * PAD_BLOCKS, domain=3)
    .reshape(_ROWS_AT_ONCE, SHARE_BITS, PAD_BLOCKS, 2)
    .swapaxes(0, 1)
    .copy()
)

type Indices = NDArray[np.intp]
type AndGates = Callable[[Labels], Labels]  # from [2, n] inputs to [n] outputs


@dataclass(frozen=True)
class Circuit:
    """The circuit for some groups, each given as the number of codes in each of its blocks.

    The rows are those of the blocks in order: a block's codes, then its two check rows.
    """

    groups: tuple[tuple[int, ...], ...]

    @cached_property
    def group_codes(self) -> Indices:
        return np.array([sum(blocks) for blocks in self.groups])

    @cached_property
    def group_starts(self) -> Indices:
        """The first row of each group."""
        rows = np.array([sum(blocks) + CHECK_ROWS * len(blocks) for blocks in self.groups])
        return np.cumsum(rows) - rows

    @cached_property
    def code_rows(self) -> Indices:
        sizes = [codes for blocks in self.groups for codes in blocks]
        return np.arange(sum(sizes)) + CHECK_ROWS * np.repeat(np.arange(len(sizes)), sizes)

    @cached_property
    def rows(self) -> int:
        return int(self.code_rows[-1]) + 1 + CHECK_ROWS

    @cached_property
    def gates(self) -> int:
        return (SHARE_BITS + 1) * len(self.code_rows) - len(self.groups)

    @cached_property
    def gate_tweaks(self) -> Labels:
        """The tweak of each half of each gate, as [2, gates]."""
        return np.stack([counters(self.gates, domain) for domain in (1, 2)])

    @cached_property
    def _tree(self) -> list[Indices]:
        """For each level, the pairs of codes whose results are joined, as [2, pairs]."""
        sizes = np.repeat(self.group_codes, self.group_codes)
        places = np.concatenate([np.arange(size) for size in self.group_codes])
        strides = (1 << level for level in range(int(sizes.max() - 1).bit_length()))
        firsts = {
            s: np.flatnonzero((places % (2 * s) == 0) & (places + s < sizes)) for s in strides
        }
        return [np.stack((first, first + stride)) for stride, first in firsts.items()]

    def run(self, conjoin: AndGates, shares: Labels, constants: Labels, one: Labels) -> Labels:
        """Give each group's wire for "no code accepts". Both parties run this.

        `shares` has the wires of each row's bits, lowest first. `constants` has, for each code, the
        wires of the bits that its share is compared with, and then one for "this code is open".
        """
        bits = shares.take(self.code_rows, axis=1)
        differences = bits ^ constants[:SHARE_BITS]
        # With kᵢ the constant's bit, the next borrow is kᵢ ⊕ ((borrow ⊕ kᵢ) ∧ ¬(bit ⊕ kᵢ)).
        inputs = np.empty((SHARE_BITS, 2, *bits.shape[1:]), np.uint64)
        ones = repeated(one, bits.shape[1])
        inputs[:-1, 0], inputs[:-1, 1] = constants[: SHARE_BITS - 1], differences[:-1] ^ ones
        # The last gate takes "the difference's top bit is clear" and "this code is open".
        inputs[-1, 0], inputs[-1, 1] = differences[-1] ^ ones, constants[-1]
        inputs[1:, 0] ^= constants[: SHARE_BITS - 1]
        for layer, carried in zip(inputs[:-1], inputs[1:, 0], strict=True):
            carried ^= conjoin(layer)
        rejects = conjoin(inputs[-1]) ^ ones
        for pairs in self._tree:
            rejects[pairs[0]] = conjoin(rejects.take(pairs, axis=0))
        return rejects.take(np.cumsum(self.group_codes) - self.group_codes, axis=0)

    def pad_batches(self) -> Iterator[tuple[slice, Labels]]:
        """Give runs of rows, each with the tweaks of its pads as [bits, rows, `PAD_BLOCKS`]."""
        for start in range(0, self.rows, _ROWS_AT_ONCE):
            tweaks = _PAD_TWEAKS[:, : self.rows - start].copy()
            tweaks[..., 0] += start * SHARE_BITS * PAD_BLOCKS
            yield slice(start, start + _ROWS_AT_ONCE), tweaks

    def check_values(self, of_rows: Residues) -> NDArray[np.uint16]:
        """Add up each group's part of the check."""
        return (np.add.reduceat(of_rows, self.group_starts) % MODULUS).astype("<u2")


circuit_for = lru_cache(maxsize=4)(Circuit)


@dataclass(frozen=True)
class Garbled:
    """The terminal's second message, after the nonce that names its query."""

    key: bytes
    tables: Labels  # [2, gates]
    payloads: NDArray[np.uint16]  # [bits, rows, CHECK_WIDTH]
    commitments: list[bytes]  # for each group, the hashes of its two outcomes in sorted order

    def pack(self, nonce: bytes) -> bytes:
        return b"".join((nonce, self.key, self.tables.data, self.payloads.data, *self.commitments))

    @classmethod
    def unpack(cls, circuit: Circuit, message: bytes) -> Garbled:
        pair = 2 * OUTCOME_BYTES
        tables = NONCE_BYTES + LABEL_BYTES
        payloads = tables + 2 * circuit.gates * LABEL_BYTES
        commitments = payloads + SHARE_BITS * circuit.rows * CHECK_WIDTH * 2
        expect_size("garbled circuit", message, commitments + len(circuit.groups) * pair)
        view = memoryview(message)
        residues = np.frombuffer(view[payloads:commitments], "<u2")
        if residues.max() >= MODULUS:
            raise ProtocolError("the garbled circuit has a payload past its modulus")
        return cls(
            message[NONCE_BYTES:tables],
            read_labels(view[tables:payloads]).reshape(2, -1, 2),
            residues.reshape(SHARE_BITS, -1, CHECK_WIDTH),
            [message[start : start + pair] for start in range(commitments, len(message), pair)],
        )


def open_codes(cutoffs: NDArray[np.int64], bound: int) -> NDArray[np.bool_]:
    """Tell which codes a score of size `bound` could open. Refuse a comparison that could wrap."""
    is_open = cutoffs <= bound
    if (farthest := bound + np.abs(cutoffs * is_open).max(initial=0)) > MAX_DISTANCE:
        raise InputError(
            f"a score could be {farthest:,} from its cutoff, above the limit of {MAX_DISTANCE:,}",
            "use a model whose queries are smaller, or give the terminal --scores",
        )
    return is_open


def query_context(session: bytes, nonce: bytes, query: bytes) -> bytes:
    """Bind a comparison to its session and query. Each party has made a part of it fresh."""
    return digest("query", session, nonce, query)


def outcome(context: bytes, label: Labels, check_value: NDArray[np.uint16]) -> bytes:
    return digest("outcome", context, label.tobytes(), check_value.tobytes())


def commitment(outcome: bytes) -> bytes:
    return digest("commitment", outcome)
