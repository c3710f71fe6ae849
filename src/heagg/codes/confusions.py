"""Mistakes in an enrolment that the descriptors give away."""

from collections.abc import Collection, Iterator, Sequence
from dataclasses import dataclass
from statistics import NormalDist

import numpy as np

from heagg.codes.members import Member, templates
from heagg.codes.model import Model
from heagg.codes.network import Floats, pair_cosines, unit

MAX_COMPARED = 5000  # changed members compared with everyone, which keeps the cost linear

_ALWAYS_AFFORDABLE_PAIRS = 400_000_000
_BATCH_PAIRS = 2_000_000
_FALSE_ALARMS = 0.01  # expected in one enrolment, among unrelated people
# Multiples of the descriptor's `same_person`.
_SURELY_SAME, _LIKELY_SAME, _SURELY_DIFFERENT = 1.3, 1.1, 0.7


@dataclass(frozen=True)
class Confusion:
    """One member whose photos show two people, or two members who are one person."""

    names: tuple[str, ...]

    def __str__(self) -> str:
        if len(self.names) == 1:
            return f"the photos of {self.names[0]} seem to show more than one person"
        return (
            f"{' and '.join(self.names)} seem to be one person, "
            "who would keep access if only one name were removed"
        )


def find_confusions(
    model: Model, members: Sequence[Member], changed_names: Collection[str]
) -> list[Confusion]:
    """Find two people in a changed member's photos, and one person under two names."""
    names, same_person = set(changed_names), model.descriptor.same_person
    changed = [index for index, member in enumerate(members) if member.name in names]
    found = [
        Confusion((members[index].name,))
        for index in changed
        if _cosine_across_split(members[index].descriptors) < _SURELY_DIFFERENT * same_person
    ]
    if not changed or len(members) < 2:
        return found
    pairs = _same_person_pairs(
        templates(members), changed[: most_compared(len(members))], same_person
    )
    return found + [Confusion((members[a].name, members[b].name)) for a, b in sorted(set(pairs))]


def most_compared(members: int) -> int:
    """How many changed members one enrolment checks for a second name."""
    return max(MAX_COMPARED, _ALWAYS_AFFORDABLE_PAIRS // max(members, 1))


def find_same_faces(
    model: Model, leavers: Sequence[Member], members: Sequence[Member]
) -> list[tuple[Member, Member]]:
    """Pair each leaver with every member who has a photo of them.

    It is readier to find one than `find_confusions` is, since a miss leaves someone in.
    """
    if not (leavers and members):
        return []
    (gone, whose), (faces, owners) = _photos(leavers), _photos(members)
    by_chance = _highest_impostor_cosine(templates(members), len(gone) * len(faces))
    least, step = max(_LIKELY_SAME * model.descriptor.same_person, by_chance), _step(faces)
    pairs = {
        (whose[start + row], owners[column])
        for start in range(0, len(gone), step)
        for row, column in np.argwhere(gone[start : start + step] @ faces.T >= least)
    }
    return [(leavers[leaver], members[member]) for leaver, member in sorted(pairs)]


def _photos(members: Sequence[Member]) -> tuple[Floats, list[int]]:
    """Every photo, and the template of each member who has several, with the owner of each."""
    several = [index for index, member in enumerate(members) if len(member.descriptors) > 1]
    rows = [member.descriptors for member in members]
    owners = [index for index, photos in enumerate(rows) for _ in range(len(photos))]
    if several:
        rows.append(templates([members[index] for index in several]))
    return unit(np.concatenate(rows)), owners + several


def _step(faces: Floats) -> int:
    return max(1, _BATCH_PAIRS // len(faces))


def _cosine_across_split(photos: Floats) -> float:
    """Split the photos in two around the oddest one, and give the mean cosine across the split."""
    if len(photos) < 2:
        return 1.0
    photos = unit(photos)
    to_odd = photos @ photos[(photos @ photos.sum(axis=0)).argmin()]
    with_odd = to_odd > photos @ photos[to_odd.argmin()]
    if with_odd.all() or not with_odd.any():
        return 1.0
    return float(photos[with_odd].mean(axis=0) @ photos[~with_odd].mean(axis=0))


def _same_person_pairs(
    faces: Floats, compared: list[int], same_person: float
) -> Iterator[tuple[int, int]]:
    """Each compared member with their closest other, if strangers would not come so close."""
    pairs = len(compared) * (len(faces) - (len(compared) + 1) / 2)
    least, step = (
        max(_SURELY_SAME * same_person, _highest_impostor_cosine(faces, pairs)),
        _step(faces),
    )
    for start in range(0, len(compared), step):
        rows = compared[start : start + step]
        cosines = faces[rows] @ faces.T
        cosines[range(len(rows)), rows] = -1
        for row, closest, found in zip(rows, cosines.argmax(axis=1), cosines, strict=True):
            if found[closest] >= least:
                yield min(row, int(closest)), max(row, int(closest))


def _highest_impostor_cosine(faces: Floats, pairs: float) -> float:
    """Estimate the highest cosine that so many pairs of strangers would reach by chance.

    From quartiles, which a few repeated people do not move. Nothing is known of a handful.
    """
    if len(faces) < 8:
        return 0.0
    sample = faces[:: -(-len(faces) // 256)]
    cosines = pair_cosines(sample).clip(-0.999, 0.999)
    low, median, high = np.quantile(np.arctanh(cosines), (0.25, 0.5, 0.75))
    normal = NormalDist()
    deviation = (high - low) / (2 * normal.inv_cdf(0.75))
    return min(0.95, float(np.tanh(median - deviation * normal.inv_cdf(_FALSE_ALARMS / pairs))))
