"""Someone as a list, a folder or a caller gives them, before any photo is opened."""

from collections.abc import Iterable
from dataclasses import dataclass, field
from datetime import date
from typing import Any

from heagg.errors import InputError
from heagg.people.names import name_key


@dataclass(slots=True)
class Person:
    """`fields` holds those of a member's details and schedule that were given, even as None.

    `gone` says why their row shuts them out, and `errors` names photos that could not be listed.
    `unclear` names a value in their row that might or might not let them in. A row
    `is_unidentified` if it has no usable ID or name by which to find its member.
    """

    name: str
    photos: list[Any] = field(default_factory=list)
    fields: dict[str, Any] = field(default_factory=dict)
    gone: str | None = None
    errors: list[InputError] = field(default_factory=list)
    unclear: InputError | None = None
    row: str | None = None  # where a list has them
    is_unidentified: bool = False

    @property
    def id(self) -> str | None:
        return self.fields.get("id")

    @property
    def departure(self) -> str | None:
        """Why their row shuts them out, by a mark or by a last day that is past on this machine."""
        until = self.fields.get("until") or date.max
        return self.gone or (f"their last day was {until}" if until < date.today() else None)

    @property
    def label(self) -> str:
        """Their name in a roster, where it must be unique."""
        id = self.fields.get("id")
        return f"{self.name} ({id})" if id and id != self.name else self.name


def merge_people(people: Iterable[Person]) -> list[Person]:
    """Join those who share an ID or, without one, a name. Rows that disagree are unclear."""
    merged: dict[object, Person] = {}
    for person in people:
        key = bool(person.id), name_key(person.id or person.name)
        first = merged.setdefault(person.row if person.is_unidentified else key, person)
        if first is person:
            continue
        facts = [(name_key(p.name), bool(p.gone), p.fields | {"id": None}) for p in (first, person)]
        first.unclear = first.unclear or person.unclear
        if first.departure and person.departure:
            first.gone = first.departure
        elif first.row and person.row and facts[0] != facts[1]:
            first.unclear = first.unclear or InputError(
                f"{first.row} and {person.row} disagree about {first.label}",
                "correct or delete one row; two people each need an ID of their own",
            )
        first.photos += person.photos
        first.errors += person.errors
        first.fields = person.fields | first.fields
        first.gone, first.row = first.gone or person.gone, first.row or person.row
    return list(merged.values())
