"""The half that holds the rows: multiply an encrypted query by them. It has no key."""

import os
from collections.abc import Iterable, Iterator
from dataclasses import replace
from functools import cache
from itertools import zip_longest
from typing import Any

import numpy as np
import tenseal.sealapi as seal
from numpy.typing import ArrayLike, NDArray

from heagg.errors import InputError
from heagg.he.schemes import MODULUS, EncryptionScheme, centred
from heagg.he.seal.bridge import Bridge, open_bridge
from heagg.he.seal.context import seal_context, slots
from heagg.he.shape import Shape, as_array
from heagg.he.wire import pack_reply, unpack_query

Terms = list[tuple[int, Any]]  # a reply's plaintexts, each with the number of its query chunk


class Operand:
    """A block of rows, ready to multiply. It serves any shape that is cut the same way."""

    def __init__(self, shape: Shape, rows: ArrayLike) -> None:
        values = as_array(rows)
        if values.ndim != 2 or not values.size:
            raise InputError(f"expected a matrix of rows, got shape {values.shape}")
        self.rows = len(values)
        self.layout = _layout(shape)
        with open_bridge(seal_context(shape.scheme)) as bridge:
            self.replies = [
                _prepare(shape, bridge, values[start : start + shape.rows_per_reply])
                for start in range(0, self.rows, shape.rows_per_reply)
            ]
        polynomial_bytes = 8 * shape.scheme.degree * len(shape.scheme.primes)
        residues = values if values.dtype == np.int16 else centred(values.astype(np.int64))
        self._source = shape, residues.astype(np.int16)
        self.nbytes = sum(map(len, self.replies)) * polynomial_bytes + 2 * values.size

    def __reduce__(self) -> tuple[type[Operand], tuple[Shape, NDArray[np.int16]]]:
        """SEAL's objects do not pickle, so the rows are prepared again."""
        return Operand, self._source


def evaluate(shape: Shape, operands: Iterable[Operand], query: bytes) -> bytes:
    """The reply to a query, from one operand for each of the shape's blocks."""
    with open_bridge(seal_context(shape.scheme)) as bridge:
        evaluation = Evaluation(shape, bridge, query)
        replies = map(evaluation.reply, _terms(shape, operands), shape.reply_rows, strict=True)
        return pack_reply(shape, replies, query)


class Evaluation:
    """One query at the server. A bare product reveals its operand; `reply` hides it."""

    def __init__(self, shape: Shape, bridge: Bridge, query: bytes) -> None:
        self._shape, self._bridge = shape, bridge
        self._is_bfv = shape.scheme.name == "bfv"
        context = seal_context(shape.scheme)
        self._evaluator = evaluator = seal.Evaluator(context)
        received = unpack_query(shape, query)
        level, ntt = context.first_parms_id(), not self._is_bfv
        self._chunks = [
            bridge.load_seeded(seal.Ciphertext(), level, each.values, each.seed, ntt)
            for each in received[: shape.chunks]
        ]
        public_key = seal.PublicKey()
        if self._is_bfv:
            for chunk in self._chunks:
                evaluator.transform_to_ntt_inplace(chunk)
            # t times any BFV ciphertext encrypts zero, which is all that a public key is.
            evaluator.multiply_plain(self._chunks[0], _times_t(shape.scheme), public_key.data())
        else:
            bridge.load_seeded(
                public_key.data(), level, received[-1].values, received[-1].seed, ntt
            )
        self._level = level
        self._encryptor = seal.Encryptor(_key_context(shape.scheme), public_key)

    def reply(self, terms: Terms, rows: int) -> NDArray[np.int64]:
        scheme = self._shape.scheme
        first, second = self.coefficients(self.rerandomise(self.multiply(terms)))
        results = flood(scheme, first[self._shape.result_places(rows)])
        return round_off(scheme, np.concatenate((results, second)))

    def multiply(self, terms: Terms) -> Any:
        """The sum of products, or None for all-zero rows, which SEAL refuses to multiply by."""
        if not terms:
            return None
        multiply, add = self._evaluator.multiply_plain, self._evaluator.add_inplace
        chunks, total, product = self._chunks, seal.Ciphertext(), seal.Ciphertext()
        multiply(chunks[terms[0][0]], terms[0][1], total)
        for chunk, plaintext in terms[1:]:
            multiply(chunks[chunk], plaintext, product)
            add(total, product)
        if self._is_bfv:
            self._evaluator.transform_from_ntt_inplace(total)
        return total

    def rerandomise(self, product: Any) -> Any:
        total = seal.Ciphertext()
        self._encryptor.encrypt_zero(self._level, total)
        if product is not None:
            self._evaluator.add_inplace(total, product)
        return total

    def coefficients(self, ciphertext: Any) -> NDArray[np.int64]:
        if not self._is_bfv:
            self._evaluator.rescale_to_next_inplace(ciphertext)
            self._evaluator.transform_from_ntt_inplace(ciphertext)
            ciphertext.scale = 1.0
        return self._bridge.read_ciphertext(ciphertext)


