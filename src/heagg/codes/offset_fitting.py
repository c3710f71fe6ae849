"""Finding the offset that a group's members share, and deciding when to renew it."""

import math
from collections.abc import Sequence

import numpy as np

from heagg.codes.calibration.peers import one_name_each
from heagg.codes.members import Member, spaced, templates
from heagg.codes.model import Model
from heagg.codes.network import Floats, unit
from heagg.codes.offset import Offset
from heagg.codes.population import blurred, secret_generator

LARGE_GROUP = 64  # from this size on, an offset outlasts joins and leaves

_FEWEST_MEMBERS, _MOST_MEMBERS = 8, 2048
_NEGLIGIBLE_COSINE = 0.004
# Every code is rebuilt once that would lower the mean cosine by this much, plus this share of it.
_DRIFT, _DRIFT_SHARE = 0.005, 0.25


def fit_offset(model: Model, members: Sequence[Member], previous: Offset | None = None) -> Offset:
    """Fit an offset, or keep `previous` if it still serves and gives no one face away."""
    if not model.network.group_offset or len(members) < _FEWEST_MEMBERS:
        return Offset()
    faces = model.positions(templates(spaced(members, _MOST_MEMBERS)))
    faces = faces[one_name_each(model, faces)]
    if len(faces) < _FEWEST_MEMBERS:
        return Offset()
    fresh = _fit(faces)
    if previous and (previous.direction is None or (previous.lasting and fresh.lasting)):
        before, after = (_mean_cosine(unit(o.remove(faces)), faces) for o in (previous, fresh))
        if before - after < _DRIFT + _DRIFT_SHARE * _mean_cosine(faces, faces):
            return previous
    return fresh


def _fit(faces: Floats) -> Offset:
    count, width = faces.shape
    shared, is_large = _mean_cosine(faces, faces), count >= LARGE_GROUP
    chance = 3 / math.sqrt(width * count * (count - 1) / 2)
    if shared < max(_NEGLIGIBLE_COSINE, chance):
        return Offset(lasting=is_large)
    total = faces.sum(axis=0)
    if is_large:
        # Without noise, the remaining members could be subtracted to leave the one who left.
        total = blurred(total, secret_generator(faces))
    # The rest of the sum is the members' own features, which their codes need.
    strength = min(1.0, shared * count**2 / float(total @ total))
    return Offset((unit(total) * np.float32(math.sqrt(strength))).astype(np.float32), is_large)


def _mean_cosine(left: Floats, right: Floats) -> float:
    """Give the mean inner product over all pairs of different rows."""
    everything = left.sum(axis=0, dtype=np.float64) @ right.sum(axis=0, dtype=np.float64)
    return float(everything - np.vdot(left, right)) / (len(left) * (len(left) - 1))
