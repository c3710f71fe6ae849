"""Enrolling random groups as the product does, and scoring members and strangers against them."""

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from heagg.codes import Member, Model, Rule, arrange, encode, fit_rule
from heagg.errors import InputError
from heagg.faces import DescriptorSet

# A round draws no more than these, so that time and memory do not grow with the data set.
MAX_VISITORS = 4_000
MAX_GROUPS = 250
_USUAL_SIZES = (10, 100, 1_000)


@dataclass(frozen=True)
class Protocol:
    """With no `group_sizes`, those of 10, 100 and 1,000 are used that the data can fill."""

    members_per_code: int = 4
    photos: int = 1
    far: float = 0.001
    group_sizes: tuple[int, ...] = ()
    rounds: int = 5
    resamples: int = 200
    seed: int = 0

    def __post_init__(self) -> None:
        counts = self.members_per_code, self.photos, self.rounds, self.resamples, *self.group_sizes
        if min(counts) < 1 or self.seed < 0:
            raise InputError(
                "a protocol's counts and sizes are at least 1, and its seed at least 0"
            )


@dataclass(frozen=True, eq=False)
class Visits:
    """One row for each visit of a person to a group."""

    person: NDArray[np.int32]
    is_member: NDArray[np.bool_]
    inner_product: NDArray[np.int32]  # the largest over the group's codes
    margin: NDArray[np.int32]  # the furthest above its code's threshold; from 0 up, accepted

    @classmethod
    def joined(cls, parts: Sequence[Visits]) -> Visits:
        return cls(*map(np.concatenate, zip(*(vars(part).values() for part in parts), strict=True)))


class Trials:
    """The people of a descriptor set, ready to be drawn into groups."""

    def __init__(self, model: Model, people: DescriptorSet, protocol: Protocol) -> None:
        self._model, self._descriptors, self._protocol = model, people.raw, protocol
        _, self._person, self._photos = np.unique(
            people.person, return_inverse=True, return_counts=True
        )
        if (most := self._photos.max(initial=0)) <= protocol.photos:
            raise InputError(
                f"nobody has the {protocol.photos + 1} photos needed to enrol and then visit",
                f"pass --photos {most - 1}, or give each person more photos"
                if most > 1
                else "give each person a subfolder of photos, and test on people not fitted to",
            )
        self.people = len(self._photos)
        self._largest = min(int((self._photos >= protocol.photos).sum()), self.people - 1)
        self.group_sizes = tuple(dict.fromkeys(protocol.group_sizes)) or tuple(
            size for size in _USUAL_SIZES if size <= min(self._largest, self.people // 2)
        )
        if (size := max((protocol.members_per_code, *self.group_sizes))) > self._largest:
            raise InputError(
                f"a group of {size:,} is too large for these people: at most {self._largest:,} "
                "have enough photos to enrol and still leave a stranger",
                "use more people, or a smaller --group-size or --members-per-code",
            )

    def round(self, number: int, sizes: Sequence[int]) -> Iterator[Visits]:
        """Draw everyone's photos afresh, and give the visits to the groups of each size."""
        rng, enrolled = np.random.default_rng([self._protocol.seed, number]), self._protocol.photos
        shuffled = np.lexsort((rng.random(len(self._person)), self._person))
        rows = np.split(shuffled, self._photos.cumsum()[:-1])
        # People with a photo to spare come first, then those who can only fill a group.
        order = np.lexsort((rng.random(self.people), np.sign(enrolled - self._photos)))
        visitors = order[: max(MAX_VISITORS, 2 * max(sizes))]
        probes = self._model.probes(self._descriptors[[rows[person][-1] for person in visitors]])
        queries = probes.query.astype(np.float32)  # exact: the sums stay below 2²⁴
        members = [
            Member(str(person), self._descriptors[rows[person][:enrolled]])
            for person in visitors[self._photos[visitors] >= enrolled]
        ]
        has_spare = self._photos[visitors] > enrolled

        for size in sizes:
            groups = min(math.ceil(has_spare.sum() / size), len(members) // size, MAX_GROUPS)
            enrolments = [self._enrol(members[n * size : (n + 1) * size]) for n in range(groups)]
            codes = np.concatenate([codes for codes, _ in enrolments])
            starts = np.cumsum([0, *(len(codes) for codes, _ in enrolments[:-1])])
            cutoffs = [rule.cutoffs(probes).T.astype(np.int32) for _, rule in enrolments]
            # One product for all groups, which reads the queries once.
            products = (codes.astype(np.float32) @ queries.T).astype(np.int32)
            inside = np.arange(groups)[:, None] == np.arange(len(visitors)) // size
            columns: tuple[NDArray[Any], ...] = (
                np.broadcast_to(visitors.astype(np.int32), inside.shape),
                inside,
                np.maximum.reduceat(products, starts),
                np.maximum.reduceat(products - np.concatenate(cutoffs), starts),
            )
            yield Visits(*(column[has_spare | ~inside] for column in columns))

    def _enrol(self, members: Sequence[Member]) -> tuple[NDArray[np.int8], Rule]:
        layout = arrange(self._model, members, self._protocol.members_per_code)
        codes = encode(self._model, layout, range(len(layout.codes)))
        return codes, fit_rule(self._model, layout, self._protocol.far)
