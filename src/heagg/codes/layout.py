"""Deciding who shares each code."""

import math
from collections import defaultdict
from collections.abc import Callable, Hashable, Iterable, Sequence
from functools import partial
from itertools import chain

import numpy as np

from heagg.codes.calibration.record import MAX_MEMBERS_PER_CODE
from heagg.codes.calibration.thresholds import member_thresholds
from heagg.codes.members import Layout, Member
from heagg.codes.model import Model
from heagg.codes.offset import Offset
from heagg.codes.offset_fitting import fit_offset
from heagg.errors import InputError

type _Codes = tuple[tuple[Member, ...], ...]

_USUAL_RATE = 0.001  # for ranking members by their thresholds
_FAR_ABOVE = 0.12  # in cosine, over the median threshold
_SPARSEST = 2  # a group with this many times the codes that it needs is packed afresh


def arrange(
    model: Model, members: Sequence[Member], members_per_code: int, previous: Layout | None = None
) -> Layout:
    """Place the complete new membership, changing as few of `previous`'s codes as possible."""
    check_members_per_code(members_per_code)
    if len({member.name for member in members}) < len(members):
        raise InputError("two members have the same name")
    if previous and any(len(code) > members_per_code for code in previous.codes):
        previous = None
    offset = fit_offset(model, members, previous.offset if previous else None)
    spread = partial(_spread, model, offset, members_per_code)
    codes = (
        _amend(previous.codes, members, members_per_code, spread) if previous else spread(members)
    )
    return Layout(codes, offset)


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


def _spread(model: Model, offset: Offset, capacity: int, members: Iterable[Member]) -> _Codes:
    """Pack members into codes.

    As few codes as will do, filled evenly. A code takes the threshold of its riskiest member, so
    members are sorted by theirs, and those far above the rest get codes of their own. Neighbours
    in a list are often alike, which lets more strangers in, so ties are dealt out like cards.
    """
    codes: list[tuple[Member, ...]] = []
    for alike in _classes(members).values():
        thresholds, _ = member_thresholds(model, alike, _USUAL_RATE, len(alike), offset)
        dealt = np.arange(len(alike)) % math.ceil(len(alike) / capacity)
        order = np.lexsort((dealt, -thresholds))
        risky = np.count_nonzero(thresholds > np.median(thresholds) + _FAR_ABOVE)
        for part in filter(len, np.split(order, [risky if len(alike) > capacity else 0])):
            hands = np.array_split(part, math.ceil(len(part) / capacity))
            codes += [tuple(alike[index] for index in hand) for hand in hands]
    return tuple(codes)


def _amend(
    previous: _Codes,
    members: Sequence[Member],
    capacity: int,
    spread: Callable[[Iterable[Member]], _Codes],
) -> _Codes:
    unplaced = {(member.name, _class_of(member)): member for member in members}
    seats = (((member.name, _class_of(member)) for member in code) for code in previous)
    codes = [[unplaced.pop(seat) for seat in code if seat in unplaced] for code in seats]
    waiting = _classes(unplaced.values())
    for code, before in zip(codes, previous, strict=True):
        alike = waiting.get(_class_of(before[0]))
        while alike and len(code) < capacity:
            code.append(alike.pop())
    codes.extend(map(list, spread(chain(*waiting.values()))))
    for index in reversed(range(len(codes))):
        if not codes[index]:  # the last code fills the gap, so that no other code moves
            codes[index] = codes[-1]
            codes.pop()
    needed = sum(math.ceil(len(alike) / capacity) for alike in _classes(members).values())
    if len(codes) > _SPARSEST * needed + 1:
        return spread(members)
    return tuple(map(tuple, codes))
