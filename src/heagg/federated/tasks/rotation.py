"""A rotation that all sites know and the coordinator does not.

It keeps the distances between vectors, which is all that the coordinator needs, and all that it
hides is their directions. docs/federated.md measures what that leaves.
"""

import hashlib
from functools import lru_cache

import numpy as np
from numpy.typing import NDArray

from heagg.federated.privacy import BYTES_PER_VALUE, gaussian
from heagg.federated.task import Seat, Vector


def secret_rotation(seat: Seat, dimension: int) -> Vector:
    """An orthogonal matrix, uniform among all, that is the same at every site."""
    return _rotation(seat.shared_key("rotation"), dimension)


def secret_shuffle(seat: Seat, length: int) -> tuple[NDArray[np.intp], Vector]:
    """An order and signs: the only rotations that also keep the distances between signs."""
    normals = _normals(seat.shared_key("shuffle"), length)
    return np.abs(normals).argsort(), np.sign(normals)


@lru_cache(maxsize=1)
def _rotation(key: bytes, dimension: int) -> Vector:
    basis, triangle = np.linalg.qr(_normals(key, dimension**2).reshape(dimension, dimension))
    rotation: Vector = basis * np.sign(np.diag(triangle))  # QR alone favours some signs
    return rotation


def _normals(key: bytes, count: int) -> Vector:
    return gaussian(count, hashlib.shake_256(key).digest(BYTES_PER_VALUE * count))
