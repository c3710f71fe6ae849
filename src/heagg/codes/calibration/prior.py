"""What is assumed of the strangers to a group that is too small to show them."""

from collections.abc import Sequence

import numpy as np

from heagg.codes.calibration.record import Likeness
from heagg.codes.members import Member, spaced
from heagg.codes.model import Model
from heagg.codes.network import unit

_SAMPLE = 64
# A face's component along the calibration's mean, as a share of that mean.
_FOREIGN, _FAMILIAR = 0.45, 0.75
_FOREIGN_SHIFT, _FOREIGN_STRETCH = 0.05, 1.03


def prior_for(model: Model, members: Sequence[Member]) -> Likeness:
    """Even one face shows a camera unlike the calibration's: it lacks much of their mean."""
    prior, centre = model.calibration.prior, np.array(model.calibration.centre)
    if not (model.network.group_offset and members and centre.any()):
        return prior
    faces = np.array([unit(member.descriptors).mean(axis=0) for member in spaced(members, _SAMPLE)])
    along = float(np.mean(faces @ centre) / (centre @ centre))
    foreign = float(np.interp(along, (_FOREIGN, _FAMILIAR), (1, 0)))
    mean = min(1.0, prior.mean + foreign * _FOREIGN_SHIFT)
    return Likeness(mean, prior.deviation * _FOREIGN_STRETCH**foreign)
