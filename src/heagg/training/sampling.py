"""Batches of groups, drawn as in the paper: one face of a person is enrolled, another asks."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor

from heagg.codes.population import Population
from heagg.errors import InputError
from heagg.faces import DescriptorSet

# A source draws everything from the generator that it is given and keeps no state. That alone
# makes a run repeatable, resumable, and different in each process.
Source = Callable[[np.random.Generator], Sequence[Tensor]]


class Groups(NamedTuple):
    """One batch. A face is a descriptor, or a crop when a backbone is trained too."""

    members: Tensor  # [groups, n, *face]
    queries: Tensor  # [queries, *face]
    is_member: Tensor  # [groups, queries]


def into_groups(enrolled: NDArray[Any], asking: NDArray[Any], members_per_code: int) -> Groups:
    """Group consecutive people, given two faces of each in the same order."""
    groups = len(enrolled) // members_per_code
    members = torch.as_tensor(enrolled[: groups * members_per_code])
    group_of_query = torch.arange(len(asking)) // members_per_code
    return Groups(
        members.reshape(groups, members_per_code, *members.shape[1:]),
        torch.as_tensor(asking),
        torch.arange(groups)[:, None] == group_of_query,
    )


class PairSampler:
    """Draws different people, and two different faces of each, as indices into `person`."""

    def __init__(self, person: NDArray[Any]) -> None:
        self._order = np.argsort(person, kind="stable")
        _, first, count = np.unique(person[self._order], return_index=True, return_counts=True)
        self._first, self._count = first[count > 1], count[count > 1]

    def __len__(self) -> int:
        return len(self._first)

    def draw(self, people: int, rng: np.random.Generator) -> NDArray[np.intp]:
        """Give `[2, people]`: the faces to enrol, then the faces that ask."""
        chosen = rng.choice(len(self), people, replace=False)
        count = self._count[chosen]
        enrolled = rng.integers(count)
        asking = (enrolled + rng.integers(1, count)) % count
        pairs: NDArray[np.intp] = self._order[self._first[chosen] + np.stack([enrolled, asking])]
        return pairs


class GroupSampler:
    """A source of groups from labelled faces; `load` turns indices into faces."""

    def __init__(
        self,
        load: Callable[[NDArray[np.intp]], NDArray[Any]],
        person: NDArray[Any],
        people_per_batch: int,
        members_per_code: int,
    ) -> None:
        self._load, self._pairs, self._members = load, PairSampler(person), members_per_code
        groups = min(people_per_batch, len(self._pairs)) // members_per_code
        if groups < 2:
            raise InputError(
                f"a batch needs two groups of {members_per_code}, but holds {people_per_batch} "
                f"people, drawn from {len(self._pairs)} with two photos or more",
                "add people or raise --batch, or lower --members-per-code",
            )
        self._people = groups * members_per_code

    @classmethod
    def of(cls, people: DescriptorSet, batch: int, members_per_code: int) -> GroupSampler:
        return cls(people.descriptors.__getitem__, people.person, batch, members_per_code)

    def __call__(self, rng: np.random.Generator) -> Groups:
        enrolled, asking = self._pairs.draw(self._people, rng)
        return into_groups(self._load(enrolled), self._load(asking), self._members)


@dataclass(frozen=True)
class GeneratedGroups:
    """A source of batches in which nobody is real, and nobody comes twice."""

    population: Population
    people: int
    members_per_code: int

    def __call__(self, rng: np.random.Generator) -> Groups:
        faces = self.population.generate(self.people, 2, rng)
        return into_groups(faces[:, 0], faces[:, 1], self.members_per_code)


@dataclass(frozen=True)
class Mixture:
    """Takes a `share` of its batches from the first source, and the rest from the second."""

    first: Source
    second: Source
    share: float

    def __call__(self, rng: np.random.Generator) -> Sequence[Tensor]:
        return (self.first if rng.random() < self.share else self.second)(rng)


def held_for_judging(person: NDArray[Any], seed: int, least: int = 0) -> NDArray[np.bool_]:
    """The rows of those who judge and calibrate a head: three people in ten, from 8 to 2,000."""
    share = min(0.3, 2000 / max(1, len(np.unique(person))))
    return hold_out(person, share, max(8, least), seed)


def hold_out(person: NDArray[Any], share: float, least: int, seed: int) -> NDArray[np.bool_]:
    """Mark the rows of a `share` of the people, leaving `least` with two photos on each side."""
    _, number, count = np.unique(person, return_inverse=True, return_counts=True)
    rng = np.random.default_rng(seed)
    paired, single = (rng.permutation(np.flatnonzero(kind)) for kind in (count > 1, count == 1))
    if len(paired) < 2 * least:
        raise InputError(
            f"training needs {2 * least} people with two usable photos or more, "
            f"and there are {len(paired)}",
            "give each person a subfolder of photos",
        )
    held = paired[: max(least, int(share * len(paired)))], single[: int(share * len(single))]
    return np.isin(number, np.concatenate(held))
