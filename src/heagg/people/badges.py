"""Badge numbers and PINs, in one form however a reader, a keypad or a spreadsheet gives them."""

import re
from collections.abc import Iterable, Mapping, Sequence

from heagg.errors import InputError
from heagg.people.names import clean_id, clean_name, name_key, shortened_list
from heagg.people.person import Person

_MOST_NAMED = 5


def clean_badge(text: str) -> str:
    """Drop separators, letter case and leading zeros. No error repeats the badge."""
    try:
        badge = re.sub("[ :-]", "", clean_id(text)).upper()
    except InputError, AttributeError:
        badge = ""
    if not re.fullmatch("[0-9A-Z]{1,64}", badge):
        raise InputError(
            "a badge is a text of 1 to 64 digits and letters",
            "in a spreadsheet, format that column as text",
        )
    return badge.lstrip("0") or "0"


def give_badges(people: Sequence[Person], badges: Mapping[str, str]) -> None:
    """Give these people the badges that stand under their names."""
    by_label = {name_key(person.label): person for person in people}
    for name, badge in badges.items():
        if not (person := by_label.get(name_key(clean_name(name)))):
            raise InputError(f"{name} is not among the people to enrol", "check the spelling")
        person.fields["badge"] = clean_badge(badge)


def settle_badges(people: Sequence[Person], is_taken: bool) -> bool:
    """Clean the badges that a list gave, or drop them, and say whether there were any."""
    holders = [person for person in people if person.fields.get("badge")]
    for person in holders:
        try:
            person.fields["badge"] = clean_badge(person.fields["badge"]) if is_taken else None
        except InputError as error:
            del person.fields["badge"]
            if not person.gone:
                person.unclear = InputError(f"{person.row}: {error}", error.hint)
    return bool(holders)


def require_own_badges(holders: Iterable[tuple[str, str | None]]) -> None:
    """Refuse (name, badge) pairs in which a badge is missing or shared."""
    first_holders: dict[str, str] = {}
    without = []
    for name, badge in holders:
        if not badge:
            without.append(name)
        elif (first := first_holders.setdefault(badge, name)) != name:
            raise InputError(f"{first} and {name} have the same badge", "give each their own")
    if without:
        raise InputError(
            f"the group takes badges, and has none for {shortened_list(without, _MOST_NAMED)}",
            "give a list with a Badge column, or --badge for one person",
        )
