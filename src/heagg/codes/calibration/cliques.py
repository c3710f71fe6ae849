"""A few members of a small group who are all alike, as are the strangers from their source."""

import math

import numpy as np
from numpy.typing import NDArray

from heagg.codes.calibration.likeness import different_people, positions
from heagg.codes.members import Layout
from heagg.codes.model import Model
from heagg.codes.offset_fitting import LARGE_GROUP

_SMALLEST = 3
_EVIDENCE = 1.5  # the log of the odds against chance, after allowing for the search
_SHRINKAGE = 0.8  # the best of many subsets is more alike than its source
# In deviations: how far out a threshold lies, and the shift that a minority's rarity makes up for.
_THRESHOLD, _ALLOWANCE = 4.7, 1.2


def measure_cliques(model: Model, layout: Layout, first: NDArray[np.intp]) -> NDArray[np.float64]:
    """For each code, the factor of at least 1 by which its strangers' highest cosines grow.

    The group's moments hardly show such a minority, so a clique is grown from every person.
    `first` gives each member's first name.
    """
    members = layout.members
    people, person = np.unique(first, return_inverse=True)
    count = len(people)
    if not _SMALLEST < count < LARGE_GROUP:
        return np.ones(len(layout.codes))
    photos, enrolled = positions(model, [members[i] for i in people], layout.offset)
    cosines = (photos @ enrolled.T + enrolled @ photos.T) / 2
    strangers = different_people(enrolled, model.calibration.prior)
    usual = max(0.0, np.quantile(cosines[np.triu_indices(count, 1)], 0.4))
    likeness = strangers * (cosines - usual) / model.calibration.ordinary

    inside, total, shift = np.eye(count, dtype=bool), np.zeros(count), np.zeros(count)
    for size in range(2, max(_SMALLEST, count // 2) + 1):
        gains = np.where(inside, -np.inf, inside @ likeness)
        inside[np.arange(count), gains.argmax(axis=1)] = True
        total += gains.max(axis=1)
        pairs = math.comb(size, 2)
        evidence = total.clip(0) ** 2 / (2 * pairs) - math.log(math.comb(count, size))
        if size >= _SMALLEST:
            found = np.where(evidence > _EVIDENCE, total / pairs, 0)
            shift = np.maximum(shift, (inside * found[:, None]).max(axis=0))
    excess = _SHRINKAGE * np.maximum.reduceat(shift[person], layout.starts) - _ALLOWANCE
    factors: NDArray[np.float64] = 1 + excess.clip(0) / _THRESHOLD
    return factors
