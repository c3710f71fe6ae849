"""From a group's false-accept rate to its codes' thresholds."""

import math
from functools import cache

import numpy as np
from msgspec.structs import replace
from numpy.typing import NDArray

from heagg.codes.badges import badge_cutoffs
from heagg.codes.calibration.aliases import distinct_fills, find_aliases
from heagg.codes.calibration.cliques import measure_cliques
from heagg.codes.calibration.crowding import measure_crowding
from heagg.codes.calibration.likeness import estimate_likeness
from heagg.codes.calibration.record import Likeness, Response
from heagg.codes.calibration.tail import moments, threshold
from heagg.codes.encoding import encode
from heagg.codes.members import Layout, spaced
from heagg.codes.model import MAX_QUERY_NORM, Model
from heagg.codes.rule import Rule
from heagg.errors import InputError

_CROWDING_STEP = 1.04  # crowding is rounded up to a power of this, so that codes share the work
_IN_DOUBT = 1.3  # as for a clique from a camera that raises cosines by 0.3
_REHEARSED_CODES = 64
_CHECKED_CHANCE, _FAR_TAIL_GROWTH = 4e-5, 0.35


def fit_rule(model: Model, layout: Layout, far: float) -> Rule:
    """The rule under which the whole group accepts a stranger with probability `far` at most."""
    if not 0 < far < 1:
        raise InputError(f"a false-accept rate lies between 0 and 1, and {far} does not")
    calibration, members = model.calibration, layout.members
    if members and members[0].details.badge:
        sizes = [len(code) for code in layout.codes]
        cutoffs = badge_cutoffs(model.descriptor.same_person, sizes, model.bits, far)
        return Rule(model.bits, math.isqrt(model.bits), np.ceil(cutoffs).astype(np.int16))
    first, doubtful = find_aliases(model, members)
    likeness = estimate_likeness(model, members, layout.offset, first)

    @cache
    def threshold_of(fill: int, to_member: float, to_sum: float) -> float:
        crowded = (_crowded(r, to_member, max(to_member, to_sum)) for r in calibration.around(fill))
        return max(threshold(r, likeness, _cautious(far / len(layout.codes))) for r in crowded)

    guarded = np.logical_or.reduceat(doubtful, layout.starts)
    cliques = np.maximum(measure_cliques(model, layout, first), _IN_DOUBT**guarded)[:, None]
    crowding = np.maximum(measure_crowding(model, layout, likeness, first), cliques)
    crowding = _CROWDING_STEP ** np.ceil(np.log(crowding) / math.log(_CROWDING_STEP))
    fills = distinct_fills(model, layout, first)
    thresholds = np.array(list(map(threshold_of, fills, *crowding.T.tolist(), strict=True)))
    if not model.network.group_offset and len(layout.codes) > 1:
        thresholds = _rehearsed(model, layout, likeness, first, thresholds)
    scale = min(max(1, round(calibration.responses[0].noise)), MAX_QUERY_NORM)
    # A threshold of at least 1 turns away the all-zero reply of a broken server, too.
    return Rule(model.bits, scale, np.ceil(thresholds).clip(1, MAX_QUERY_NORM + 1).astype(np.int16))


def _cautious(chance: float) -> float:
    """Aim lower where no calibration can check, as relatives make the far tail heavy."""
    return float(chance * min(1, chance / _CHECKED_CHANCE) ** _FAR_TAIL_GROWTH)


def _crowded(response: Response, to_member: float, to_sum: float) -> Response:
    """The response to strangers whose cosines are larger by these factors."""
    return replace(
        response,
        linear=response.linear * to_sum,
        along=response.along * to_sum**2,
        across=response.across * to_member**2,
    )


def _rehearsed(
    model: Model,
    layout: Layout,
    likeness: Likeness,
    first: NDArray[np.intp],
    thresholds: NDArray[np.float64],
) -> NDArray[np.float64]:
    """Score members against codes that they are not in, and follow if those scores run high.

    Without `group_offset`, likeness is measured between descriptors, and the head may well
    amplify something that those cosines hardly show.
    """
    indices = spaced(range(len(layout.codes)), _REHEARSED_CODES)
    visitors = [member for i in indices for member in layout.codes[i][:4]]
    queries = model.queries(np.array([member.descriptors[-1] for member in visitors]))
    scores = queries.astype(np.float32) @ encode(model, layout, indices).T.astype(np.float32)

    fills = np.array([len(code) for code in layout.codes])
    mean, deviation = np.empty((2, len(fills)))
    for fill in np.unique(fills):
        expected = moments(model.calibration.around(fill)[-1], likeness)
        mean[fills == fill], deviation[fills == fill] = expected.mean, expected.stdev
    people = np.split(first, layout.starts[1:])
    visiting = np.concatenate([people[i][:4] for i in indices])
    is_stranger = np.stack([~np.isin(visiting, people[i]) for i in indices], axis=1)
    if not is_stranger.any():
        return thresholds
    surprise = ((scores - mean[indices]) / deviation[indices])[is_stranger]
    # The tail of a sum of squares grows faster than its deviation does.
    shift, stretch = max(0.0, surprise.mean()), max(1.0, surprise.std()) ** 1.5
    raised: NDArray[np.float64] = mean + shift * deviation + stretch * (thresholds - mean)
    return np.maximum(thresholds, raised)
