"""Mistakes in an enrolment that the descriptors give away."""

from collections.abc import Collection, Iterator, Sequence
from statistics import NormalDist

import numpy as np

from heagg.codes.members import Member, templates
from heagg.codes.model import Model
from heagg.codes.network import Floats

MAX_COMPARED = 5000  # changed members compared with everyone, which keeps the cost linear

_ALWAYS_AFFORDABLE_PAIRS = 400_000_000
_BATCH_PAIRS = 2_000_000
_FALSE_ALARMS = 0.01  # expected in one enrolment, among unrelated people
# Both are multiples of the descriptor's `same_person`, on the side that raises fewer alarms.
_SURELY_SAME, _SURELY_DIFFERENT = 1.3, 0.7


def find_confusions(
    model: Model, members: Sequence[Member], changed_names: Collection[str]
) -> list[str]:
    """Warn of two people in a changed member's photos, and of one person under two names."""
    names, same_person = set(changed_names), model.descriptor.same_person
    changed = [index for index, member in enumerate(members) if member.name in names]
    messages = [
        f"the photos of {members[index].name} seem to show more than one person"
        for index in changed
        if _least_likeness(members[index].descriptors) < _SURELY_DIFFERENT * same_person
    ]
    if not changed or len(members) < 2:
        return messages
    compared = changed[: max(MAX_COMPARED, _ALWAYS_AFFORDABLE_PAIRS // len(members))]
    messages += [
        f"{members[first].name} and {members[second].name} seem to be one person, "
        "who would keep access if only one name were removed"
        for first, second in sorted(set(_twins(templates(members), compared, same_person)))
    ]
    if len(compared) < len(changed):
        messages.append(
            f"only {len(compared):,} of {len(changed):,} changed members were checked for a "
            f"second name; enrol {MAX_COMPARED:,} at a time to have all of them checked"
        )
    return messages


def _least_likeness(photos: Floats) -> float:
    """Split the photos in two around the oddest one, and give the mean cosine across the split."""
    if len(photos) < 2:
        return 1.0
    to_odd = photos @ photos[(photos @ photos.sum(axis=0)).argmin()]
    with_odd = to_odd > photos @ photos[to_odd.argmin()]
    if with_odd.all() or not with_odd.any():
        return 1.0
    return float(photos[with_odd].mean(axis=0) @ photos[~with_odd].mean(axis=0))


def _twins(faces: Floats, compared: list[int], same_person: float) -> Iterator[tuple[int, int]]:
    """Each compared member with their closest other, if strangers would not come so close."""
    least = max(_SURELY_SAME * same_person, _strangers_reach(faces, len(compared)))
    step = max(1, _BATCH_PAIRS // len(faces))
    for start in range(0, len(compared), step):
        rows = compared[start : start + step]
        cosines = faces[rows] @ faces.T
        cosines[range(len(rows)), rows] = -1
        for row, closest, found in zip(rows, cosines.argmax(axis=1), cosines, strict=True):
            if found[closest] >= least:
                yield min(row, int(closest)), max(row, int(closest))


def _strangers_reach(faces: Floats, compared: int) -> float:
    """Estimate the highest cosine that unrelated members would reach by chance.

    From quartiles, which a few repeated people do not move. Nothing is known of a handful.
    """
    if len(faces) < 8:
        return 0.0
    sample = faces[:: -(-len(faces) // 256)]
    cosines = (sample @ sample.T)[np.triu_indices(len(sample), 1)].clip(-0.999, 0.999)
    low, median, high = np.quantile(np.arctanh(cosines), (0.25, 0.5, 0.75))
    normal, pairs = NormalDist(), compared * (len(faces) - (compared + 1) / 2)
    deviation = (high - low) / (2 * normal.inv_cdf(0.75))
    return min(0.95, float(np.tanh(median - deviation * normal.inv_cdf(_FALSE_ALARMS / pairs))))
