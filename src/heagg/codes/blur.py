"""Noise that stops one face from being subtracted out of a sum of faces."""

import hashlib

import numpy as np

from heagg.codes.network import Floats, unit

_LENGTH = 8.0  # where one face has length 1, so that what is left has a cosine of 1/8 to it


def secret_generator(faces: Floats) -> np.random.Generator:
    """Seed a generator from the faces, so that only their holder can repeat its noise."""
    return np.random.default_rng(int.from_bytes(hashlib.sha256(faces.tobytes()).digest()))


def blurred(total: Floats, rng: np.random.Generator) -> Floats:
    """A sum of unit vectors, with noise."""
    noisy: Floats = total + _LENGTH * unit(rng.standard_normal(total.shape))
    return noisy
