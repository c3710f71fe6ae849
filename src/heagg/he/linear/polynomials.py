"""The public polynomials that all queries and hints under one administrator share."""

import hashlib
import math
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from heagg.he.linear.wire import DEGREE, PRIME

_LABEL = b"heagg 2 polynomials\0"


@dataclass(frozen=True)
class Polynomials:
    """Names a₀ … a_k for vectors of `length` values. A hash makes them, so nobody chooses them."""

    seed: bytes
    length: int

    def coefficients(self) -> NDArray[np.int64]:
        count = (1 + math.ceil(self.length / DEGREE)) * DEGREE
        # One word in nine million is rejected, so the spare ones never run out.
        stream = hashlib.shake_256(_LABEL + self.seed).digest(8 * (count + 64))
        words = np.frombuffer(stream, "<i8") & (2 ** PRIME.bit_length() - 1)
        uniform: NDArray[np.int64] = words[words < PRIME][:count]
        return uniform.reshape(-1, DEGREE)
