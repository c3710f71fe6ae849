"""Descriptors that are more like everyone than any real face is.

The stated false-accept rate is an average over strangers. A descriptor made to lie along the
directions in which faces vary most would far exceed it, so its query is faded to noise.
"""

from collections.abc import Callable

import numpy as np
from numpy.typing import NDArray

from heagg.codes.network import Floats
from heagg.codes.population import Population

# One person in a thousand of LFW's training half is denser than the first; the second is noise.
_NATURAL, _FADED = 0.1021, 0.1091
_POINTS = 1024
_GOLDEN, _TURN = 40_503, 1 << 16  # spreads the negated values evenly over the query


class Density:
    """A face's root-mean-square cosine to the default population, for the default `positions`."""

    def __init__(self, positions: Callable[[Floats], Floats]) -> None:
        population = Population.default()
        axes = np.concatenate([population.between, population.within])
        # Hartley waves are orthogonal, so these few points have the population's exact covariance.
        steps = np.arange(_POINTS)
        angles = steps * (2 * np.pi / _POINTS)
        wave = (np.cos(angles) + np.sin(angles)).astype(np.float32)
        waves = wave[np.outer(steps, np.arange(1, len(axes) + 1)) % _POINTS]
        points = positions(population.mean + waves @ axes)
        self._positions, self._scatter = positions, points.T @ points / _POINTS

    def __call__(self, descriptors: Floats) -> Floats:
        faces = self._positions(descriptors)
        density: Floats = np.sqrt((faces @ self._scatter * faces).sum(axis=1))
        return density

    def fade(self, descriptors: Floats, queries: NDArray[np.int8]) -> None:
        """Negate up to half of each unnatural descriptor's query, in place."""
        shares = np.interp(self(descriptors), (_NATURAL, _FADED), (0, 0.5))
        for row in np.flatnonzero(shares):
            turns = np.arange(queries.shape[1]) * _GOLDEN % _TURN
            queries[row, turns < shares[row] * _TURN] *= -1
