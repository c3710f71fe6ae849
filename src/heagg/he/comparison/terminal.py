"""The terminal's half: it garbles the comparison, and reads one bit from each outcome."""

import hmac
import os
import threading
from collections.abc import Callable, Sequence
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from heagg.errors import ProtocolError
from heagg.he.comparison import extension
from heagg.he.comparison.base_transfers import Chooser, session_name
from heagg.he.comparison.circuit import (
    CHECK_ROWS,
    NONCE_BYTES,
    OUTCOME_BYTES,
    SHARE_BITS,
    Circuit,
    Garbled,
    circuit_for,
    commitment,
    open_codes,
    outcome,
    query_context,
)
from heagg.he.comparison.labels import (
    CHECK_WIDTH,
    LABEL_BYTES,
    Bits,
    ColourTimes,
    Labels,
    Permutation,
    Residues,
    forged,
    read_labels,
    reduced,
    repeated,
)
from heagg.he.schemes import MODULUS

_PLACES = np.arange(SHARE_BITS)[:, None]
_GATES_AT_ONCE = 4096  # so that their labels stay in the processor's cache


@dataclass(frozen=True)
class Question:
    """One group's part of a query: does any code's score reach its cutoff?

    `shares` and `weights` have an entry for each block: its rows' shares as fractions of 2³², and
    the [2, codes] weights of its check rows. No score is larger in size than `bound`, so a cutoff
    above that closes its code.
    """

    shares: Sequence[NDArray[np.uint32]]
    weights: Sequence[NDArray[np.int64]]
    cutoffs: NDArray[np.int64]
    bound: int


class Session:
    """The offset that every circuit of a session is garbled under, with the seeds that it chose.

    `exchange` carries the offer of base transfers to the server, and gives back the answer.
    """

    def __init__(self, exchange: Callable[[bytes], bytes]) -> None:
        self.offset = read_labels(os.urandom(LABEL_BYTES))[0] | np.array([1, 0], np.uint64)
        chooser = Chooser(extension.offset_bits(self.offset).tolist())
        answer = exchange(chooser.offer)
        self._seeds, self.name = chooser.seeds(answer), session_name(chooser.offer, answer)
        self._process, self._has_failed, self._checking = os.getpid(), False, threading.Lock()

    @property
    def is_open(self) -> bool:
        """Whether it may be used. A forked child would not hear of its parent's failures."""
        return self._process == os.getpid() and not self._has_failed

    def receive(self, context: bytes, count: int, message: bytes) -> Labels:
        """Check a transfer message, and give its labels for 0.

        Each check lets a server test one guess at the offset. So they run one at a time, and the
        first to fail is the last.
        """
        with self._checking:
            self.refuse_if_ended()
            try:
                return extension.receive(self._seeds, self.offset, context, count, message)
            except BaseException:
                self.end()
                raise

    def end(self) -> None:
        self._has_failed = True

    def refuse_if_ended(self) -> None:
        if not self.is_open:
            raise ProtocolError("this query's session ended when another failed its check")


class Comparison:
    """One query's garbled circuit. It answers the server's `transfers` with `message`."""

    def __init__(
        self, session: Session, query: bytes, transfers: bytes, questions: Sequence[Question]
    ) -> None:
        circuit = circuit_for(
            tuple(tuple(w.shape[1] for w in question.weights) for question in questions)
        )
        self._session = session
        nonce, key = transfers[:NONCE_BYTES], os.urandom(LABEL_BYTES)
        context = query_context(session.name, nonce, query)
        zeros = session.receive(context, SHARE_BITS * circuit.rows, transfers[NONCE_BYTES:])
        zeros, offset = zeros.reshape(SHARE_BITS, circuit.rows, 2), session.offset
        wholes, carries = _rounded(
            np.concatenate([s for question in questions for s in question.shares])
        )

        garbler = _Garbler(circuit, Permutation(key), offset)
        constants = _constants(wholes[circuit.code_rows], carries[circuit.code_rows], questions)
        accepts = circuit.run(garbler.conjoin, zeros, garbler.constant_wires(constants), offset)
        weights = np.concatenate(
            [row_weights(w) for question in questions for w in question.weights]
        )
        payloads, pads = garbler.payloads(zeros, weights, carries)
        checks = circuit.check_values(pads + weights * wholes[:, None])

        self._outcomes = [
            (outcome(context, label, check), outcome(context, label ^ offset, check))
            for label, check in zip(accepts, checks, strict=True)
        ]
        commitments = [b"".join(sorted(map(commitment, pair))) for pair in self._outcomes]
        self.message = Garbled(key, garbler.tables(), payloads, commitments).pack(nonce)

    def decisions(self, reply: bytes) -> list[bool]:
        """Tell whether each group accepts, from the server's outcomes."""
        self._session.refuse_if_ended()
        got = [
            reply[start : start + OUTCOME_BYTES] for start in range(0, len(reply), OUTCOME_BYTES)
        ]
        found = [
            (hmac.compare_digest(each, accept), hmac.compare_digest(each, reject))
            for each, (accept, reject) in zip(got, self._outcomes, strict=False)
        ]
        if len(got) != len(self._outcomes) or not all(accept | reject for accept, reject in found):
            raise forged("outcomes")
        return [accept for accept, _ in found]


