"""What every attack is given, and what an attack is."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Hashable, Iterable, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, Literal

import numpy as np
from matplotlib.figure import Figure

from heagg.audit.findings import Finding
from heagg.audit.schemes.base import Records, Scheme
from heagg.audit.subjects import People, Subjects, draw_groups
from heagg.codes import Model
from heagg.codes.network import Floats

Section = Literal[
    "Accuracy",
    "Irreversibility",
    "Unlinkability",
    "Renewability",
    "Confidentiality",
    "Integrity",
    "Training",
]
Extra = Literal["train", "federated"]


@dataclass(frozen=True)
class Effort:
    """How many trials each attack makes."""

    codes: int  # stolen codes
    training_codes: int  # codes that the attacker makes to learn from
    pairs: int  # of codes to link, for a scheme with no claim
    visits: int  # pairs of visits that a server watches or probes
    forgeries: int
    steps: int  # of an optimisation
    uses_extras: bool


QUICK = Effort(100, 50, 200, 100, 600, 15, uses_extras=False)
FULL = Effort(400, 1_000, 1_000, 400, 10_000, 60, uses_extras=True)


@dataclass(eq=False)
class Lab:
    """`groups` are the people under attack. `decoys` are drawn alike, from outside each group.

    `training_groups` are the descriptors of groups that an attacker enrols to learn from.
    """

    model: Model
    cohort: Subjects
    effort: Effort
    rng: np.random.Generator
    members: int = 4
    schemes: Sequence[Scheme] = ()
    photos: Path | None = None
    _kept: dict[Hashable, Any] = field(default_factory=dict, init=False)

    def __post_init__(self) -> None:
        self.groups = self.draw(self.cohort.victims, self.effort.codes)
        self.decoys = self.decoys_for(self.groups)
        known = self.draw(self.cohort.training, self.effort.training_codes)
        self.training_groups: Floats = self.cohort.enrolled[known]

    def draw(self, pool: People, groups: int, members: int | None = None) -> People:
        return draw_groups(pool, groups, members or self.members, self.rng)

    def decoys_for(self, groups: People) -> People:
        pools = (_without(self.cohort.victims, group) for group in groups)
        return np.concatenate([self.draw(pool, 1, groups.shape[1]) for pool in pools])

    def stolen(self, scheme: Scheme) -> Records:
        """What the store holds of `groups` under this scheme."""
        return self.once(scheme, lambda: scheme.store(self.cohort.enrolled[self.groups]))

    def once[T](self, key: Hashable, make: Callable[[], T]) -> T:
        """Share some work between attacks."""
        if key not in self._kept:
            self._kept[key] = make()
        kept: T = self._kept[key]
        return kept

    def part_of[T](self, work: Callable[[Lab, Sequence[Scheme]], Sequence[T]], scheme: Scheme) -> T:
        """One scheme's share of `work`, which is done once for all that have the same features."""
        kin = tuple(each for each in self.schemes if _features(each) == _features(scheme))
        return self.once((work, kin), lambda: work(self, kin))[kin.index(scheme)]

    def others(self, people: People) -> People:
        """The test people who are not among these."""
        return _without(self.cohort.strangers, people)


def _without(pool: People, people: People) -> People:
    return pool[np.isin(pool, people, invert=True)]


def _features(scheme: Scheme) -> object:
    return type(scheme).features, scheme.model or scheme


@dataclass(frozen=True)
class Picture:
    figure: Figure
    caption: str


@dataclass(frozen=True)
class Note:
    """What an attack had to leave out. It stands at the top of the report."""

    text: str


class Attack(ABC):
    """`attacker` says what the attacker has, and `method` what is done and measured.

    One that `needs` an extra imports it inside `run`, and is left out of a quick audit.
    """

    name: str
    section: Section
    attacker: str
    method: str = ""
    needs: Extra | None = None

    @abstractmethod
    def run(self, lab: Lab) -> Iterable[Finding | Picture | Note]: ...
