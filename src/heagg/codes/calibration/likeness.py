"""How much strangers will resemble a group's members, judged by how much they resemble each other.

Every member is a stranger to every other, and came from the same cameras and population as the
strangers will.
"""

import math
from collections.abc import Sequence

import numpy as np
from msgspec.structs import replace
from numpy.typing import NDArray

from heagg.codes.calibration.aliases import find_aliases
from heagg.codes.calibration.prior import prior_for
from heagg.codes.calibration.record import Calibration, Likeness
from heagg.codes.members import Member, spaced, templates
from heagg.codes.model import Model
from heagg.codes.network import Floats, unit
from heagg.codes.offset import Offset
from heagg.codes.offset_fitting import LARGE_GROUP, mean_cosine

_Cosines = NDArray[np.float64]  # two for each pair of members

_SAMPLE = 1024
_PRIOR_PAIRS = 150  # the prior deviation counts as this many pairs of members
_DOUBT = 1.5  # standard errors that may be chance
_MOST_SQUEEZE = 1.14
_UNSEEN_SPREAD = 1.03  # a few members can miss that some photos share far more than others
_TAIL_GROWTH = 0.6  # faces that vary in few directions have a heavier tail than a normal one
_ORDINARY_SKEW, _MOST_SKEW = 0.04, 0.6
_DEVIATION_PER_SKEW = 0.66  # the Cornish–Fisher term (z² − 1) / 6z, at z = 4.2
# The far tail is a little lighter than the calibration's on its own people, and heavier on others.
_FAMILIAR_DEVIATION, _SHIFTED_DEVIATION = 0.99, 1.015
TWIN_DEVIATIONS = 4.5


def estimate_likeness(
    model: Model, members: Sequence[Member], offset: Offset, first: NDArray[np.intp] | None = None
) -> Likeness:
    """From the cosines between members, leaning on the model's prior if those are few.

    `first` gives each member's first name, if that has been found already.
    """
    sample = spaced(members, _SAMPLE)
    if first is None or len(sample) < len(members):
        first = find_aliases(model, sample).first
    people = [sample[index] for index in np.unique(first)]
    count = len(members) * len(people) / max(1, len(sample))
    prior = prior_for(model, people)
    calibration = replace(model.calibration, prior=prior)
    if count > 1:
        photos, enrolled = positions(model, people, offset)
        cosines = (photos @ enrolled.T)[different_people(enrolled, prior)].astype(float)
        # Each member helped to fit the offset, and so is less like the others than a stranger is.
        cosines += offset.strength / count
        if len(cosines):
            deviation = _deviation(cosines, mean_cosine(photos, photos), calibration)
            doubt, share = 0.0, 1.0
            if model.network.group_offset and count >= LARGE_GROUP:
                share = _SHIFTED_DEVIATION
                if offset.direction is None:  # they share nothing, like the calibration's people
                    doubt, share = _DOUBT / math.sqrt(len(cosines)), _FAMILIAR_DEVIATION
            tail = _for_the_tail(deviation * (1 - doubt), _skew(cosines, calibration), calibration)
            return Likeness(_mean(cosines, prior), share * tail)
    return Likeness(max(0.0, prior.mean), _for_the_tail(prior.deviation, 0, calibration))


def positions(model: Model, members: Sequence[Member], offset: Offset) -> tuple[Floats, Floats]:
    """One photo of each member as a visitor, and each member as enrolled."""
    photos = model.positions(np.array([member.descriptors[-1] for member in members]))
    return photos, unit(offset.remove(model.positions(templates(members))))


def different_people(enrolled: Floats, prior: Likeness) -> NDArray[np.bool_]:
    """Which pairs are different people. One person under two names is a common mistake."""
    cosines, others = enrolled @ enrolled.T, ~np.eye(len(enrolled), dtype=bool)
    usual, deviation = prior.mean / 2, prior.deviation
    if len(enrolled) > 3:  # among fewer, the twins themselves would set the median
        median, high = np.quantile(cosines[others], (0.5, 0.84))
        usual = max(usual, median)
        deviation = max(deviation, high - median) if len(enrolled) > 8 else deviation
    twins = others & (cosines > usual + TWIN_DEVIATIONS * deviation)
    # Many members who are that alike are no mistake, but a kind of face that strangers share.
    is_mistake = twins.sum(axis=1) <= 2
    strangers: NDArray[np.bool_] = others & ~(twins & is_mistake & is_mistake[:, None])
    return strangers


def _mean(cosines: _Cosines, prior: Likeness) -> float:
    measured, pairs = float(cosines.mean()), len(cosines) / 2
    # One pair says little about the mean, and the ten of five members say a lot.
    blended = measured + min(2 / 3, 1 / (1 + pairs**2 / 6)) * max(0, prior.mean - measured)
    # A few members who are a little alike may be the luckiest draw from a narrow population.
    unlucky = min(prior.mean, measured * (1 + 2 * _DOUBT / math.sqrt(pairs)))
    return max(0.0, blended, unlucky)


def _deviation(cosines: _Cosines, shared: float, calibration: Calibration) -> float:
    """`shared` is the mean cosine before the offset: what shifts faces usually squeezes them."""
    measured, pairs, assumed = cosines.var(), len(cosines) / 2, calibration.prior.deviation
    assumed *= _UNSEEN_SPREAD
    if pairs > 1:
        assumed = max(assumed, calibration.ordinary * min(_MOST_SQUEEZE, 1 + shared))
    blended = (pairs * measured + _PRIOR_PAIRS * assumed**2) / (pairs + _PRIOR_PAIRS)
    return math.sqrt(max(blended, measured * (1 - _DOUBT * math.sqrt(2 / pairs))))


def _skew(cosines: _Cosines, calibration: Calibration) -> float:
    """As much of it as cannot be chance. A group drawn from several sources has some."""
    standard = (cosines - cosines.mean()) / max(cosines.std(), calibration.ordinary)
    return float(standard**2 @ standard / len(cosines) - _DOUBT * math.sqrt(12 / len(cosines)))


def _for_the_tail(deviation: float, skew: float, calibration: Calibration) -> float:
    """The deviation of the normal distribution that has as heavy a far tail."""
    excess = max(1.0, deviation / calibration.ordinary)
    skewed = 1 + _DEVIATION_PER_SKEW * (min(skew, _MOST_SKEW) - _ORDINARY_SKEW)
    return calibration.ordinary * excess * max(math.pow(excess, _TAIL_GROWTH), skewed)
