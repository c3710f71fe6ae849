"""The columns that a staff list may have, and what their cells mean."""

import re
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from datetime import date
from typing import Any

from heagg.errors import InputError
from heagg.people.dates import DateOrder, parse_date
from heagg.people.hours import parse_hours
from heagg.people.names import clean_id, name_key

_YES = {"yes", "y", "true", "1", "active", "current", "employed", "enabled", "given", "granted"}
_NO = {
    *("no", "n", "false", "0", "inactive", "terminated", "left", "leaver", "former", "resigned"),
    *("retired", "dismissed", "deceased", "suspended", "disabled", "deleted", "expired"),
    *("withdrawn", "revoked", "refused", "declined"),
}


@dataclass(frozen=True)
class ListFormat:
    """What an administrator says of a list that does not explain itself.

    `columns` gives a column's heading, or "" to ignore it. `values` says whether a status or a
    consent lets a member in.
    """

    columns: Mapping[str, str] = field(default_factory=dict)
    values: Mapping[str, bool] = field(default_factory=dict)
    date_order: DateOrder | None = None

    def __post_init__(self) -> None:
        if unknown := self.columns.keys() - COLUMNS.keys():
            raise InputError(f"no column is called {min(unknown)!r}", f"use {', '.join(COLUMNS)}")
        if self.date_order not in (None, "dmy", "mdy"):
            raise InputError(f"the order of a date is dmy or mdy, not {self.date_order!r}")


@dataclass(frozen=True)
class Column:
    """One kind of column. `headings` is matched against a heading's lower-case letters.

    Where several headings match, `strictest` chooses among their values; without it they are
    refused. A column with `read` gives the field of that name in a member's details or schedule,
    or, if it reads as False, marks the row as gone. If a list lacks the column, a heading with
    `telltale` in it is refused, since to ignore it might keep a leaver in.
    """

    headings: str
    read: Callable[[str, ListFormat], Any] | None = None
    strictest: Callable[[list[Any]], Any] | None = None
    telltale: str | None = None


def _admits(cell: str, format: ListFormat) -> bool:
    word = name_key(cell)
    for value, admits in format.values.items():
        if name_key(value) == word:
            return admits
    if word in _YES or word in _NO:
        return word in _YES
    hint = f"correct it, or pass --value '{cell}=in' or --value '{cell}=out'"
    raise InputError(f"{cell!r} is neither a clear yes nor a clear no", hint)


def _not_terminated(cell: str, _: ListFormat) -> bool:
    if name_key(cell) not in ("", "no", "n", "false", "0", "yes", "y", "true", "1"):
        raise InputError(f"{cell!r} is neither yes nor no", "correct it")
    return name_key(cell) not in _YES


def _date(cell: str, format: ListFormat) -> date | None:
    return parse_date(cell, format.date_order)


_WHO = "(emp|employee|employment|staff|person|personnel|member|membership|worker|student|payroll)"
_END = "(end|leave|leaving|term|termination|exit|expiry|expiration|separation|finish)"

COLUMNS = {
    "name": Column(f"(full|display|{_WHO})?name"),
    "first": Column("(legal)?(first|given|fore)names?"),
    "last": Column("(legal)?(sur|last|family)name"),
    "photo": Column("(thumbnail|jpeg)?(photo|foto|image|picture)s?(file)?(name|path|url|base)?"),
    "id": Column(f"{_WHO}(id|no|num|number|code)|id", lambda cell, _: clean_id(cell) or None),
    "status": Column(
        f"({_WHO}|account|hr)?status|(is|account)?(active|enabled|employed)",
        _admits,
        all,
        telltale="^(?!.*(marital|tax|visa|photo|consent)).*status",
    ),
    "terminated": Column("(is)?(terminated|inactive|disabled|deleted)", _not_terminated, all),
    "consent": Column(
        "(photo|biometrics?|face|gdpr)?consent(s|ed|given|status)?",
        _admits,
        all,
        telltale="consent",
    ),
    "start": Column("(contract|access)?(start|hire)date|validfrom", _date, max),
    "until": Column(
        f"(contract|access|{_WHO})?{_END}(date|dt|day)|date(of)?{_END}|(contract|access)?ends?"
        "|endof(contract|employment)|expir(y|es)|(valid|access)?until|validto"
        "|last(working)?day(worked)?|date(left|terminated)|(left|terminated)on",
        _date,
        min,
        telltale=r"^(?!.*(reason|probation)).*((?<![a-z])(end|exit)(?![a-z])|terminat|leaving|expir)",
    ),
    "badge": Column("(badge|card|fob|pin)(no|num|number|id|code)?", lambda cell, _: cell or None),
    "hours": Column("(access|door)?hours", lambda cell, _: parse_hours(cell)),
}
# These count only where no heading above gives the names, or the photos.
_WEAK_HEADINGS = {"name": "member|person|employee", "photo": "file(name|path)?|path"}


def find_columns(headings: list[str], format: ListFormat) -> dict[str, list[int]]:
    """Give the places of each column that these headings have."""
    words = [
        re.sub(r"\(.*\)|[\W\d_]", "", heading.lower().replace("#", "no")) for heading in headings
    ]
    chosen = {
        key: [
            i for i, each in enumerate(headings) if heading and name_key(each) == name_key(heading)
        ]
        for key, heading in format.columns.items()
    }
    taken = {place for places in chosen.values() for place in places}

    def matching(pattern: str) -> list[int]:
        return [i for i, word in enumerate(words) if i not in taken and re.fullmatch(pattern, word)]

    found = {key: matching(column.headings) for key, column in COLUMNS.items()} | chosen
    for key, pattern in _WEAK_HEADINGS.items():
        if not (found[key] or key in chosen or (key == "name" and found["first"])):
            found[key] = matching(pattern)
    if (
        "name" not in chosen
        and found["first"]
        and found["last"]
        and chosen.keys() & {"first", "last"}
    ):
        found["name"] = []
    elif found["last"] and not found["first"] and [words[i] for i in found["name"]] == ["name"]:
        found["first"], found["name"] = found["name"], []  # Name, Surname
    return {key: places for key, places in found.items() if places}
