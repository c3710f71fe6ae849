"""A query's secret key s with its one-time pad a·s + e. SEAL draws s and e, and multiplies."""

import os
import time
from collections import deque
from contextlib import suppress
from dataclasses import dataclass, field
from functools import cache, lru_cache
from typing import Any

import numpy as np
import tenseal.sealapi as seal
from numpy.typing import NDArray

from heagg.errors import HeaggError
from heagg.he.linear.polynomials import Polynomials
from heagg.he.linear.wire import DEGREE, PRIME
from heagg.he.schemes import BFV, ERROR_VARIANCE, MODULUS, centred
from heagg.he.seal.bridge import Bridge, open_bridge
from heagg.he.seal.context import seal_context

SPARE_SECONDS = 10

_KEY_SHIFT = 8  # s is read out of 2⁸·s + e, and no error reaches 2⁷
_VARIANCE_TOLERANCE = 2  # over eight standard errors of a sample of 4,096


@dataclass(frozen=True)
class LinearKey:
    """It serves one query. Two under one pad would show the server their difference."""

    secret: NDArray[np.int32] = field(repr=False)
    pad: NDArray[np.int64] = field(repr=False)


def fresh_key(polynomials: Polynomials) -> LinearKey:
    with open_bridge(seal_context(BFV)) as bridge:
        return draw_key(polynomials, bridge)


def draw_key(polynomials: Polynomials, bridge: Bridge) -> LinearKey:
    """SEAL draws s to encrypt zero under the public key (2⁸, a₀), and the first half shows it."""
    context, (encryptor, pairs) = seal_context(BFV), _prepared(polynomials)
    errors, evaluator = error_source(context), seal.Evaluator(context)
    product, error = seal.Ciphertext(), seal.Ciphertext()
    encryptor.encrypt_zero(product)
    shifted, *samples = bridge.read_secret(product)
    secret = (centred(shifted, PRIME) + 2 ** (_KEY_SHIFT - 1)) >> _KEY_SHIFT
    key = bridge.load_secret(secret + (secret >> 63 & MODULUS))  # faster than %
    evaluator.transform_to_ntt_inplace(key, context.first_parms_id())
    for pair in pairs:
        evaluator.multiply_plain(pair, key, product)
        evaluator.transform_from_ntt_inplace(product)
        errors.encrypt_zero(error)
        evaluator.add_inplace(product, error)
        samples.extend(bridge.read_secret(product))
    return LinearKey(
        secret.astype(np.int32), np.concatenate(samples)[: DEGREE + polynomials.length]
    )


class SpareKey:
    """Holds one key for the next query. A key needs no face, so it can be made early.

    A copy of this memory must not use it again: a forked child has another process number, and
    a machine restored from a snapshot has another time of day.
    """

    def __init__(self) -> None:
        self._slot: deque[tuple[int, float, Polynomials, LinearKey]] = deque(maxlen=1)

    def make(self, polynomials: Polynomials) -> None:
        self._slot.append((os.getpid(), time.time(), polynomials, fresh_key(polynomials)))

    def take(self, polynomials: Polynomials) -> LinearKey | None:
        with suppress(IndexError):
            process, made, fits, key = self._slot.pop()  # atomic, so one thread gets it
            is_fresh = abs(time.time() - made) < SPARE_SECONDS
            if is_fresh and (process, fits) == (os.getpid(), polynomials):
                return key
        return None


@cache
def error_source(context: Any) -> Any:
    """An encryptor under the all-zero public key, whose encryptions of zero are two errors.

    With a key prime in the context, SEAL would divide by it and leave no error at all.
    """
    public_key, sample = seal.PublicKey(), seal.Ciphertext()
    parameters = context.key_context_data().parms()
    with open_bridge(context) as bridge:
        zeros = np.zeros(
            (2, len(parameters.coeff_modulus()), parameters.poly_modulus_degree()), np.int64
        )
        bridge.load_transformed(public_key, context.key_parms_id(), zeros)
        encryptor = seal.Encryptor(context, public_key)
        encryptor.encrypt_zero(sample)
        prime = parameters.coeff_modulus()[0].value()
        variance = centred(bridge.read_ciphertext(sample), prime).var()
    if abs(variance - ERROR_VARIANCE) > _VARIANCE_TOLERANCE:
        raise HeaggError(
            f"SEAL's errors have a variance of {variance:.1f}, where {ERROR_VARIANCE} is needed",
            "reinstall heagg, with the release of TenSEAL that it names",
        )
    return encryptor


@lru_cache(maxsize=16)
def _prepared(polynomials: Polynomials) -> tuple[Any, list[Any]]:
    """The encryptor under (2⁸, a₀), and the other polynomials, two to a ciphertext."""
    shared, context = polynomials.coefficients(), seal_context(BFV)
    constant = 2**_KEY_SHIFT * np.eye(1, DEGREE, dtype=np.int64)
    values = np.concatenate((constant, shared, constant))[: 2 * (1 + len(shared) // 2)]
    with open_bridge(context) as bridge:
        pairs = [bridge.load_ciphertext(pair, scale=1.0) for pair in values.reshape(-1, 2, DEGREE)]
        for pair in pairs:
            seal.Evaluator(context).transform_to_ntt_inplace(pair)
        first = bridge.read_ciphertext(pairs[0])[:, None]
        public_key = bridge.load_transformed(seal.PublicKey(), context.key_parms_id(), first)
    return seal.Encryptor(context, public_key), pairs[1:]
