"""Names that are one person, who is one piece of evidence about strangers.

A poor camera or a narrow population makes faces alike too, but by degrees. One person's names are
far more like each other than like anyone else.
"""

import math
from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from heagg.codes.members import Layout, Member, templates, totals
from heagg.codes.model import Model
from heagg.codes.network import unit

MOST_SEARCHED = 2048  # the search is quadratic, and among more members one person weighs little

_LEAST_LINK = 0.3  # the mean cosine between any two parts of a person
_LEAST_GAP = 0.15  # from the mean cosine among a person's names to that with the nearest others
# The least such mean. A pair reaches it by chance more easily, and a crowd by sharing a camera.
_NAMES, _LEAST_MEAN = (2, 3, 4, 8, 64), (0.5, 0.48, 0.46, 0.42, 0.6)
_MOST_DROP, _STANDS_OUT = 0.2, 0.12
_BEYOND_DOUBT = 0.55
_COPY = 0.35  # the lesser singular value of two faces at a cosine of 0.88


class Aliases(NamedTuple):
    """For each member, the index of their person's first name.

    A `doubtful` member's other names may instead be different people from one very poor camera.
    """

    first: NDArray[np.intp]
    doubtful: NDArray[np.bool_]


class _Cluster(NamedTuple):
    names: list[int]
    mean: float  # cosine between its names
    link: float  # the mean cosine between its two parts
    core: float  # the higher of their means

    def joined(self, other: _Cluster, link: float) -> _Cluster:
        names = self.names + other.names
        total = sum(part.mean * math.comb(len(part.names), 2) for part in (self, other))
        total += link * len(self.names) * len(other.names)
        return _Cluster(names, total / math.comb(len(names), 2), link, max(self.mean, other.mean))

    def is_person(self, nearest: float) -> bool:
        if self.mean < nearest + _LEAST_GAP:
            return False
        # A poor photo stands out from the nearest others, and a look-alike is just one of them.
        if self.link < min(self.core - _MOST_DROP, nearest + _STANDS_OUT):
            return False
        return bool(self.mean >= np.interp(len(self.names), _NAMES, _LEAST_MEAN))


def find_aliases(model: Model, members: Sequence[Member]) -> Aliases:
    """A group whose members are all alike is never one person, as a camera may be the cause."""
    first, means = np.arange(len(members)), np.zeros(len(members))
    for cluster in _people(model, members):
        first[cluster.names], means[cluster.names] = min(cluster.names), cluster.mean
    repeated = np.bincount(first)[first] > 2
    doubtful = repeated & (means < _BEYOND_DOUBT)
    # Where most such clusters are plainly one person, it is the list that repeats people.
    doubtful &= 2 * len(set(first[doubtful])) >= len(set(first[repeated]))
    return Aliases(first, doubtful)


def one_name_each(model: Model, members: Sequence[Member]) -> list[Member]:
    return [members[index] for index in np.unique(find_aliases(model, members).first)]


def distinct_fills(model: Model, layout: Layout, first: NDArray[np.intp]) -> list[int]:
    """Each code's fill, with copies of a photo as one. Scores vary more in an emptier code."""
    fills = []
    for code, start in zip(layout.codes, layout.starts, strict=True):
        fill = len(set(first[start : start + len(code)].tolist()))
        if fill < len(code):
            rank = np.linalg.matrix_rank(model.positions(templates(code)), tol=_COPY)
            fill = max(fill, int(rank))
        fills.append(fill)
    return fills


def _people(model: Model, members: Sequence[Member]) -> Iterator[_Cluster]:
    """By average linkage. A cluster comes after its parts."""
    if not 2 < len(members) <= MOST_SEARCHED:
        return
    # At these lengths a product is the mean cosine between two members' photos, however many.
    sums, photos = totals(members), np.array([len(each.descriptors) for each in members], "f4")
    faces = model.positions(unit(sums)) * np.linalg.norm(sums / photos[:, None], axis=1)[:, None]
    cosines = (faces @ faces.T)[~np.tri(len(faces), dtype=bool)]
    if cosines.max() < min(_LEAST_MEAN):
        return

    from scipy.cluster.hierarchy import linkage

    clusters: dict[float, _Cluster] = {}
    merges = linkage((1 - cosines).clip(0), "average").tolist()
    for number, (left, right, distance, _) in enumerate(merges, len(members)):
        parts, link = [clusters.pop(part, None) for part in (left, right)], 1 - distance
        yield from (part for part in parts if part and part.is_person(nearest=link))
        if link >= _LEAST_LINK:  # links only weaken, so a looser cluster is part of no person
            one, other = parts[0] or _alone(left), parts[1] or _alone(right)
            clusters[number] = one.joined(other, link)


def _alone(name: float) -> _Cluster:
    return _Cluster([int(name)], 0, 0, 0)
