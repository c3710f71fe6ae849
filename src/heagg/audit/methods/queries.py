"""Queries that only a dishonest terminal would send."""

import os
from dataclasses import replace
from typing import Any

import numpy as np
from numpy.typing import NDArray

from heagg.he import BFV, MODULUS, Shape, centred
from heagg.he.seal.bridge import SEED_BYTES
from heagg.he.terminal import EncryptedQuery
from heagg.he.wire import Seeded, pack_query

Integers = NDArray[np.int64]


class WeightedQuery(EncryptedQuery):
    """A terminal's query, with no limit on its entries, and results not reduced modulo t."""

    def __init__(self, shape: Shape, weights: Integers) -> None:
        self._weights = shape.cut(weights, dimensions=1)
        super().__init__(replace(shape, modular=False), np.zeros_like(weights))

    def _encrypt_bfv(self, zeros: list[Seeded], chunks: Integers) -> list[Seeded]:
        return super()._encrypt_bfv(zeros, self._weights)

    def _encrypt_ckks(self, encryptor: Any, chunks: Integers) -> list[Seeded]:
        return super()._encrypt_ckks(encryptor, self._weights)


def keyless_query(shape: Shape, polynomials: Integers) -> bytes:
    """BFV under the key zero, with no noise: a reply's first polynomial is then the product."""
    return pack_query(shape, [Seeded(each[None], os.urandom(SEED_BYTES)) for each in polynomials])


def plaintext(coefficients: Integers) -> Integers:
    """What BFV's coefficients decrypt to under the key zero."""
    return centred(np.rint(coefficients * (MODULUS / BFV.primes[0])).astype(np.int64))


def signs(totals: Integers, count: int, modulus: int) -> Integers:
    """The ±1 values cⱼ, along a new last axis, from Σ 2ʲ·cⱼ modulo `modulus`."""
    doubled = (totals + 2**count - 1) % modulus
    number = (doubled + doubled % 2 * modulus) // 2
    return np.asarray(np.where(number[..., None] >> np.arange(count) & 1, 1, -1))
