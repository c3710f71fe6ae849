"""What a roster holds on a member, beside their name and descriptors."""

from datetime import date

import msgspec

type Hours = tuple[tuple[int, int], ...]  # spans, in minutes from the start of Monday


class Schedule(msgspec.Struct, frozen=True, omit_defaults=True, forbid_unknown_fields=True):
    """When a member is let in. Both dates are included, and None sets no limit.

    A terminal closes whole codes, so only members with equal schedules may share one.
    """

    start: date | None = None
    until: date | None = None
    hours: Hours | None = None


class Details(msgspec.Struct, frozen=True, omit_defaults=True, forbid_unknown_fields=True):
    """A member's other data. Every field needs a default, which older rosters get."""

    id: str | None = None
    since: int | None = None  # when they joined the group, in Unix time
    schedule: Schedule = Schedule()
    photo_hashes: frozenset[bytes] = frozenset()  # so that an unchanged file is not described again
    badge: str | None = None  # every member has one if the group takes badges, and otherwise none
    is_lookalike: bool = False  # the administrator vouched for a face that another member shares