def flood(scheme: EncryptionScheme, values: NDArray[np.int64]) -> NDArray[np.int64]:
    """Drown the noise, which depends on the operand, in far larger uniform noise."""
    noise = np.frombuffer(os.urandom(8 * len(values)), np.int64) >> (64 - scheme.flood_bits)
    flooded: NDArray[np.int64] = values + noise
    return flooded


def round_off(scheme: EncryptionScheme, values: NDArray[np.int64]) -> NDArray[np.int64]:
    steps: int = 2**scheme.reply_bits
    rounded: NDArray[np.int64] = np.rint(values * (steps / scheme.primes[0])).astype(np.int64)
    return rounded & (steps - 1)


def _layout(shape: Shape) -> tuple[object, ...]:
    return shape.scheme, shape.length, shape.chunk_length, shape.largest, shape.modular


def _terms(shape: Shape, operands: Iterable[Operand]) -> Iterator[Terms]:
    for operand, rows in zip_longest(operands, shape.rows):
        if operand is None or (operand.layout, operand.rows) != (_layout(shape), rows):
            raise InputError("each block of the shape needs an operand that was prepared for it")
        yield from operand.replies


def _prepare(shape: Shape, bridge: Bridge, rows: NDArray[np.int64]) -> Terms:
    values = shape.cut(rows, dimensions=2)
    if not shape.modular and max(int(values.max()), -int(values.min())) > shape.largest:
        raise InputError(f"a row has an entry larger than {shape.largest}", "raise Shape.largest")
    # With each row reversed, one coefficient of the product is its inner product with the chunk.
    polynomials = values[..., ::-1].transpose(1, 0, 2).reshape(shape.chunks, -1)
    polynomials -= polynomials // MODULUS * MODULUS  # as in `centred`, faster than %
    used = np.flatnonzero(polynomials.any(axis=1)).tolist()
    if shape.scheme.name == "ckks":
        encode = slots(shape.scheme).encode
        return [(chunk, encode(centred(polynomials[chunk]), 1.0)) for chunk in used]
    context = seal_context(shape.scheme)
    evaluator, level = seal.Evaluator(context), context.first_parms_id()
    terms = [(chunk, bridge.load_plaintext(polynomials[chunk])) for chunk in used]
    for _, plaintext in terms:
        evaluator.transform_to_ntt_inplace(plaintext, level)
    return terms


@cache
def _key_context(scheme: EncryptionScheme) -> Any:
    """With keys over the query's own primes, SEAL encrypts without switching modulus."""
    return seal_context(replace(scheme, key_prime=None))


@cache
def _times_t(scheme: EncryptionScheme) -> Any:
    with open_bridge(seal_context(scheme)) as bridge:
        return bridge.load_plaintext(np.full(scheme.degree, MODULUS), ntt=True)
