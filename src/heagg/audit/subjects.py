"""The people of an audit: those an attacker trains on, and those it attacks."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
from numpy.typing import NDArray

from heagg.codes import generate_people
from heagg.codes.network import Floats
from heagg.errors import InputError
from heagg.evaluation import with_test_part
from heagg.faces import DescriptorSet

People = NDArray[np.intp]

_GENERATED_PEOPLE = 5_749  # as many as LFW has


@dataclass(frozen=True, eq=False)
class Subjects:
    """Two photos of each person. A person is a row number.

    `victims` are test people whose two photos differ, `strangers` all test people, and
    `training` the rest.
    """

    enrolled: Floats
    other: Floats
    rows: People  # where each enrolled photo is in the set that this was made from
    training: People
    victims: People
    strangers: People

    @cached_property
    def population(self) -> Floats:
        """What an attacker knows of faces: a photo of each training person."""
        return self.enrolled[self.training]

    @classmethod
    def generated(cls, rng: np.random.Generator, count: int = _GENERATED_PEOPLE) -> Subjects:
        photos, everyone = generate_people(count, 2, rng), np.arange(count)
        training, test = np.split(everyone, [count // 2])
        return cls(photos[:, 0], photos[:, 1], everyone, training, test, test)

    @classmethod
    def of(cls, people: DescriptorSet, members: int, rng: np.random.Generator) -> Subjects:
        """A set with no test part is split by name."""
        held_out = (people if people.test is not None else with_test_part(people)).test
        assert held_out is not None
        order = np.lexsort((rng.random(len(people)), people.person))
        _, first, photos = np.unique(people.person[order], return_index=True, return_counts=True)
        rows, other = order[first], order[first + photos - 1]
        test = held_out[rows]
        parts = [np.flatnonzero(part) for part in (~test, test & (photos > 1), test)]
        if min(map(len, parts)) < (needed := 2 * members + 1):
            raise InputError(
                f"an audit needs {needed} people to train on and {needed} others with two photos; "
                f"there are {len(parts[0])} and {len(parts[1])}",
                "add people, each with a subfolder of photos",
            )
        return cls(people.descriptors[rows], people.descriptors[other], rows, *parts)


def draw_groups(pool: People, groups: int, members: int, rng: np.random.Generator) -> People:
    """Independent groups, each of different people."""
    return np.array([rng.choice(pool, members, replace=False) for _ in range(groups)])
