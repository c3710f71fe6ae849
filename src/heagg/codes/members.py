"""Members, who shares each code, and the one descriptor that stands for a member."""

from collections.abc import Sequence
from dataclasses import dataclass, field

import numpy as np
from msgspec.structs import replace
from numpy.typing import NDArray

from heagg.codes.network import Floats, unit
from heagg.codes.offset import Offset
from heagg.errors import InputError
from heagg.people.details import Details


@dataclass(frozen=True, eq=False, slots=True)
class Member:
    """A name, and one descriptor for each of the member's photos. A length of 1 is unknown."""

    name: str
    descriptors: Floats = field(repr=False)
    details: Details = field(default=Details(), repr=False)

    def with_details(self, **changes: object) -> Member:
        return Member(self.name, self.descriptors, replace(self.details, **changes))


@dataclass(frozen=True)
class Layout:
    """The members of each code, and the offset that is taken out of every code."""

    codes: tuple[tuple[Member, ...], ...]
    offset: Offset = field(default_factory=Offset, repr=False)

    @property
    def members(self) -> list[Member]:
        return [member for code in self.codes for member in code]

    @property
    def starts(self) -> NDArray[np.intp]:
        """Where each code begins, if all their members are put in one row."""
        return np.cumsum([0, *map(len, self.codes)])[:-1]


def templates(members: Sequence[Member]) -> Floats:
    """The mean of each member's descriptors, at unit length."""
    return unit(totals(members))


def totals(members: Sequence[Member]) -> Floats:
    """The sum of each member's unit descriptors."""
    counts = np.array([len(member.descriptors) for member in members])
    if not counts.all():
        raise InputError(f"{members[int(counts.argmin())].name} has no photo")
    photos = unit(np.concatenate([member.descriptors for member in members], dtype=np.float32))
    if len(photos) > len(members):
        photos = np.add.reduceat(photos, counts.cumsum() - counts)
    return photos


def spaced[Item](items: Sequence[Item], most: int) -> Sequence[Item]:
    """An evenly spaced sample of at most `most`."""
    return items[:: -(-len(items) // most) or 1]
