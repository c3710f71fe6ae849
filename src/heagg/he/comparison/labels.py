"""Wire labels of 128 bits, and the hashes that both halves apply to them."""

import hashlib

import numpy as np
from cryptography.hazmat.primitives.ciphers import Cipher, algorithms, modes
from numpy.typing import NDArray

from heagg.errors import CheckError
from heagg.he.schemes import MODULUS

type Labels = NDArray[np.uint64]  # the last axis is a label's two words, the low one first
type Bits = NDArray[np.intp]
type Residues = NDArray[np.int64]

LABEL_BITS = 128
LABEL_BYTES = 16
CHECK_WIDTH = 8  # residues modulo t in a check value, which makes 128 bits
PAD_BLOCKS = CHECK_WIDTH // 2  # each residue of a pad is reduced from one word
_WORTH_A_BUFFER = 2048  # words; fewer are quicker to copy


def digest(purpose: str, *parts: bytes | memoryview) -> bytes:
    """Hash parts whose lengths the purpose fixes, all but the last."""
    state = hashlib.sha256(b"heagg 2 " + purpose.encode() + b"\0")
    for part in parts:
        state.update(part)
    return state.digest()


def forged(what: str) -> CheckError:
    return CheckError(
        f"the server's {what} failed their check: they were forged, or the server is faulty",
        "have the server examined; this terminal stops after three such failures",
    )


def read_labels(data: bytes | memoryview) -> Labels:
    return np.frombuffer(data, "<u8").reshape(-1, 2)


def counters(count: int, domain: int) -> Labels:
    """Give the blocks whose low words count from zero, and whose high words are `domain`."""
    blocks = np.full((count, 2), domain, np.uint64)
    blocks[:, 0] = np.arange(count)
    return blocks


class ColourTimes:
    """Multiplies one value by each label's colour: its lowest bit, in which a wire's two differ."""

    def __init__(self, value: Labels) -> None:
        self._by_lowest_byte = np.tile(np.stack((value ^ value, value)), (128, 1))

    def __call__(self, labels: Labels) -> Labels:
        return self._by_lowest_byte.take(labels.view(np.uint8)[..., 0], 0)


def repeated(labels: Labels, times: int) -> Labels:
    """Repeat each label along a new axis. NumPy is slow to broadcast over pairs of words."""
    return np.repeat(labels[..., None, :], times, axis=-2)


def reduced[Integer: np.integer](values: NDArray[Integer]) -> NDArray[Integer]:
    """Reduce modulo t in place. NumPy divides by a constant faster than it takes a remainder."""
    multiples = values // MODULUS
    multiples *= MODULUS
    values -= multiples
    return values


class Permutation:
    """AES-128 under a key that both parties know, as a random permutation of labels."""

    def __init__(self, key: bytes) -> None:
        self._cipher = Cipher(algorithms.AES(key), modes.ECB()).encryptor()

    def __call__(self, blocks: Labels) -> Labels:
        if blocks.size < _WORTH_A_BUFFER:
            return np.ndarray(blocks.shape, "<u8", self._cipher.update(blocks.tobytes()))
        buffer = np.empty(blocks.nbytes + LABEL_BYTES, np.uint8)  # the library wants a spare block
        self._cipher.update_into(blocks.ravel().view(np.uint8).data, buffer.data)
        return np.ndarray(blocks.shape, "<u8", buffer)

    def expand(self, seeds: Labels, blocks: int) -> Labels:
        """Stretch each seed to a stream, whose block i is π(seed ⊕ i) ⊕ seed ⊕ i."""
        inputs = repeated(seeds, blocks)
        inputs ^= counters(blocks, domain=0)
        inputs ^= self(inputs)
        return inputs

    def hash(self, labels: Labels, tweaks: Labels) -> Labels:
        """Give π(π(x) ⊕ tweak) ⊕ π(x), the hash of Guo, Katz, Wang and Yu (2020).

        It is tweakable and circular correlation robust, which half gates need.
        """
        permuted = self(labels)
        return self(permuted ^ tweaks) ^ permuted

    def pads(self, labels: Labels, tweaks: Labels) -> Residues:
        """Give each label's pad of residues modulo t, from its hashes under `PAD_BLOCKS` tweaks."""
        words = repeated(self(labels), PAD_BLOCKS)
        words ^= self(words ^ tweaks)
        return reduced(words).view(np.int64).reshape(*labels.shape[:-1], CHECK_WIDTH)
