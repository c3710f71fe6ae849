"""The fixed-size bytes of the linear step's query, and of the reply that gives scores."""

import numpy as np
from numpy.typing import NDArray

from heagg.he.schemes import BFV
from heagg.he.wire import expect_size, pack_words, tagged, unpack_words, untagged

type Shares = NDArray[np.uint32]

DEGREE, (PRIME,) = BFV.degree, BFV.primes
QUERY_BITS, SHARE_BITS, REPLY_BITS = 48, 32, BFV.reply_bits


def query_size(length: int) -> int:
    """The first polynomial meets the rows' padding, and the other values meet the rows."""
    return (DEGREE + length) * QUERY_BITS // 8


def pack_query(values: NDArray[np.int64]) -> bytes:
    return pack_words(values, QUERY_BITS // 8)


def unpack_query(length: int, message: bytes) -> NDArray[np.int64]:
    """Every string of the right length is a query."""
    expect_size("query", message, query_size(length))
    return unpack_words(message + bytes(7), 0, DEGREE + length, QUERY_BITS // 8)


def pack_reply(values: NDArray[np.int64], query: bytes) -> bytes:
    return tagged(pack_words(values, REPLY_BITS // 8), query)


def unpack_reply(rows: int, message: bytes, query: bytes) -> NDArray[np.int64]:
    width = REPLY_BITS // 8
    return unpack_words(untagged(message, rows * width, query) + bytes(7), 0, rows, width)
