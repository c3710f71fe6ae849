"""Codes that lie in an unusually dense part of their group, where strangers are dense too."""

import math
from collections.abc import Iterator

import numpy as np
from numpy.typing import NDArray

from heagg.codes.calibration.likeness import TWIN_DEVIATIONS, positions
from heagg.codes.calibration.record import Likeness
from heagg.codes.calibration.tail import along_sum
from heagg.codes.members import Layout
from heagg.codes.model import Model
from heagg.codes.network import Floats, unit

_FEWEST_CODES = 16  # in a smaller group, one look-alike would make a crowd
_BATCH_MEMBERS = 2048
_LEAST_CROWDING = 1.1
_SWAYED_BY_A_TWIN = 640  # members; among more, one cosine of 1 stays under the least crowding


def measure_crowding(
    model: Model, layout: Layout, likeness: Likeness, first: NDArray[np.intp]
) -> NDArray[np.float64]:
    """Two factors of at least 1 for each code, on the other members' root-mean-square cosine.

    The first is towards any one of the code's members, and the second towards their sum. The
    sums over all pairs come from one scatter matrix, so the cost is linear in the group. A person
    counts once, under the name that `first` gives.
    """
    crowding, offset = np.ones((len(layout.codes), 2)), layout.offset
    is_first = first == np.arange(len(first))
    count = int(is_first.sum())
    if not count or len(layout.codes) * count < _FEWEST_CODES * len(first):
        return crowding
    members = layout.members
    parts = (
        positions(model, members[start : start + _BATCH_MEMBERS], offset)
        for start in range(0, len(members), _BATCH_MEMBERS)
    )
    all_photos, all_enrolled = map(np.concatenate, zip(*parts, strict=True))
    all_photos[~is_first] = 0
    scatter = all_photos.T @ all_photos
    for indices, places in _batches(layout):
        fill, enrolled, own = places.shape[1], all_enrolled[places], np.sort(first[places])
        photos = all_photos[own] * (np.diff(own, prepend=-1) > 0)[..., None]
        directions = np.concatenate([enrolled, unit(enrolled.sum(axis=1, keepdims=True))], axis=1)
        everyone = (np.tensordot(directions, scatter, 1) * directions).sum(axis=-1)
        others = everyone - np.square(directions @ photos.mT).sum(axis=-1)
        if count <= _SWAYED_BY_A_TWIN:
            others -= _twin_energy(directions, photos, all_photos, likeness)
        rest = max(1, count - fill)
        others /= rest
        usual = [along_sum(n, likeness) for n in (*[1] * fill, fill)]
        excess = np.sqrt(others.clip(0) / [each.mean**2 + each.variance for each in usual])
        factors = np.stack([excess[:, :-1].max(axis=1), excess[:, -1]], axis=1)
        beyond_chance = max(_LEAST_CROWDING, 1 + 4 / math.sqrt(2 * rest))
        crowding[indices] = np.where(factors > beyond_chance, factors, 1)
    return crowding


def _twin_energy(directions: Floats, own: Floats, everyone: Floats, likeness: Likeness) -> Floats:
    """The squared cosine to a lone look-alike in another code: a second name is no crowd."""
    limit = likeness.mean + TWIN_DEVIATIONS * likeness.deviation
    cosines = directions @ everyone.T, directions @ own.mT
    close, own_close = ((each > limit).sum(axis=-1) for each in cosines)
    energy, own_energy = ((each**2).sum(axis=-1, where=each > limit) for each in cosines)
    return np.where(close - own_close == 1, energy - own_energy, 0)


def _batches(layout: Layout) -> Iterator[tuple[NDArray[np.intp], NDArray[np.intp]]]:
    """Indices of codes of one fill, and of each one's members among all members."""
    fills = np.array([len(code) for code in layout.codes])
    starts = layout.starts
    for fill in np.unique(fills):
        indices, step = np.flatnonzero(fills == fill), _BATCH_MEMBERS // fill
        for batch in np.split(indices, range(step, len(indices), step)):
            yield batch, starts[batch, None] + np.arange(fill)
