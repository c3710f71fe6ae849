"""The shipped cohort: how much SFace's descriptors of strangers can have in common.

All of it is in descriptor space, so it serves every head that is built on that network.
"""

from collections.abc import Callable
from pathlib import Path

import numpy as np

from heagg.codes.network import Floats, unit
from heagg.codes.population import Population

DEFAULT_PATH = Path(__file__).with_name("cohort.npz")

# SFace's output is shorter the less it recognises, and short descriptors resemble one another.
FULL_LENGTH, LEAST_LENGTH, _RISK_PER_LENGTH = 10.5, 9.0, 0.04
# Any face may come from a source that no cohort knows, and that raises cosines by this much.
HIDDEN_SHIFT, _MOST_SHIFT = 0.1, 0.5
_PLAIN_SHIFT, _RISK_PER_SHIFT = 0.15, 0.4  # above this, a photo is plainly of a known source
_FOREIGN_COSINE = 0.6  # to the mean of another network whose vectors have SFace's width
_ROUNDING = 0.01  # a length this near 1 is that of a descriptor that was scaled, and is unknown
_FACES, _NATURAL, _RISK_PER_SPREAD = 2048, 0.99, 8.0


class Cohort:
    """The empty cohort, for a descriptor network other than SFace. It finds no risk."""

    def shifts(self, positions: Floats) -> Floats:
        """For each face, the mean cosine of strangers from the source that is nearest to it."""
        return np.zeros(len(positions), np.float32)

    def risks(self, descriptors: Floats) -> Floats:
        """How much each photo adds to a cosine threshold, as a member's or as a query."""
        return np.zeros(len(descriptors), np.float32)

    def recognisability(self, descriptors: Floats) -> Floats:
        """From 1 for an ordinary photo down to 0 for one that cannot identify anyone."""
        return np.ones(len(descriptors), np.float32)


class ShippedCohort(Cohort):
    """The mean descriptors of poor cameras and of children, as one head sees them."""

    def __init__(self, positions: Callable[[Floats], Floats]) -> None:
        population = Population.default()
        people = population.generate(_FACES, 1, np.random.default_rng(0))[:, 0]
        with np.load(DEFAULT_PATH) as arrays:
            means, self._foreign = arrays["means"].astype(np.float32), arrays["foreign"]
        # Two opposite people stand for everyone from a source: all but its mean cancels.
        rest = np.sqrt(1 - np.square(means).sum(axis=1, keepdims=True))
        apart = rest * unit(people[: len(means)] - population.mean)
        self._sources = (positions(means + apart) + positions(means - apart)) / 2
        faces = positions(people)
        self._positions, self._scatter = positions, faces.T @ faces / _FACES
        self._natural = np.quantile(self._spreads(faces), _NATURAL)

    def shifts(self, positions: Floats) -> Floats:
        return np.asarray((positions @ self._sources.T).max(axis=1))

    def risks(self, descriptors: Floats) -> Floats:
        faces = self._positions(descriptors)
        parts = (
            _RISK_PER_LENGTH * (FULL_LENGTH - known_lengths(descriptors)),
            _RISK_PER_SHIFT * (self.shifts(faces) - _PLAIN_SHIFT),
            _RISK_PER_SPREAD * (self._spreads(faces) - self._natural),
        )
        return np.asarray(np.fmax(0, parts).sum(axis=0), np.float32)

    def recognisability(self, descriptors: Floats) -> Floats:
        shifts = self.shifts(self._positions(descriptors))
        by_length = np.interp(known_lengths(descriptors), (LEAST_LENGTH, FULL_LENGTH), (0, 1))
        by_cohort = np.interp(shifts, (_PLAIN_SHIFT, _MOST_SHIFT), (1, 0))
        is_foreign = (unit(descriptors) @ self._foreign.T > _FOREIGN_COSINE).any(axis=1)
        return np.asarray(np.fmin(by_length, by_cohort) * ~is_foreign, np.float32)

    def _spreads(self, faces: Floats) -> Floats:
        """The root-mean-square cosine to everyone, which a chosen descriptor can push up."""
        return np.asarray(np.sqrt((faces @ self._scatter * faces).sum(axis=1)))


def known_lengths(descriptors: Floats) -> Floats:
    """Each descriptor's length, or NaN if that was lost."""
    lengths = np.linalg.norm(descriptors, axis=1)
    return np.where(np.abs(lengths - 1) < _ROUNDING, np.float32("nan"), lengths)
