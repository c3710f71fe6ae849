"""Oblivious transfer extension: from a session's seeds to one label for each of the server's bits.

This is IKNP's construction (2003), with the consistency check of SoftSpokenOT (Roy, 2022). The
terminal ends with a label for 0. The server ends with that label if its bit is 0, and otherwise
with that label plus the terminal's offset.
"""

import hmac
import math
import os

import numpy as np
from cryptography.hazmat.primitives.ciphers.aead import AESGCM
from numpy.typing import NDArray

from heagg.he.comparison.labels import (
    LABEL_BITS,
    LABEL_BYTES,
    Labels,
    Permutation,
    digest,
    forged,
    read_labels,
)
from heagg.he.wire import expect_size

_BLINDING_BLOCKS = 2  # of random choices, which hide the others in the check
_PROOF_BYTES = LABEL_BYTES + 32
_GCM_NONCE = bytes(12)
_SWAPS = ((4, 0x0F0F0F0F0F0F0F0F), (2, 0x3333333333333333), (1, 0x5555555555555555))


def choose(seeds: Labels, context: bytes, bits: NDArray[np.uint8]) -> bytes:
    """The server's half. Give its message. Its labels are the columns of the rows for 0."""
    blocks = _blocks(bits.size)
    packed = np.packbits(bits, bitorder="little").tobytes()
    choices = read_labels(packed + os.urandom(blocks * LABEL_BYTES - len(packed)))
    rows, others = expand(seeds, context, bits.size).reshape(2, LABEL_BITS, blocks, 2)
    matrix = (rows ^ others ^ choices).tobytes()
    return matrix + prove(context, matrix, rows, choices)


def prove(context: bytes, matrix: bytes, rows: Labels, choices: Labels) -> bytes:
    """Show that every row of the matrix hides the same choices."""
    hashes = linear_hashes(context, matrix, np.vstack((rows, [choices, choices ^ choices])))
    of_choices: Labels = hashes[-2] ^ hashes[-1]  # the tag of zeros is all that is not linear
    return of_choices.tobytes() + digest("row hashes", hashes[:LABEL_BITS].tobytes())


def receive(seeds: Labels, offset: Labels, context: bytes, count: int, message: bytes) -> Labels:
    """The terminal's half. Check the server's message, and give each bit's label for 0."""
    size = LABEL_BITS * _blocks(count) * LABEL_BYTES
    expect_size("transfer message", message, size + _PROOF_BYTES)
    matrix, of_choices, claimed = message[:size], message[size:-32], message[-32:]
    chosen = -offset_bits(offset).astype(np.uint64)[:, None, None]
    rows = expand(seeds, context, count)
    rows ^= read_labels(matrix).reshape(rows.shape) & chosen
    hashes = linear_hashes(context, matrix, rows) ^ read_labels(of_choices) & chosen[:, 0]
    if not hmac.compare_digest(claimed, digest("row hashes", hashes.tobytes())):
        raise forged("transfers")
    return columns(rows, count)


def offset_bits(offset: Labels) -> NDArray[np.uint8]:
    return np.unpackbits(offset.view(np.uint8), bitorder="little")


def expand(seeds: Labels, context: bytes, count: int) -> Labels:
    """Give each seed's row of the matrix for one query."""
    return Permutation(digest("rows", context)[:LABEL_BYTES]).expand(seeds, _blocks(count))


def linear_hashes(context: bytes, matrix: bytes, rows: Labels) -> Labels:
    """Give each row's GMAC tag, under a key that the server cannot know before its matrix."""
    tag = AESGCM(digest("row check", context, matrix)[:LABEL_BYTES]).encrypt
    as_bytes = rows.reshape(len(rows), -1).view(f"V{rows[0].nbytes}").ravel().tolist()
    return read_labels(b"".join([tag(_GCM_NONCE, b"", row) for row in as_bytes]))


def columns(rows: Labels, count: int) -> Labels:
    """Transpose a matrix of bits, and give its first `count` columns as labels."""
    words = rows.reshape(LABEL_BYTES, 8, -1).copy()
    for shift, mask in _SWAPS:  # transposes each square of 8 by 8 bits
        pairs = words.reshape(-1, 2, shift * words.shape[-1])
        low, high = pairs[:, 0], pairs[:, 1]
        swapped = (low >> shift ^ high) & mask
        high ^= swapped
        low ^= swapped << shift
    return np.ascontiguousarray(words.view(np.uint8).T).view("<u8").reshape(-1, 2)[:count]


def _blocks(count: int) -> int:
    return math.ceil(count / LABEL_BITS) + _BLINDING_BLOCKS
