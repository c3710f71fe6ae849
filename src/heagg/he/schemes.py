"""The two parameter sets, and their noise bound. protocols/encryption.md derives it."""

import math
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from heagg.errors import InputError

MODULUS = 65521  # t, the largest prime of 16 bits
LARGEST = MODULUS // 2

ERROR_VARIANCE = 10.5  # SEAL's centred binomial error, which never exceeds 21
_ERROR_BOUND = 21.5  # with the rounding of the encoded message


def centred(values: NDArray[np.signedinteger[Any]], modulus: int = MODULUS) -> NDArray[np.int64]:
    """The residues that are nearest to zero."""
    # NumPy divides by a constant several times faster than it takes a remainder.
    residues: NDArray[np.int64] = values - (values + modulus // 2) // modulus * modulus
    return residues


@dataclass(frozen=True)
class EncryptionScheme:
    name: str
    degree: int
    primes: tuple[int, ...]  # a query's modulus; a reply uses the first alone
    key_prime: int | None  # SEAL sets a last prime aside for key switching; nothing sent uses it
    result_modulus: int  # results are exact modulo this
    reply_bits: int  # a reply's coefficients are rounded to this many bits
    flood_bits: int  # a reply's noise is flooded uniformly over this many bits
    chunk_cost: int  # the relative prices of one more query chunk and one more reply
    reply_cost: int

    def log2_failure(self, chunks: int, length: int) -> float:
        """Bound the chance that one result decrypts wrongly, whatever the vectors are."""
        steps = 2**self.reply_bits  # everything below is in steps of the rounded reply
        per_query_unit = steps / math.prod(self.primes)
        per_reply_unit = steps / self.primes[0]
        terms = chunks * self.degree
        variance = (
            self.degree / 18  # rounding the reply, times a ternary key
            + terms * ERROR_VARIANCE * (LARGEST * per_query_unit) ** 2
            + self.degree * (_ERROR_BOUND * MODULUS * per_query_unit) ** 2  # re-randomising
        )
        if self.key_prime is None:
            encoding = length / 2 * LARGEST * per_query_unit
        else:  # rounded coefficients, and the double precision of the slot transform
            encoding = terms / 2 * LARGEST * per_query_unit
            encoding += 2**-48 * LARGEST**2 * math.sqrt(terms) * steps / self.result_modulus
        # Rescaling, and lifting the reply back to SEAL's modulus, each round once more.
        bounded = 0.5 + encoding + (self.degree + 1) * per_reply_unit
        flood = 2 ** (self.flood_bits - 1) * per_reply_unit
        margin = steps / (2 * self.result_modulus) - flood - bounded
        if margin <= 0:
            return 0.0
        # Chernoff's bound on both tails, with the moment generating function of the flood.
        return min(
            0.0, -(margin**2) / (2 * variance * math.log(2)) - math.log2(margin / variance * flood)
        )


# In both, t divides the result modulus, which divides a query's modulus but for a tiny remainder.
# Otherwise a server could forge replies that fail their checks for one chosen person alone, and so
# watch for that person among any number of visitors without being stopped.
BFV = EncryptionScheme(
    name="bfv",
    degree=2048,
    primes=(9007198246133761,),
    key_prime=None,
    result_modulus=MODULUS,
    reply_bits=24,
    flood_bits=35,
    chunk_cost=4,
    reply_cost=5,
)
CKKS = EncryptionScheme(
    name="ckks",
    degree=4096,
    primes=(281474976694273, 4283351041),
    key_prime=16760833,
    result_modulus=MODULUS * 32776,  # just above 2³¹
    reply_bits=40,
    flood_bits=15,
    chunk_cost=3,
    reply_cost=4,
)
SCHEMES = {scheme.name: scheme for scheme in (BFV, CKKS)}


def named(scheme: EncryptionScheme | str) -> EncryptionScheme:
    found = SCHEMES.get(scheme.lower()) if isinstance(scheme, str) else scheme
    if not isinstance(found, EncryptionScheme):
        raise InputError(f"the scheme is bfv or ckks, not {scheme!r}")
    return found
