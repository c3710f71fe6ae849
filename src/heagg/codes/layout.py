"""Deciding who shares each code."""

import math
from collections.abc import Sequence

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


def _spread(members: Sequence[Member], capacity: int) -> tuple[tuple[Member, ...], ...]:
    """Pack members into codes.

    As few codes as will do, filled evenly. Neighbours in a list are often alike, and a code of
    look-alikes lets more strangers in, so they are dealt out like cards.
    """
    codes = math.ceil(len(members) / capacity)
    return tuple(tuple(members[first::codes]) for first in range(codes))


def _amend(
    previous: Sequence[tuple[Member, ...]], members: Sequence[Member], capacity: int
) -> tuple[tuple[Member, ...], ...]:
    waiting = {member.name: member for member in members}
    codes = [[waiting.pop(m.name) for m in code if m.name in waiting] for code in previous]
    for code in codes:
        while waiting and len(code) < capacity:
            code.append(waiting.popitem()[1])
    codes.extend(map(list, _spread(list(waiting.values()), capacity)))
    for index in reversed(range(len(codes))):
        if not codes[index]:  # the last code fills the gap, so that no other code moves
            codes[index] = codes[-1]
            codes.pop()
    if len(codes) > _SPARSEST * math.ceil(len(members) / capacity) + 1:
        return _spread(members, capacity)
    return tuple(map(tuple, codes))
