"""Real vectors as integers whose encrypted inner products give their cosines."""

import math
from collections.abc import Iterable

import numpy as np
from numpy.typing import ArrayLike, NDArray

from heagg.errors import InputError
from heagg.he.schemes import BFV, CKKS, LARGEST, EncryptionScheme, named
from heagg.he.shape import Shape, as_array, whole

MAX_LENGTH = 2**14


class Quantiser:
    """Normalises vectors of `length` values, and rounds them as finely as the scheme allows.

    A cosine is never off by more than `largest_error`. For dense vectors, `typical_error` is the
    standard deviation of that error.
    """

    def __init__(self, length: int, scheme: EncryptionScheme | str = CKKS) -> None:
        self.length, self.scheme = whole("length", length), named(scheme)
        if not 1 <= length <= MAX_LENGTH:
            raise InputError(f"an embedding has 1 to {MAX_LENGTH:,} values, not {length:,}")
        rounding = math.sqrt(length) / 2  # the most that rounding moves a vector
        if self.scheme == BFV:  # by Cauchy and Schwarz, no result then wraps around t
            self._scales = [math.sqrt(LARGEST) - rounding] * 2
        else:  # the limits on a query's ‖x‖₁, and on a row's entries
            self._scales = [LARGEST / math.sqrt(length) - rounding, LARGEST]
        self.largest_error = math.prod(1 + rounding / scale for scale in self._scales) - 1
        self.typical_error = math.hypot(*(1 / scale for scale in self._scales)) / math.sqrt(12)

    def shape(self, rows: int | Iterable[int]) -> Shape:
        if self.scheme == BFV:
            return Shape(self.length, rows, BFV, modular=True)
        return Shape(self.length, rows, self.scheme, LARGEST)

    def query(self, vector: ArrayLike) -> NDArray[np.int16]:
        return self._rounded(vector, self._scales[0])

    def rows(self, vectors: ArrayLike) -> NDArray[np.int16]:
        return self._rounded(vectors, self._scales[1])

    def cosines(self, results: ArrayLike) -> NDArray[np.float64]:
        return np.asarray(results, np.float64) / math.prod(self._scales)

    def _rounded(self, vectors: ArrayLike, scale: float) -> NDArray[np.int16]:
        values = as_array(vectors)
        if values.dtype.kind not in "fiu" or values.shape[-1:] != (self.length,):
            raise InputError(
                f"expected real vectors of {self.length} values, "
                f"got {values.dtype} of shape {values.shape}"
            )
        peaks = np.abs(values, dtype=np.float64).max(axis=-1, keepdims=True)
        if (bad := np.flatnonzero(~np.isfinite(peaks) | (peaks == 0))).size:
            raise InputError(f"vector {bad[0]} is zero, or has a value that is not finite")
        values = values / peaks  # so that no square overflows
        values *= scale / np.linalg.norm(values, axis=-1, keepdims=True)
        rounded: NDArray[np.int16] = np.rint(values).astype(np.int16)
        return rounded
