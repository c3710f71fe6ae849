"""Generated identities: descriptors of people who do not exist."""

import hashlib
import io
import math
from dataclasses import dataclass
from functools import cache
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from heagg.codes.network import Floats, unit

DEFAULT_PATH = Path(__file__).with_name("population.npz")

_BLUR = 8.0  # where one face has length 1, so that what is left has a cosine of 1/8 to it
_QUALITY_SPREAD = 0.3  # gives the lower tail of the cosines between two real photos of a person


@dataclass(frozen=True, eq=False)
class Population:
    """A Gaussian model of descriptors.

    A descriptor is mean + identity·`between` + variation·`within`, at unit length. Identity and
    variation are normal, and each photo has a quality that scales its variation.
    """

    mean: Floats
    between: Floats
    within: Floats

    @staticmethod
    @cache
    def default() -> Population:
        """Load the population that was fitted to LFW's training half."""
        with np.load(DEFAULT_PATH) as arrays:
            return Population(**{name: array.astype(np.float32) for name, array in arrays.items()})

    @classmethod
    def fit(cls, descriptors: Floats, person: NDArray[np.generic]) -> Population:
        """Keep moments only, with enough noise that no one face can be subtracted out of them."""
        order = np.argsort(person, kind="stable")
        _, first, count = np.unique(person[order], return_index=True, return_counts=True)
        # At most five pairs of each person, so that nobody weighs much.
        pairs = np.concatenate([first[count > k + 1] + k for k in range(5)])
        differences = descriptors[order[pairs]] - descriptors[order[pairs + 1]]
        within = differences.T @ differences / (2 * len(pairs))
        faces = descriptors[order[first]]
        rng = secret_generator(descriptors)
        total = _published(np.cov(faces.T), len(faces), rng)
        within = _published(within, len(pairs), rng)
        mean = blurred(faces.sum(axis=0), rng) / np.float32(len(faces))
        # Random quality enlarges the average variation; unit length takes half of that back.
        median_within = within / math.exp(_QUALITY_SPREAD**2)
        return cls(mean, _root(total - within), _root(median_within))

    def to_bytes(self) -> bytes:
        file = io.BytesIO()
        np.savez(file, **{name: array.astype(np.float16) for name, array in vars(self).items()})
        return file.getvalue()

    def generate(self, count: int, photos: int, rng: np.random.Generator) -> Floats:
        dimension = len(self.mean)
        identity = rng.standard_normal((count, dimension), np.float32) @ self.between + self.mean
        faces: Floats = rng.standard_normal((count * photos, dimension), np.float32) @ self.within
        faces = faces.reshape(count, photos, dimension)
        faces *= rng.lognormal(0, _QUALITY_SPREAD, (count, photos, 1)).astype(np.float32)
        faces += identity[:, None]
        faces /= np.sqrt(np.einsum("...i,...i", faces, faces))[..., None]
        return faces


def generate_people(count: int, photos: int, rng: np.random.Generator) -> Floats:
    """`[count, photos, 128]` descriptors that the default model treats much like real ones."""
    return Population.default().generate(count, photos, rng)


def secret_generator(faces: Floats) -> np.random.Generator:
    """Seed a generator from the faces, so that only their holder can repeat its noise."""
    return np.random.default_rng(int.from_bytes(hashlib.sha256(faces.tobytes()).digest()))


def blurred(total: Floats, rng: np.random.Generator) -> Floats:
    """A sum of unit vectors, with noise that stops one of them from being subtracted out."""
    noisy: Floats = total + _BLUR * unit(rng.standard_normal(total.shape))
    return noisy


def _root(covariance: NDArray[np.floating]) -> Floats:
    values, vectors = np.linalg.eigh(covariance)
    root: Floats = ((vectors * np.sqrt(values.clip(0))) @ vectors.T).astype(np.float32)
    return root


def _published(
    covariance: NDArray[np.floating], samples: int, rng: np.random.Generator
) -> NDArray[np.floating]:
    """Hide each sample, then pull towards a sphere by the share of the rest that is noise."""
    dimension, trace = len(covariance), np.trace(covariance)
    # One sample adds an eigenvalue of trace / samples. Random noise whose own eigenvalues reach
    # twice as far leaves no trace of it in the eigenvectors; this reaches four times as far.
    blur = rng.normal(0, 2 * trace / samples / math.sqrt(2 * dimension), covariance.shape)
    noisy = covariance + blur + blur.T
    sphere = np.eye(dimension) * trace / dimension
    noise = trace**2 / samples + np.square(blur + blur.T).sum()
    share = noise / max(noise, np.square(noisy - sphere).sum())
    shrunk: NDArray[np.floating] = noisy + share * (sphere - noisy)
    return shrunk
