"""The server's half of the linear step: dot products of its rows with the query. It has no key."""

import os
from collections.abc import Iterable

import numpy as np
from numpy.typing import NDArray

from heagg.he.linear.wire import (
    DEGREE,
    QUERY_BITS,
    REPLY_BITS,
    SHARE_BITS,
    Shares,
    pack_reply,
    unpack_query,
)
from heagg.he.matrix import TURNS, Matrix

FLOOD_BITS = 14  # a quarter of the step between two results


class PaddedRows:
    """A block's rows, each with the ternary padding that hides it in its hint."""

    def __init__(self, rows: NDArray[np.int16], padding: NDArray[np.int8]) -> None:
        self.length, self.nbytes = rows.shape[1], rows.nbytes + padding.nbytes
        turn = next(TURNS)  # the two are views of one blob, which is freed once both have moved
        self._rows, self._padding = Matrix(rows, turn), Matrix(padding, turn)

    def shares(self, query: NDArray[np.int64]) -> Shares:
        products = self._padding.times(query[:DEGREE]) + self._rows.times(query[DEGREE:])
        return (products >> (QUERY_BITS - SHARE_BITS)).astype(np.uint32)


def shares(message: bytes, blocks: Iterable[PaddedRows]) -> list[Shares]:
    """The server's share for each row of each block. They must not leave it unflooded."""
    query, found = None, []
    for block in blocks:
        query = unpack_query(block.length, message) if query is None else query
        found.append(block.shares(query))
    return found


def reveal(own: list[Shares], message: bytes) -> bytes:
    """The reply that lets the terminal decrypt each result.

    The noise in a share depends on the row, so far larger uniform noise drowns it.
    """
    values = np.concatenate(own).astype(np.int64)
    values += np.frombuffer(os.urandom(2 * len(values)), np.int16) >> (16 - FLOOD_BITS)
    dropped = SHARE_BITS - REPLY_BITS
    return pack_reply((values + 2 ** (dropped - 1)) >> dropped, message)
