"""What both halves agree on before a query: its size, and how it is cut into polynomials."""

import math
from collections.abc import Iterable
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from heagg.errors import InputError
from heagg.he.schemes import BFV, CKKS, LARGEST, EncryptionScheme, named

MAX_LENGTH = 2**16
MAX_CHUNKS = 512
LOG2_FAILURE_LIMIT = -40


@dataclass(frozen=True, init=False)
class Shape:
    """A query of `length` integers against a block of `rows` rows, or blocks of several sizes.

    No entry of a row exceeds `largest` in size. With `modular`, rows hold residues modulo t
    instead, and the results are residues too. The default scheme is BFV, which is faster, if it
    holds every result of a query with entries up to `largest`, and otherwise CKKS.
    """

    length: int
    rows: tuple[int, ...]
    scheme: EncryptionScheme
    largest: int
    modular: bool

    def __init__(
        self,
        length: int,
        rows: int | Iterable[int],
        scheme: EncryptionScheme | str | None = None,
        largest: int = 1,
        modular: bool = False,
    ) -> None:
        length, largest = whole("length", length), whole("largest", largest)
        blocks = tuple(whole("rows", each) for each in (rows if np.iterable(rows) else [rows]))
        if scheme is None:
            scheme = BFV if modular or largest == 1 or length * largest**2 <= LARGEST else CKKS
        vars(self).update(
            length=length, rows=blocks, scheme=named(scheme), largest=largest, modular=modular
        )
        self._refuse_misfit()

    def _refuse_misfit(self) -> None:
        if not 1 <= self.length <= MAX_LENGTH:
            raise InputError(f"a vector has 1 to {MAX_LENGTH:,} values, not {self.length:,}")
        if min(self.rows, default=0) < 1:
            raise InputError("every block needs at least one row")
        if not 1 <= self.largest <= LARGEST:
            raise InputError(f"the largest entry must be 1 to {LARGEST:,}, not {self.largest:,}")
        if self.log2_failure > LOG2_FAILURE_LIMIT:
            raise InputError(
                f"{sum(self.rows):,} rows would decrypt wrongly with probability "
                f"2^{self.log2_failure:.0f}, above the limit of 2^{LOG2_FAILURE_LIMIT}",
                "split the rows between several queries",
            )

    @cached_property
    def rows_per_reply(self) -> int:
        """Choose the cheapest number of rows for one reply.

        Shorter chunks fit more rows in a reply, and take more ciphertexts to send.
        """

        def cost(packed: int) -> float:
            chunks = math.ceil(self.length * packed / self.scheme.degree)
            replies = sum(math.ceil(rows / packed) for rows in self.rows)
            price = chunks * self.scheme.chunk_cost + replies * self.scheme.reply_cost
            return price if chunks <= MAX_CHUNKS else math.inf

        return min((1 << power for power in range(self.scheme.degree.bit_length())), key=cost)

    @cached_property
    def chunk_length(self) -> int:
        return self.scheme.degree // self.rows_per_reply

    @cached_property
    def chunks(self) -> int:
        return math.ceil(self.length / self.chunk_length)

    @cached_property
    def reply_rows(self) -> tuple[int, ...]:
        """The number of results in each reply. No reply spans two blocks."""
        full = self.rows_per_reply
        return tuple(min(full, rows - done) for rows in self.rows for done in range(0, rows, full))

    @property
    def log2_failure(self) -> float:
        return self.scheme.log2_failure(self.chunks, self.length) + math.log2(sum(self.rows))

    def result_places(self, rows: int) -> slice:
        """The coefficients of a product that are inner products."""
        return slice(self.chunk_length - 1, rows * self.chunk_length, self.chunk_length)

    def cut(self, vectors: ArrayLike, dimensions: int) -> NDArray[np.int64]:
        """Check integer vectors, and split their last axis into zero-padded chunks."""
        values = as_array(vectors)
        if values.dtype.kind not in "iu" or not np.can_cast(values.dtype, np.int64):
            raise InputError(
                f"expected integers that fit int64, got {values.dtype}",
                "heagg.he.Quantiser turns real vectors into integers",
            )
        if values.ndim != dimensions or values.shape[-1] != self.length:
            raise InputError(f"expected vectors of {self.length} values, got shape {values.shape}")
        padded = np.zeros((*values.shape[:-1], self.chunks * self.chunk_length), np.int64)
        padded[..., : self.length] = values
        return padded.reshape(*values.shape[:-1], self.chunks, self.chunk_length)


def whole(name: str, number: object) -> int:
    if not isinstance(number, int | np.integer):
        raise InputError(f"{name} takes whole numbers, not {number!r}")
    return int(number)


def as_array(vectors: ArrayLike) -> NDArray[Any]:
    try:
        return np.asarray(vectors)
    except ValueError:
        raise InputError("the vectors are not all of one length") from None
