"""The half of an encrypted sum that holds the key: encrypt a vector, decrypt and check a total."""

from collections.abc import Collection
from typing import Any

import numpy as np
import tenseal.sealapi as seal
from cryptography.hazmat.primitives.ciphers import Cipher, algorithms, modes
from numpy.typing import NDArray

from heagg.errors import CheckError, InputError
from heagg.he.schemes import centred
from heagg.he.seal.bridge import open_bridge
from heagg.he.sums.format import (
    CHECKS,
    DEGREE,
    LARGEST_SUM,
    MODULUS,
    MOST_PARTIES,
    PRIME,
    blocks,
    pack,
    sum_context,
    unpack_total,
)

_KEY, _FACTORS, _PADS = range(3)  # independent streams of one secret
_RESIDUES = ("0", "1", f"{MODULUS - 1:X}")  # 0, 1 and −1


class SumKey:
    """The key of one sum, which every party makes from the same 32 secret bytes.

    A secret serves one sum, and a party encrypts one vector under it. Secret linear checks travel
    with the vectors, so a total decrypts only if it is the sum of just the parties named.
    """

    def __init__(self, secret: bytes, length: int) -> None:
        self._secret, self._length = secret, length
        # SEAL's own key is uniformly ternary too, but seeding its generator takes a new context,
        # which costs more than a small sum does. A hexadecimal polynomial passes through no file.
        ternary = (self._draw(_KEY, DEGREE, "<u8") % 3).tolist()
        terms = [f"{_RESIDUES[c]}x^{power}" for power, c in enumerate(ternary) if c]
        polynomial = seal.Plaintext(" + ".join(reversed(terms)).removesuffix("x^0"))
        context, self._key = sum_context(), seal.SecretKey()
        seal.Evaluator(context).transform_to_ntt(
            polynomial, context.key_parms_id(), self._key.data()
        )

    def encrypt(self, vector: NDArray[np.int64], party: int) -> bytes:
        """The magnitudes of all parties' values must add up to no more than `LARGEST_SUM`."""
        if vector.shape != (self._length,) or np.abs(vector, dtype=float).max() > LARGEST_SUM:
            raise InputError(f"this sum takes {self._length:,} values within ±{LARGEST_SUM:,}")
        plain = np.zeros(blocks(self._length) * DEGREE, np.int64)
        plain[: self._length] = vector
        plain[-CHECKS:] = self._checks(plain, [party])
        encryptor = seal.Encryptor(sum_context(), self._key)
        with open_bridge(sum_context()) as bridge:
            zeros = [
                bridge.read_seeded(encryptor.encrypt_zero_symmetric())
                for _ in range(blocks(self._length))
            ]
        # Adding round(q·m/t) to SEAL's encryption of zero keeps the vector out of any file.
        whole, rest = divmod(PRIME, MODULUS)
        first = plain * whole + np.rint(plain * (rest / MODULUS)).astype(np.int64)
        first += np.concatenate([values[0] for values, _ in zeros])
        return pack(first % PRIME) + b"".join(seed for _, seed in zeros)

    def decrypt(self, total: bytes, parties: Collection[int]) -> NDArray[np.int64]:
        polynomials = unpack_total(total, self._length)
        decryptor, plaintext = seal.Decryptor(sum_context(), self._key), seal.Plaintext()
        plain = np.empty((len(polynomials), DEGREE), np.int64)
        with open_bridge(sum_context()) as bridge:
            for row, block in zip(plain, polynomials, strict=True):
                decryptor.decrypt(bridge.load_ciphertext(block, scale=1.0), plaintext)
                plaintext.resize(DEGREE)  # SEAL drops leading zeros
                row[:] = list(map(plaintext.data, range(DEGREE)))
        values = centred(plain.ravel(), MODULUS)
        found = values[-CHECKS:].copy()
        values[-CHECKS:] = 0
        if not parties or (found != self._checks(values, parties)).any():
            raise CheckError("an encrypted sum is not the sum of the updates that it names")
        return values[: self._length]

    def _checks(self, values: NDArray[np.int64], parties: Collection[int]) -> NDArray[np.int64]:
        if len(set(parties) & set(range(MOST_PARTIES))) < len(parties):
            raise InputError(f"the parties to a sum are different numbers below {MOST_PARTIES:,}")
        factors = self._draw(_FACTORS, CHECKS * len(values), "<i2").reshape(CHECKS, -1, DEGREE)
        # 2¹⁵ · 2³⁶ · 2¹¹ fits 63 bits, so reduce after each block.
        products = np.einsum("cbn,bn->cb", factors, values.reshape(-1, DEGREE)) % MODULUS
        pads = self._draw(_PADS, MOST_PARTIES * CHECKS, "<i8").reshape(-1, CHECKS) % MODULUS
        return centred(products.sum(axis=1) + pads[list(parties)].sum(axis=0), MODULUS)

    def _draw(self, stream: int, count: int, kind: str) -> NDArray[Any]:
        cipher = Cipher(algorithms.AES256(self._secret), modes.CTR(bytes([stream]) + bytes(15)))
        return np.frombuffer(
            cipher.encryptor().update(bytes(count * np.dtype(kind).itemsize)), kind
        )
