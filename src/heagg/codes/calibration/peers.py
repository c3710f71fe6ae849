"""Estimating a group's impostor distribution from the cosines between its members."""

import math
from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray

from heagg.codes.members import Member, spaced, templates
from heagg.codes.model import Model
from heagg.codes.network import Floats, unit
from heagg.codes.offset import Offset

_MOST_PEERS, _BATCH = 512, 1024
_ONE_PERSON = 5.5  # deviations above the usual cosine
_EXTRAPOLATION = 2.0  # the far tail widens by this many times what the nearest peers show
_TRUSTED_PEERS = 4
_CHANCE = 0.5  # standard errors of one member's figure, which may be chance


def peer_shifts(
    model: Model, members: Sequence[Member], offset: Offset
) -> tuple[float, NDArray[np.float64]]:
    """The members' mean cosine, and how much further each one's impostor tail reaches."""
    sample = np.array(spaced(range(len(members)), _MOST_PEERS))
    peers = model.positions(np.array([members[index].descriptors[-1] for index in sample]))
    distinct = one_name_each(model, peers)
    sample, peers, count = sample[distinct], peers[distinct], distinct.sum() - 1
    if not count:
        return 0.0, np.zeros(len(members))
    deviation, nearest = model.calibration.tail.deviation, math.isqrt(count)
    limit = _same_person(model, peers @ peers.T)
    enrolled = unit(offset.remove(model.positions(templates(members))))
    means, tops = np.empty((2, len(members)))
    for start in range(0, len(members), _BATCH):
        rows = np.s_[start : start + _BATCH]
        cosines = enrolled[rows] @ peers.T
        own = (cosines > limit) | (np.arange(len(members))[rows, None] == sample)
        means[rows] = (cosines * ~own).sum(axis=1) / (~own).sum(axis=1).clip(1)
        cosines = np.where(own, means[rows, None], cosines)
        tops[rows] = np.partition(cosines, -nearest)[:, -nearest:].mean(axis=1)
    # Each member helped to fit the offset, and so is less like the others than a stranger is.
    shared = max(0.0, float(means.mean()) + offset.strength / len(members))
    ordinary = np.sort(np.random.default_rng(0).normal(0, deviation, (256, count)))[:, -nearest:]
    excess = tops - means.mean() - ordinary.mean()
    usual = max(0.0, float(excess.mean()))
    own_part = (excess - usual - _CHANCE * ordinary.mean(axis=1).std()).clip(0)
    trust = min(1.0, nearest / _TRUSTED_PEERS)  # among a handful, one close pair is mostly chance
    return shared, trust * _EXTRAPOLATION * (usual + own_part)


def one_name_each(model: Model, faces: Floats) -> NDArray[np.bool_]:
    """Mark the first position of each person, and none that repeats them."""
    cosines = faces @ faces.T
    return np.asarray(~np.tril(cosines > _same_person(model, cosines), -1).any(axis=1))


def _same_person(model: Model, cosines: Floats) -> float:
    """Give the cosine that shows one person. It follows the median, which a camera can raise."""
    pairs = cosines[np.tri(len(cosines), k=-1, dtype=bool)]
    usual = max(0.0, float(np.median(pairs))) if len(cosines) > 3 else 0.0
    return usual + _ONE_PERSON * model.calibration.tail.deviation