class _Garbler:
    """Half gates with free XOR (Zahur, Rosulek and Evans, 2015), on each wire's label for 0."""

    def __init__(self, circuit: Circuit, permutation: Permutation, offset: Labels) -> None:
        self._circuit, self._permutation = circuit, permutation
        self._offset, self._colour_offsets = offset, ColourTimes(offset)
        self._tables = np.empty((2, circuit.gates, 2), np.uint64)
        self._zeros = np.empty_like(self._tables)
        self._gates = 0

    def constant_wires(self, bits: Bits) -> Labels:
        """Give the labels for 0 of wires on which the server's label is all zeros."""
        return np.stack((self._offset ^ self._offset, self._offset)).take(bits, axis=0)

    def conjoin(self, zeros: Labels) -> Labels:
        """Give the outputs of a layer of AND gates, from its input labels of colour 0."""
        layer = np.s_[:, self._gates : self._gates + zeros.shape[1]]
        self._gates += zeros.shape[1]
        offsets = self._colour_offsets(zeros)
        hashes = self._permutation.hash(zeros ^ offsets, self._circuit.gate_tweaks[layer])
        self._zeros[layer], self._tables[layer] = zeros, hashes
        outputs: Labels = hashes[0] ^ hashes[1] ^ offsets[0] & offsets[1]
        return outputs

    def tables(self) -> Labels:
        """Finish every gate's two ciphertexts, from its input labels of colour 1."""
        for start in range(0, self._gates, _GATES_AT_ONCE):
            some = np.s_[:, start : start + _GATES_AT_ONCE]
            zeros, tables = self._zeros[some], self._tables[some]
            offsets = self._colour_offsets(zeros)
            others = zeros ^ offsets ^ repeated(self._offset, zeros.shape[1])
            tables ^= self._permutation.hash(others, self._circuit.gate_tweaks[some])
            tables[0] ^= offsets[1]
            tables[1] ^= zeros[0]
        return self._tables

    def payloads(
        self, zeros: Labels, weights: Residues, carries: Bits
    ) -> tuple[NDArray[np.uint16], Residues]:
        """Give the check's payloads, and the sum of each row's pads for 0.

        A bit that is set opens its pad for 0, plus its worth times its row's weight.
        """
        carried = weights * carries[:, None]
        ones = zeros ^ repeated(self._offset, len(carries))
        payloads = np.empty((SHARE_BITS, *weights.shape), "<u2")
        sums = np.empty_like(weights)
        for rows, tweaks in self._circuit.pad_batches():
            pads = self._permutation.pads(zeros[:, rows], tweaks)
            sums[rows] = pads.sum(axis=0)
            pads -= self._permutation.pads(ones[:, rows], tweaks)
            pads[0] += carried[rows]
            pads[1:] += weights[rows] << _PLACES[:-1, None]
            payloads[:, rows] = reduced(pads)
        return payloads, sums


def row_weights(check_weights: NDArray[np.int64]) -> Residues:
    """Weigh a block's rows afresh, so that their scores sum to zero only if both checks hold."""
    words = np.frombuffer(os.urandom(8 * CHECK_ROWS * CHECK_WIDTH), np.uint64)
    vectors = (words % MODULUS).astype(np.int64).reshape(CHECK_ROWS, CHECK_WIDTH)
    return np.concatenate((check_weights.T @ vectors, -vectors)) % MODULUS


def _rounded(shares: NDArray[np.uint32]) -> tuple[Residues, Bits]:
    """Give each share's whole steps, and whether the server's half step carries into its own."""
    halves = (shares.astype(np.int64) * (2 * MODULUS) + 2**31) >> 32
    return halves >> 1, ~halves & 1


def _constants(wholes: Residues, carries: Bits, questions: Sequence[Question]) -> Bits:
    """Give the bits of the least share that each code accepts, and then whether it is open."""
    cutoffs = np.concatenate([question.cutoffs for question in questions])
    least = (2 * (wholes + cutoffs) - carries) % (2 * MODULUS)
    are_open = [open_codes(question.cutoffs, question.bound) for question in questions]
    return np.vstack((least >> _PLACES & 1, np.concatenate(are_open)))
