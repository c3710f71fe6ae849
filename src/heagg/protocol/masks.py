"""Masks hide a block's codes from the server. Check rows catch any change to its scores."""

from dataclasses import dataclass, field

import numpy as np
from cryptography.hazmat.primitives.ciphers import Cipher, algorithms, modes
from numpy.typing import NDArray

from heagg.errors import CheckError
from heagg.he import LARGEST, MODULUS, centred
from heagg.he.matrix import Matrix
from heagg.protocol.header import CHECK_ROWS, Protection
from heagg.protocol.keys import derive

_ZEROS = memoryview(bytes(2**16))


@dataclass(frozen=True)
class BlockSecrets:
    """The masks of one write of one block, and the weights of its check rows."""

    masks: NDArray[np.int16] = field(repr=False)  # for the last rows: all, or the checks alone
    weights: NDArray[np.int64] = field(repr=False)

    @classmethod
    def derive(
        cls, mask_key: bytes, nonce: bytes, codes: int, bits: int, protection: Protection
    ) -> BlockSecrets:
        masked = CHECK_ROWS + (codes if protection == "masked" else 0)
        masks = _uniform(derive(mask_key, "masks", nonce), masked * bits, MODULUS)
        masks -= np.uint16(LARGEST)
        weights = _uniform(derive(mask_key, "checks", nonce), CHECK_ROWS * codes, MODULUS - 1)
        return cls(
            masks.view(np.int16).reshape(masked, bits),
            weights.astype(np.int64).reshape(CHECK_ROWS, codes) + 1,
        )

    def protect(self, codes: NDArray[np.int8]) -> NDArray[np.int16]:
        """The rows that the server stores."""
        checks = self.weights.astype(np.float32) @ codes  # exact: below 254·2¹⁶ < 2²⁴
        rows = np.concatenate((codes, checks), dtype=np.int32, casting="unsafe")
        rows[-len(self.masks) :] += self.masks
        return centred(rows).astype("<i2")

    def recover(self, rows: NDArray[np.int16]) -> NDArray[np.int8]:
        """The codes that `protect` turned into these rows."""
        unmasked = rows.astype(np.int32)
        unmasked[-len(self.masks) :] -= self.masks
        return centred(unmasked[:-CHECK_ROWS]).astype(np.int8)


class Unmasker:
    """A block's secrets, in the form in which a terminal applies them to many queries."""

    def __init__(self, secrets: BlockSecrets) -> None:
        self.weights, self._masks = secrets.weights, Matrix(secrets.masks)

    def mask_terms(self, query: NDArray[np.int8]) -> NDArray[np.int64]:
        """⟨mask, query⟩ for each row."""
        terms, masked = np.zeros(sum(self.weights.shape), np.int64), self._masks.times(query)
        terms[-len(masked) :] = masked
        return terms

    def scores(self, query: NDArray[np.int8], results: NDArray[np.int64]) -> NDArray[np.int64]:
        """⟨code, query⟩ for each code, from ⟨stored row, query⟩ for each row."""
        unmasked = centred(results - self.mask_terms(query))
        scores, checks = unmasked[:-CHECK_ROWS], unmasked[-CHECK_ROWS:]
        weight = np.abs(query, dtype=np.int32).sum()
        # Every test is run, so that time does not tell a server which of them failed.
        failed = (
            ((self.weights @ scores - checks) % MODULUS).any()
            | (np.abs(scores) > weight).any()
            | ((scores - weight) % 2).any()
        )
        if failed:
            raise CheckError(
                "the scores failed their checks: the reply was forged, or the server is faulty",
                "have the server examined; this terminal stops after three such failures",
            )
        return scores


def _uniform(key: bytes, count: int, limit: int) -> NDArray[np.uint16]:
    """16-bit words of the key's AES-CTR stream. Later ones replace those not below `limit`."""
    stream = Cipher(algorithms.AES(key), modes.CTR(bytes(16))).encryptor()
    buffer = np.empty(2 * count + 16, np.uint8)  # the library wants room for one more block
    for start in range(0, 2 * count, len(_ZEROS)):
        stream.update_into(_ZEROS[: 2 * count - start], buffer.data[start:])
    words = np.frombuffer(buffer, "<u2", count)
    rejected = np.flatnonzero(words >= limit)
    while rejected.size:
        words[rejected] = np.frombuffer(stream.update(bytes(2 * rejected.size)), "<u2")
        rejected = rejected[words[rejected] >= limit]
    return words
