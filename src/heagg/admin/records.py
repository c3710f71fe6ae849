"""What a group holds on each member, and changing when they may come in."""

import time
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from datetime import UTC, date, datetime
from typing import Any

from heagg.admin.drafts import rearranged
from heagg.admin.enrolment.changes import amended
from heagg.admin.group import Group
from heagg.admin.kept_out import KeptOut
from heagg.admin.members import MemberIndex
from heagg.admin.removal import find_members, refuse_unknown
from heagg.admin.repository import Repository
from heagg.codes import Member
from heagg.people import Person, alphabetical
from heagg.people.hours import format_hours
from heagg.people.names import clean_id
from heagg.people.schedules import local_time


@dataclass(frozen=True)
class MemberRecord:
    """`photos` counts descriptors, since no photo is kept. An old roster has no `since`."""

    group: str
    name: str
    id: str | None
    photos: int
    since: datetime | None
    start: date | None
    until: date | None
    hours: str | None
    time_zone: str | None
    is_lookalike: bool
    has_badge: bool


@dataclass(frozen=True)
class Holdings:
    """All that is held under one name or ID: memberships, and the groups that keep them out."""

    memberships: list[MemberRecord]
    kept_out_of: list[str]


def record_of(name: str, group: Group, member: Member) -> MemberRecord:
    details, schedule = member.details, member.details.schedule
    return MemberRecord(
        group=name,
        name=member.name,
        id=details.id,
        photos=len(member.descriptors),
        since=datetime.fromtimestamp(details.since, UTC) if details.since else None,
        start=schedule.start,
        until=schedule.until,
        hours=format_hours(schedule.hours) if schedule.hours else None,
        time_zone=group.settings.time_zone or None,
        is_lookalike=details.is_lookalike,
        has_badge=bool(details.badge),
    )


def roster(repository: Repository, name: str) -> list[MemberRecord]:
    group = repository.read_with_retries(name)
    ordered = sorted(group.members, key=lambda member: alphabetical(member.name))
    return [record_of(name, group, member) for member in ordered]


def holdings(repository: Repository, text: str) -> Holdings:
    groups = {name: repository.read_with_retries(name) for name in repository.versions()}
    find_members(groups, [text])  # one person's answer must not tell of their namesake
    guises = Person(text), Person(text, fields={"id": clean_id(text)})
    return Holdings(
        [
            record_of(name, group, member)
            for name, group in groups.items()
            for member in MemberIndex(group.members).find(text)
        ],
        [
            name
            for name, group in groups.items()
            if any(map(KeptOut(repository.key, group).matching, guises))
        ],
    )


def reschedule(
    repository: Repository, name: str, names: Sequence[str], fields: Mapping[str, Any]
) -> list[MemberRecord]:
    def attempt() -> list[MemberRecord]:
        group = repository.read(name)
        found = find_members({name: group}, names)
        refuse_unknown(name, group, found, "nothing was changed")
        today = local_time(group.settings.time_zone, time.time()).date()
        changed = {m: amended(m, fields, today) for members in found.values() for m in members}
        draft = rearranged(group, [changed.get(member, member) for member in group.members], group)
        repository.write(name, draft, group.version, group)
        return [record_of(name, draft, member) for member in changed.values()]

    return repository.retry_on_conflict(attempt)
