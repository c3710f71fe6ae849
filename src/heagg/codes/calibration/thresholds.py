"""From a group's false-accept rate to its codes' thresholds.

A member's threshold is the impostor tail at their share of the rate, moved up by as much as
strangers may resemble them for reasons other than identity.
"""

import math
from collections.abc import Sequence
from statistics import NormalDist

import numpy as np
from numpy.typing import NDArray

from heagg.codes.badges import badge_cutoffs
from heagg.codes.calibration.cohort import HIDDEN_SHIFT
from heagg.codes.calibration.peers import peer_shifts
from heagg.codes.encoding import encode
from heagg.codes.members import Layout, Member, spaced, totals
from heagg.codes.model import MAX_QUERY_NORM, Model
from heagg.codes.network import unit
from heagg.codes.offset import Offset
from heagg.codes.rule import CLOSED, Rule
from heagg.errors import InputError

_HIDDEN_MEMBERS = 3  # so few can share a source without their own cosines showing it
_SAMPLED_CODES = 64
_USUAL_RISK = 0.15  # cutoffs are convex in a query's risk, and their line is exact here


def fit_rule(model: Model, layout: Layout, far: float) -> Rule:
    """The rule under which the whole group accepts a stranger with probability `far` at most."""
    if not 0 < far < 1:
        raise InputError(f"a false-accept rate lies between 0 and 1, and {far} does not")
    members, fills = layout.members, np.array([len(code) for code in layout.codes])
    scale = min(max(1, round(model.calibration.responses[0].noise)), MAX_QUERY_NORM)
    if not members:
        return Rule(model.bits, scale, np.empty(0, np.int16), 0.0)
    # A badge names the one member with whom a face is compared, and its code has no offset.
    has_badges = members[0].details.badge
    comparisons, offset = (1, Offset()) if has_badges else (len(members), layout.offset)
    of_members, shared = member_thresholds(model, members, far, comparisons, offset)
    of_codes = np.maximum.reduceat(of_members, layout.starts)
    cosines = np.asarray([of_codes, of_codes + _USUAL_RISK], np.float64)
    if has_badges:
        usual, risky = (badge_cutoffs(row, fills, model.bits, far) for row in cosines)
    else:
        usual, risky = _cutoffs(model, cosines, fills, shared, _z(far / comparisons))
    if not (has_badges or model.network.group_offset) and len(fills) > 1:
        usual, risky = np.add(
            [usual, risky], (_empirical_cutoff(model, layout, far) - usual).clip(0)
        )
    growth = float(np.float32(max(0, (risky / usual - 1).max()) / _USUAL_RISK))
    return Rule(model.bits, scale, np.ceil(usual).clip(1, CLOSED).astype(np.int16), growth)


def member_thresholds(
    model: Model, members: Sequence[Member], far: float, comparisons: int, offset: Offset
) -> tuple[NDArray[np.float64], float]:
    """Each member's cosine threshold, if `comparisons` share `far`; and the members' mean cosine.

    The threshold must serve both against strangers like the other members, and against strangers
    from the source that is worst for this member.
    """
    tail = model.calibration.tail
    shared, shifts = peer_shifts(model, members, offset)
    in_group = tail.at(_z(far / comparisons)) + shared + shifts

    sums, counts = totals(members), np.array([len(member.descriptors) for member in members])
    # Averaging photos removes what varies between them, and so leaves more of their source.
    concentration = (counts / np.linalg.norm(sums, axis=1).clip(min=counts / 2)).round(3)
    unknown = max(HIDDEN_SHIFT, model.calibration.site_shift * (1 - offset.strength))
    known = model.cohort.shifts(unit(offset.remove(model.positions(sums))))
    source = np.maximum(unknown * concentration, known)
    in_source = tail.at(_z(far / min(comparisons, _HIDDEN_MEMBERS))) + source

    risks = model.cohort.risks(np.concatenate([member.descriptors for member in members]))
    of_photos = np.add.reduceat(risks, counts.cumsum() - counts) / counts
    return np.maximum(in_group, in_source) + of_photos, shared


def _cutoffs(
    model: Model, cosines: NDArray[np.float64], fills: NDArray[np.intp], shared: float, z: float
) -> NDArray[np.float64]:
    """From cosines to inner products. What all members share counts for each one in a code."""
    cutoffs = np.ones_like(cosines)  # at least 1, to turn away a broken server's zeros
    for fill in np.unique(fills).tolist():
        for response in model.calibration.around(fill):
            found = response.cutoff(cosines, z) + (fill - 1) * response.signal(shared)
            np.maximum(cutoffs, found, out=cutoffs, where=fills == fill)
    return cutoffs


def _empirical_cutoff(model: Model, layout: Layout, far: float) -> float:
    """The cutoff that members' scores against other codes call for.

    A head without `group_offset` may amplify something that cosines hardly show.
    """
    indices = spaced(range(len(layout.codes)), _SAMPLED_CODES)
    visitors = [(n, each) for n, index in enumerate(indices) for each in layout.codes[index][:4]]
    queries = model.queries(np.array([member.descriptors[-1] for _, member in visitors]))
    scores = queries @ encode(model, layout, indices).T.astype(np.float32)
    scores = scores[np.array([n for n, _ in visitors])[:, None] != np.arange(len(indices))]
    return float(scores.mean() + scores.std() * _z(far / len(layout.codes)))


def _z(chance: float) -> float:
    return max(0.0, -NormalDist().inv_cdf(max(chance, math.ulp(0))))
