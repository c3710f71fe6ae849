"""The fixed-size bytes of a query and its reply. Every length and range is checked here."""

import zlib
from collections.abc import Iterable, Sequence
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from heagg.errors import ProtocolError
from heagg.he.seal.bridge import SEED_BYTES
from heagg.he.shape import Shape

_TAG_BYTES = 4


@dataclass(frozen=True)
class Seeded:
    """A fresh ciphertext: one polynomial, by prime, and the seed of the other."""

    values: NDArray[np.int64]
    seed: bytes


def _width(prime: int) -> int:
    return (prime.bit_length() + 7) // 8


def pack_words(values: NDArray[np.int64], width: int) -> bytes:
    words = np.ascontiguousarray(values, "<i8")
    return np.ndarray(len(words), f"V{width}", words, strides=8).tobytes()


def unpack_words(padded: bytes, offset: int, count: int, width: int) -> NDArray[np.int64]:
    """Read overlapping words and mask them, which needs seven spare bytes at the end."""
    words: NDArray[np.int64] = np.ndarray(count, "<i8", padded, offset, width)
    return np.asarray(words & np.int64(256**width - 1))


def _ciphertexts(shape: Shape) -> int:
    """Count a query's ciphertexts: one for each chunk, and then CKKS's public key."""
    return shape.chunks + (shape.scheme.name == "ckks")


def query_size(shape: Shape) -> int:
    scheme = shape.scheme
    return _ciphertexts(shape) * (scheme.degree * sum(map(_width, scheme.primes)) + SEED_BYTES)


def reply_size(shape: Shape) -> int:
    values = len(shape.reply_rows) * shape.scheme.degree + sum(shape.rows)
    return values * shape.scheme.reply_bits // 8 + _TAG_BYTES


def pack_query(shape: Shape, ciphertexts: Sequence[Seeded]) -> bytes:
    parts: list[bytes] = []
    for ciphertext in ciphertexts:
        parts += map(pack_words, ciphertext.values, map(_width, shape.scheme.primes), strict=True)
        parts.append(ciphertext.seed)
    return b"".join(parts)


def unpack_query(shape: Shape, message: bytes) -> list[Seeded]:
    expect_size("query", message, query_size(shape))
    degree, primes, offset, ciphertexts = shape.scheme.degree, shape.scheme.primes, 0, []
    for _ in range(_ciphertexts(shape)):
        values = np.empty((len(primes), degree), np.int64)
        for residues, prime in zip(values, primes, strict=True):
            residues[:] = unpack_words(message, offset, degree, _width(prime))  # a seed follows
            offset += degree * _width(prime)
            if residues.max() >= prime:
                raise ProtocolError("the query has a coefficient past its modulus")
        ciphertexts.append(Seeded(values, message[offset : offset + SEED_BYTES]))
        offset += SEED_BYTES
    if len({ciphertext.seed for ciphertext in ciphertexts}) < len(ciphertexts):
        raise ProtocolError("the query uses one seed twice")
    return ciphertexts


def pack_reply(shape: Shape, replies: Iterable[NDArray[np.int64]], query: bytes) -> bytes:
    body = b"".join(pack_words(values, shape.scheme.reply_bits // 8) for values in replies)
    return tagged(body, query)


def unpack_reply(shape: Shape, message: bytes, query: bytes) -> NDArray[np.int64]:
    """All the values of all the replies, in order."""
    body = untagged(message, reply_size(shape) - _TAG_BYTES, query)
    width = shape.scheme.reply_bits // 8
    return unpack_words(body + bytes(7), 0, len(body) // width, width)


def tagged(body: bytes, query: bytes) -> bytes:
    return body + _tag(query, body)


def untagged(reply: bytes, size: int, query: bytes) -> bytes:
    """The body of a reply, if it has this size and answers this query."""
    expect_size("reply", reply, size + _TAG_BYTES)
    if reply[size:] != _tag(query, reply[:size]):
        raise ProtocolError("the reply is damaged, or answers another query")
    return reply[:size]


def _tag(query: bytes, body: bytes) -> bytes:
    """Checksum a reply with its query. This catches accidents, and not forgeries."""
    return zlib.crc32(body, zlib.crc32(query)).to_bytes(_TAG_BYTES, "little")


def expect_size(what: str, message: bytes, size: int) -> None:
    if len(message) != size:
        raise ProtocolError(f"the {what} has {len(message):,} bytes where {size:,} were expected")
