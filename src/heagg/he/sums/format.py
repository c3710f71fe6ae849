"""The parameters and bytes of an encrypted sum. protocols/federated.md specifies them.

The halves are separate modules, so that whoever adds never imports a key or a decryption:

    key = heagg.he.sums.key.SumKey(secret, length)
    total = heagg.he.sums.adder.Adder(length)
    total.add(key.encrypt(vector, party=0))  # and so on, for each party
    key.decrypt(total.to_bytes(), parties=[0])
"""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from heagg.errors import ProtocolError
from heagg.he.schemes import BFV
from heagg.he.seal.bridge import SEED_BYTES
from heagg.he.seal.context import seal_context
from heagg.he.wire import expect_size, pack_words, unpack_words

DEGREE, (PRIME,) = BFV.degree, BFV.primes
MODULUS = 2**37 - 25  # t, a prime
LARGEST_SUM = MODULUS // 2
MOST_PARTIES = 1024  # each adds noise of at most 21.5, and decryption is exact below q/2t ≈ 2¹⁵
CHECKS = 3  # values that follow the vector, by which a wrong sum is told

_WIDTH = 7


def sum_context() -> Any:
    return seal_context(BFV, MODULUS)


def blocks(length: int) -> int:
    return -(-(length + CHECKS) // DEGREE)


def share_size(length: int) -> int:
    return blocks(length) * (DEGREE * _WIDTH + SEED_BYTES)


def total_size(length: int) -> int:
    return blocks(length) * 2 * DEGREE * _WIDTH


def pack(values: NDArray[np.int64]) -> bytes:
    return pack_words(values.ravel(), _WIDTH)


def unpack_share(message: bytes, length: int) -> tuple[NDArray[np.int64], list[bytes]]:
    """The first polynomial of each block, and the seeds that stand for the second."""
    expect_size("encrypted update", message, share_size(length))
    end = blocks(length) * DEGREE * _WIDTH
    seeds = [message[i : i + SEED_BYTES] for i in range(end, len(message), SEED_BYTES)]
    return _coefficients(message[:end]).reshape(-1, 1, DEGREE), seeds


def unpack_total(message: bytes, length: int) -> NDArray[np.int64]:
    expect_size("encrypted sum", message, total_size(length))
    return _coefficients(message).reshape(-1, 2, DEGREE)


def _coefficients(data: bytes) -> NDArray[np.int64]:
    values = unpack_words(data + bytes(7), 0, len(data) // _WIDTH, _WIDTH)
    if values.max() >= PRIME:
        raise ProtocolError("a ciphertext has a coefficient past its modulus")
    return values
