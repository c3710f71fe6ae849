"""Comparing a list of people with a roster, member by member."""

from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from datetime import date
from typing import Any

import numpy as np
from msgspec.structs import replace

from heagg.admin.enrolment.photos import UNHASHED, DescribedPhotos, distinct, hash_photo
from heagg.admin.members import MemberIndex, plain_name, refuse_namesakes
from heagg.codes import Member
from heagg.errors import InputError
from heagg.people import Person, name_key
from heagg.people.details import Details, Schedule


@dataclass(frozen=True)
class Change:
    """One member before and after. `fallback` is what is left if their new photos are refused."""

    before: Member | None
    after: Member | None
    fallback: Member | None = None
    errors: Sequence[InputError] = ()

    @property
    def has_new_face(self) -> bool:
        before, after = self.before, self.after
        return after is not None and (not before or after.descriptors is not before.descriptors)

    @property
    def adds(self) -> bool:
        return bool(self.after and not self.before)

    @property
    def removes(self) -> bool:
        return bool(self.before and not self.after)

    @property
    def updates(self) -> bool:
        """Whether a member has changed in a way that an administrator would notice."""
        if not (self.before and self.after):
            return False
        before, after = (
            (member.name, replace(member.details, photo_hashes=frozenset(), is_lookalike=False))
            for member in (self.before, self.after)
        )
        return self.has_new_face or before != after

    def with_old_badge(self) -> Change:
        if self.before and self.after and self.after.details.badge != self.before.details.badge:
            return Change(self.before, self.after.with_details(badge=self.before.details.badge))
        return self

    def refused(self) -> Change:
        return Change(self.before, self.fallback, self.fallback, self.errors)


@dataclass
class ListDiff:
    """How a list differs from a roster.

    `present` pairs each person who may come in with their member, if they have one. The member of
    an unclear row is in none of these lists, and so stays as they are.
    """

    present: list[tuple[Person, Member | None]] = field(default_factory=list)
    leavers: list[Member] = field(default_factory=list)  # whom the list marks as gone
    absent: list[Member] = field(default_factory=list)
    left_out: dict[str, str] = field(default_factory=dict)  # a listed person, and why


def compare(members: Sequence[Member], people: Sequence[Person], today: date) -> ListDiff:
    """Find each person's member: by ID, or else by a name that can mean nobody else."""
    index, result = MemberIndex(members), ListDiff()
    namesakes = Counter(name_key(person.name) for person in people)
    unclaimed = dict.fromkeys(members)

    def candidates(person: Person, by_name: bool) -> list[Member]:
        found = index.by_id.get(name_key(person.id)) if person.id else None
        found = found or index.by_label.get(name_key(person.label))
        if by_name and not found:  # one side has an ID, and the other has none
            found = (index.by_label if person.id else index.by_name).get(name_key(person.name))
        found = [member for member in found or () if member in unclaimed]
        refuse_namesakes(person.label, found)
        return found

    gone = []
    for person in people:
        until = person.fields.get("until")
        reason = person.gone or (until and until < today and f"their last day was {until}")
        if reason and not person.unclear:
            result.left_out[person.label] = reason
            gone.append(person)
            continue
        known = next(iter(candidates(person, namesakes[name_key(person.name)] == 1)), None)
        if known:
            del unclaimed[known]
        if not person.unclear:
            result.present.append((person, known))
    for person in gone:
        for member in candidates(person, by_name=True):
            del unclaimed[member]
            result.leavers.append(member)
    result.absent = list(unclaimed)
    return result


def ruled_out(members: Sequence[Member], people: Sequence[Person]) -> list[Member]:
    """Give the members who have neither the name nor a photo of any of these people."""
    names = {name_key(person.name) for person in people}
    hashes = {hash_photo(photo) for person in people for photo in person.photos}
    return [
        member
        for member in members
        if name_key(plain_name(member)) not in names and not member.details.photo_hashes & hashes
    ]


def has_same_files(member: Member, hashes: Iterable[bytes | None], exactly: bool) -> bool:
    """Whether the member's descriptors came from these files: from them alone, if `exactly`."""
    listed, known = set(hashes), member.details.photo_hashes
    return bool(listed) and listed == known if exactly else listed <= known


def change_for(
    person: Person,
    known: Member | None,
    album: DescribedPhotos | None,
    hashes: Sequence[bytes | None],
    replaces: bool,
    today: date,
    now: int,
) -> Change:
    """Give what a listed person changes. There is no `album` if their files are the known ones."""
    fields = person.fields | {"id": person.id or (known and known.details.id)}
    kept = None
    if known:
        kept = amended(known, fields, today, person.label if person.id else known.name)
    if not album:
        return Change(known, kept, kept)
    # A photo that the list has withdrawn may show a stranger, so it goes even with no successor.
    # If a file cannot be read, though, it may well be the same photo.
    is_whole = replaces and None not in hashes and not person.errors
    withdrawn = known and is_whole and known.details.photo_hashes - {UNHASHED, *hashes}
    fallback = None if withdrawn else kept
    if album.descriptors is None:
        return Change(known, fallback, fallback, album.errors)
    if not kept:
        details = Details(since=now, photo_hashes=album.hashes)
        newcomer = amended(Member(person.label, album.descriptors, details), fields, today)
        return Change(None, newcomer, None, album.errors)
    union = distinct(np.concatenate((kept.descriptors, album.descriptors)))
    photos, files = album.descriptors, album.hashes
    if not replaces:
        photos, files = union, files | (kept.details.photo_hashes or {UNHASHED})
    if len(photos) == len(union) == len(kept.descriptors):
        photos = kept.descriptors
    if photos is not kept.descriptors or files != (kept.details.photo_hashes or {UNHASHED}):
        kept = Member(kept.name, photos, replace(kept.details, photo_hashes=files))
    return Change(known, kept, fallback, album.errors)


def amended(member: Member, fields: Mapping[str, Any], today: date, name: str = "") -> Member:
    """Give the member with these fields of their details and schedule: itself, if none differs."""
    timing = {key: value for key, value in fields.items() if key in Schedule.__struct_fields__}
    others = {key: value for key, value in fields.items() if key not in timing}
    schedule = replace(member.details.schedule, **timing)
    if schedule.start and schedule.start <= today:  # it would only keep them from sharing a code
        schedule = replace(schedule, start=None)
    details = replace(member.details, schedule=schedule, **others)
    if details == member.details and name in ("", member.name):
        return member
    return Member(name or member.name, member.descriptors, details)


def applied(members: Sequence[Member], changes: Iterable[Change]) -> list[Member]:
    changes = list(changes)
    successors = {change.before: change.after for change in changes}
    staying = [successors.get(member, member) for member in members]
    return [*filter(None, staying), *(c.after for c in changes if c.after and c.adds)]
