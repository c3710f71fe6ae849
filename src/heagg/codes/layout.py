"""Deciding who shares each code."""

import math
from collections import defaultdict
from collections.abc import Hashable, Iterable, Sequence
from itertools import chain

from heagg.codes.calibration.record import MAX_MEMBERS_PER_CODE
from heagg.codes.members import Layout, Member
from heagg.codes.model import Model
from heagg.codes.offset_fitting import fit_offset
from heagg.errors import InputError

_SPARSEST = 2  # a group with this many times the codes that it needs is packed afresh


def arrange(
    model: Model, members: Sequence[Member], members_per_code: int, previous: Layout | None = None
) -> Layout:
    """Place the complete new membership, changing as few of `previous`'s codes as possible."""
    check_members_per_code(members_per_code)
    if len({member.name for member in members}) < len(members):
        raise InputError("two members have the same name")
    if previous is None or any(len(code) > members_per_code for code in previous.codes):
        return Layout(_spread(members, members_per_code), fit_offset(model, members))
    offset = fit_offset(model, members, previous.offset)
    return Layout(_amend(previous.codes, members, members_per_code), offset)


def check_members_per_code(number: int) -> None:
    if number not in range(1, MAX_MEMBERS_PER_CODE + 1):
        raise InputError(f"a code holds 1 to {MAX_MEMBERS_PER_CODE} members, not {number!r}")


def _class_of(member: Member) -> Hashable:
    """Members share a code only within a class. A terminal closes a code outside its schedule."""
    return member.details.schedule


def _classes(members: Iterable[Member]) -> dict[Hashable, list[Member]]:
    classes = defaultdict(list)
    for member in members:
        classes[_class_of(member)].append(member)
    return classes


def _spread(members: Iterable[Member], capacity: int) -> tuple[tuple[Member, ...], ...]:
    """Pack members into codes.

    As few codes as will do, filled evenly. Neighbours in a list are often alike, and a code of
    look-alikes lets more strangers in, so they are dealt out like cards.
    """
    counts = [(alike, math.ceil(len(alike) / capacity)) for alike in _classes(members).values()]
    return tuple(tuple(alike[first::codes]) for alike, codes in counts for first in range(codes))


def _amend(
    previous: Sequence[tuple[Member, ...]], members: Sequence[Member], capacity: int
) -> tuple[tuple[Member, ...], ...]:
    unplaced = {(member.name, _class_of(member)): member for member in members}
    seats = (((member.name, _class_of(member)) for member in code) for code in previous)
    codes = [[unplaced.pop(seat) for seat in code if seat in unplaced] for code in seats]
    waiting = _classes(unplaced.values())
    for code, before in zip(codes, previous, strict=True):
        alike = waiting.get(_class_of(before[0]))
        while alike and len(code) < capacity:
            code.append(alike.pop())
    codes.extend(map(list, _spread(chain(*waiting.values()), capacity)))
    for index in reversed(range(len(codes))):
        if not codes[index]:  # the last code fills the gap, so that no other code moves
            codes[index] = codes[-1]
            codes.pop()
    packed = _spread(members, capacity)
    return packed if len(codes) > _SPARSEST * len(packed) + 1 else tuple(map(tuple, codes))
