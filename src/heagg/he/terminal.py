"""The half that holds the key: encrypt a vector, decrypt its inner products."""

import math
from typing import Any

import numpy as np
import tenseal.sealapi as seal
from numpy.typing import ArrayLike, NDArray

from heagg.errors import InputError, ProtocolError
from heagg.he.key import fresh_key
from heagg.he.schemes import LARGEST, MODULUS, centred
from heagg.he.seal.bridge import Bridge, open_bridge
from heagg.he.seal.context import seal_context, slots
from heagg.he.shape import Shape
from heagg.he.wire import Seeded, pack_query, unpack_reply


class EncryptedQuery:
    """One vector under a key of its own, which decrypts one reply and is then dropped."""

    def __init__(self, shape: Shape, vector: ArrayLike) -> None:
        chunks = shape.cut(vector, dimensions=1)
        _refuse_overflow(shape, chunks)
        self._shape = shape
        self._context = seal_context(shape.scheme)
        encryptor, self._decryptor, zeros = fresh_key(shape)
        if shape.scheme.name == "bfv":
            self.message = pack_query(shape, self._encrypt_bfv(zeros, chunks))
        else:
            self.message = pack_query(shape, self._encrypt_ckks(encryptor, chunks) + zeros)

    def decrypt(self, reply: bytes) -> NDArray[np.int64]:
        """The inner product with each row, in order."""
        # Decrypting chosen replies under one key would let a server solve for that key.
        decryptor, self._decryptor = self._decryptor, None
        if decryptor is None:
            raise ProtocolError("a query decrypts one reply only")
        shape, scheme = self._shape, self._shape.scheme
        prime = scheme.primes[0]
        rounded = unpack_reply(shape, reply, self.message)
        values = np.rint(rounded * (prime / 2**scheme.reply_bits)).astype(np.int64)
        read = self._decrypt_bfv if scheme.name == "bfv" else self._decrypt_ckks
        polynomials = np.zeros((2, scheme.degree), np.int64)
        results: list[int] = []
        with open_bridge(self._context) as bridge:
            for rows in shape.reply_rows:
                places = shape.result_places(rows)
                polynomials[0, places] = values[:rows]
                polynomials[1] = values[rows : rows + scheme.degree]
                if not polynomials[1].any():  # SEAL would throw, and no honest reply is so
                    raise ProtocolError("the reply is no ciphertext: its second polynomial is zero")
                values = values[rows + scheme.degree :]
                results += read(bridge, decryptor, polynomials, places)
        if shape.modular or scheme.name == "bfv":
            return centred(np.array(results))
        return np.array(results)

    def _encrypt_bfv(self, zeros: list[Seeded], chunks: NDArray[np.int64]) -> list[Seeded]:
        # Adding round(q·m/t) to SEAL's encryption of zero keeps the query out of any file.
        (prime,) = self._shape.scheme.primes
        whole, rest = divmod(prime, MODULUS)
        values = np.array([zero.values for zero in zeros])
        occupied = values[:, 0, : chunks.shape[1]]
        occupied += chunks * whole + (chunks * rest + LARGEST) // MODULUS
        occupied %= prime
        return [Seeded(each, zero.seed) for each, zero in zip(values, zeros, strict=True)]

    def _encrypt_ckks(self, encryptor: Any, chunks: NDArray[np.int64]) -> list[Seeded]:
        scheme = self._shape.scheme
        scale = math.prod(scheme.primes) / scheme.result_modulus
        fresh = (encryptor.encrypt_symmetric(slots(scheme).encode(each, scale)) for each in chunks)
        with open_bridge(self._context) as bridge:
            return [Seeded(*bridge.read_seeded(each)) for each in fresh]

    def _decrypt_bfv(
        self, bridge: Bridge, decryptor: Any, polynomials: NDArray[np.int64], places: slice
    ) -> list[int]:
        plaintext = seal.Plaintext()
        decryptor.decrypt(bridge.load_ciphertext(polynomials, scale=1.0), plaintext)
        plaintext.resize(polynomials.shape[1])  # SEAL drops leading zeros
        return [plaintext[place] for place in range(places.start, places.stop, places.step)]

    def _decrypt_ckks(
        self, bridge: Bridge, decryptor: Any, polynomials: NDArray[np.int64], places: slice
    ) -> list[int]:
        scheme = self._shape.scheme
        ciphertext = bridge.load_ciphertext(polynomials, scheme.primes[0] / scheme.result_modulus)
        seal.Evaluator(self._context).transform_to_ntt_inplace(ciphertext)
        plaintext = seal.Plaintext()
        decryptor.decrypt(ciphertext, plaintext)
        # An un-rounded CKKS result gives away the noise, and through it the key.
        return [round(value) for value in slots(scheme).decode(plaintext)[places]]


def refuse_heavy(vector: NDArray[np.integer]) -> float:
    """Give a query's ‖x‖₁, or refuse it if its product with a ±1 row could exceed the modulus.

    An overflow would wrap around silently, and would pass any linear check.
    """
    weight = float(np.abs(vector, dtype=np.float64).sum())
    if weight > LARGEST:
        raise InputError(
            f"the query's absolute values sum to {weight:,.0f}, above the limit of {LARGEST:,}",
            "scale the vector down",
        )
    return weight


def _refuse_overflow(shape: Shape, chunks: NDArray[np.int64]) -> None:
    weight = refuse_heavy(chunks)
    limit = (MODULUS if shape.modular else shape.scheme.result_modulus) // 2
    if weight * shape.largest > limit:
        raise InputError(
            f"an inner product could reach {weight * shape.largest:,.0f}, above {limit:,}",
            "use CKKS, which holds any such result, or scale the vectors down",
        )
