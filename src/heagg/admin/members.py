"""Gathering the people whom a caller gives, and finding them among a roster's members."""

import os
from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence

from heagg.client.home import PathLike
from heagg.codes import Member
from heagg.errors import InputError
from heagg.faces import Source
from heagg.people import ListFormat, Person, clean_name, list_people, name_key
from heagg.people.names import clean_id
from heagg.people.person import merge_people

type People = Mapping[str, Source | Sequence[Source]] | PathLike | Iterable[PathLike | Person]


def gather_people(people: People, format: ListFormat) -> list[Person]:
    """Give each person once, under the first spelling of their name."""
    if isinstance(people, Mapping):
        found = [Person(clean_name(name), _as_list(photos)) for name, photos in people.items()]
    else:
        given = [people] if isinstance(people, str | os.PathLike) else list(people)
        found = [each for each in given if isinstance(each, Person)]
        found += list_people(
            (each for each in given if not isinstance(each, Person)), format=format
        )
    if not found:
        raise InputError("there is nobody to enrol", "give photos, or a folder or list of them")
    return merge_people(found)


def _as_list(photos: Source | Sequence[Source]) -> list[Source]:
    several = isinstance(photos, list | tuple) or getattr(photos, "ndim", 0) in (2, 4)
    return list(photos) if several else [photos]  # type: ignore[arg-type,list-item]


def plain_name(member: Member) -> str:
    """Give a member's name without their ID."""
    return member.name.removesuffix(f" ({member.details.id})") if member.details.id else member.name


class MemberIndex:
    """A roster's members by their whole name, their ID, and their name without the ID.

    Each gives a list: names repeat, and an old roster may hold two spellings with one key.
    """

    def __init__(self, members: Iterable[Member]) -> None:
        self.by_label = defaultdict[str, list[Member]](list)
        self.by_id = defaultdict[str, list[Member]](list)
        self.by_name = defaultdict[str, list[Member]](list)
        for member in members:
            self.by_label[name_key(member.name)].append(member)
            if member.details.id:
                self.by_id[name_key(member.details.id)].append(member)
                self.by_name[name_key(plain_name(member))].append(member)

    def find(self, text: str) -> list[Member]:
        """Give whoever an administrator may mean by a name or an ID."""
        key = name_key(text)
        found = self.by_label.get(key) or self.by_name.get(key)
        return found or self.by_id.get(name_key(clean_id(text)), [])


def refuse_namesakes(text: str, members: Sequence[Member]) -> None:
    if len({name_key(member.details.id) for member in members if member.details.id}) > 1:
        names = " or ".join(sorted({member.name for member in members}))
        raise InputError(f"{text} could be {names}", "give the ID")
