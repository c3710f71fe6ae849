"""Codes that match only a member's face together with that member's badge.

Each face is projected to the width of a code, and its signs are flipped by a stream from the badge.
Under any other badge, a member adds only noise to an inner product. So a query is one comparison,
however large the group, and a linear code serves better than the head's.
"""

import hashlib
import math
from collections.abc import Sequence
from functools import lru_cache
from statistics import NormalDist

import numpy as np
from numpy.typing import NDArray

from heagg.codes.network import Floats, binarise


def badge_code(positions: Floats, badges: Sequence[str], bits: int) -> NDArray[np.int8]:
    """Give the code of these faces, each under its badge. That of one face is its query."""
    projected = positions @ _projection(positions.shape[1], bits)
    flips = [_signs(b"badge\0" + badge.encode(), bits) for badge in badges]
    return binarise((projected * flips).sum(axis=0))


def badge_cutoffs(
    cosines: NDArray[np.float64], fills: NDArray[np.intp], bits: int, far: float
) -> NDArray[np.float64]:
    """Turn the cosine that one comparison needs at the rate `far` into each code's cutoff.

    Signs follow a cosine by the arcsine law, with a noise that is added in quadrature. By
    Hoeffding's bound, the other codes' noise together passes at most a hundredth as often.
    """
    expected = bits * 2 / np.pi * np.arcsin(np.minimum(cosines / np.sqrt(fills), 1))
    noise = math.sqrt(bits) * max(0, -NormalDist().inv_cdf(far))
    floor = math.sqrt(2 * bits * math.log(100 * max(1, np.size(fills)) / far))
    cutoffs: NDArray[np.float64] = np.maximum(np.hypot(expected, noise), floor)
    return cutoffs


def badge_cosine(cutoff: int, fill: int, bits: int) -> float:
    """Give the cosine at which a member reaches a cutoff every other time."""
    return math.sqrt(fill) * math.sin(min(1, cutoff / bits) * math.pi / 2)


@lru_cache(4)
def _projection(width: int, bits: int) -> Floats:
    return _signs(b"badge projection\0", width * bits).reshape(width, bits).astype(np.float32)


def _signs(label: bytes, count: int) -> NDArray[np.int8]:
    stream = np.frombuffer(hashlib.shake_256(b"heagg 2 " + label).digest(-(-count // 8)), np.uint8)
    return np.unpackbits(stream, count=count).view(np.int8) * np.int8(2) - np.int8(1)
