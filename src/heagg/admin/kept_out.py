"""Keeping out people whom a list would bring back after an erasure, or without their limits.

A group keeps only keyed hashes of their ID, their name and their photos' files.
"""

import hmac
from collections.abc import Iterable, Mapping
from dataclasses import replace

import msgspec

from heagg.admin.group import Group
from heagg.admin.members import plain_name
from heagg.codes import Member
from heagg.people import Person, name_key
from heagg.people.names import loose_key
from heagg.protocol.keys import AdminKey, derive

type Marks = frozenset[bytes]  # of one person

EVERYWHERE = "everywhere"  # a note on an entry: other groups heed it too
LIMITS = ("until", "hours")  # notes too: only a row that has these may bring the person back

_MARK_BYTES = 16


class KeptOut:
    """A group's own entries and, of those that other groups have, the ones for `EVERYWHERE`."""

    def __init__(self, key: AdminKey, group: Group, others: Iterable[Marks] = ()) -> None:
        self._key, self._group = derive(key.secret, "kept out"), group
        self._by_mark: dict[bytes, set[Marks]] = {}
        everywhere = self._note(EVERYWHERE)
        for marks in group.settings.kept_out | {each for each in others if everywhere in each}:
            for mark in marks:
                self._by_mark.setdefault(mark, set()).add(marks)

    def matching(self, person: Person, hashes: Iterable[bytes | None] = ()) -> set[Marks]:
        """Give the entries that keep `person` out. A namesake with another ID has none."""
        names = ["name"] if person.id else ["name", "name beside an ID"]
        marks = self._marks(person.name, names, person.id, hashes)
        return {entry for mark in marks for entry in self._by_mark.get(mark, ())}

    def matching_member(self, member: Member) -> set[Marks]:
        person = Person(plain_name(member), fields={"id": member.details.id})
        return self.matching(person, member.details.photo_hashes)

    def limits(self, entry: Marks) -> set[str]:
        return {limit for limit in LIMITS if self._note(limit) in entry}

    def adding(self, members: Mapping[Member, Iterable[str]]) -> Group:
        """Give the group with an entry for each of these members, which has their notes."""
        entries = {
            self._marks(
                plain_name(member),
                ["name beside an ID" if member.details.id else "name"],
                member.details.id,
                member.details.photo_hashes,
            ).union(map(self._note, notes))
            for member, notes in members.items()
        }
        return with_kept_out(self._group, self._group.settings.kept_out | entries)

    def _marks(
        self, name: str, kinds: list[str], id: str | None, hashes: Iterable[bytes | None]
    ) -> Marks:
        facts = [f"{kind}\0{loose_key(name)}" for kind in kinds]
        facts += [f"ID\0{name_key(id)}"] if id else []
        facts += [f"photo\0{hash.hex()}" for hash in hashes if hash]
        return frozenset(map(self._mark, facts))

    def _note(self, note: str) -> bytes:
        return self._mark(f"note\0{note}")

    def _mark(self, fact: str) -> bytes:
        return hmac.digest(self._key, fact.encode(), "sha256")[:_MARK_BYTES]


def with_kept_out(group: Group, entries: frozenset[Marks]) -> Group:
    return replace(group, settings=msgspec.structs.replace(group.settings, kept_out=entries))
