"""A staff list, as a spreadsheet or an HR system saves it."""

import base64
import re
import unicodedata
from copy import replace
from dataclasses import dataclass
from itertools import chain, islice
from pathlib import Path

from heagg.errors import InputError
from heagg.people.columns import COLUMNS, ListFormat, find_columns
from heagg.people.dates import infer_order
from heagg.people.names import as_it_looks, clean_name
from heagg.people.person import Person
from heagg.people.sheets import Row, read_sheets
from heagg.people.tree import Tree

_MOST_TITLE_ROWS = 100
_PHOTO_FILE = re.compile(r".+\.(jpe?g|png|hei[cf]|webp|avif|tiff?|bmp|gif|p[gp]m|npy)", re.I)
_BASE64 = re.compile(r"(?:data:[\w/+.-]*;base64,)?([\w+/=\s-]{256,})", re.A)
_LAYOUT = (
    'head its columns "name" and "photo", or pass --column name=HEADING --column photo=HEADING'
)


@dataclass(frozen=True)
class _Table:
    headings: list[str]
    columns: dict[str, list[int]]
    rows: list[Row]


def read_member_list(path: Path, tree: Tree, format: ListFormat) -> list[Person]:
    """Give a person for each row. Relative paths start from the list's own folder."""
    table = _table(path, tree, format)
    dates = [*table.columns.get("start", ()), *table.columns.get("until", ())]
    order = infer_order(cells[i] for _, cells in table.rows for i in dates if i < len(cells))
    format, folder = replace(format, date_order=format.date_order or order), path.parent
    people = []
    for line, cells in table.rows:
        where = f"{path}, line {line}"
        if any(cells[len(table.headings) :]):
            raise InputError(f"{where} has too many cells", "put quotes around a name with a comma")
        cells += [""] * (len(table.headings) - len(cells))
        people.append(person := _person(table, cells, format, where))
        for cell in filter(None, (cells[place] for place in table.columns["photo"])):
            _add_photo(person, cell, folder, tree)
    if not people:
        raise InputError(f"{path} lists nobody")
    return people


def _table(path: Path, tree: Tree, format: ListFormat) -> _Table:
    """Find the row of headings, below any title, in whichever sheet has one."""
    tables, bare = [], []
    for rows in read_sheets(path, tree):
        top = list(islice(rows, _MOST_TITLE_ROWS))
        for start, (line, headings) in enumerate(top):
            columns = {} if any(map(_is_photo, headings)) else find_columns(headings, format)
            if "photo" in columns and ("name" in columns or {"first", "last"} <= columns.keys()):
                _refuse_unclear_headings(f"{path}, line {line}", headings, columns, format)
                body = [row for row in chain(top[start:], rows) if row[1] != headings]
                tables.append(_Table(headings, columns, body))
                break
        else:
            if top and all(len(cells) > 1 and _is_photo(cells[1]) for _, cells in top):
                bare.append(_Table(["name", "photo"], {"name": [0], "photo": [1]}, [*top, *rows]))
    if len(tables) > 1:
        raise InputError(f"{path} has several sheets of people", "save the one that you mean alone")
    if not (tables or bare):
        raise InputError(f"{path} has no headings for names and photos", _LAYOUT)
    return (tables or bare)[0]


def _refuse_unclear_headings(
    where: str, headings: list[str], columns: dict[str, list[int]], format: ListFormat
) -> None:
    for key, heading in format.columns.items():
        if heading and key not in columns:
            raise InputError(f"{where} has no column headed {heading!r}", "check --column")
    read = {*chain(*columns.values())}
    for key, column in COLUMNS.items():
        if column.telltale and key not in columns and key not in format.columns:
            for heading in (each for place, each in enumerate(headings) if place not in read):
                if re.search(column.telltale, heading, re.I):
                    raise InputError(
                        f"{where}: the column {heading!r} may or may not say who is let in",
                        f"head it {key!r} if it does, and otherwise rename it, or pass "
                        f"--column '{key}={heading}' or --column {key}=",
                    )
    for key, places in columns.items():
        if len(places) > 1 and key != "photo" and not COLUMNS[key].strictest:
            raise InputError(
                f"{where} has several columns of {key}s: {', '.join(headings[i] for i in places)}",
                f"keep one, or pass --column {key}=HEADING",
            )


def _person(table: _Table, cells: list[str], format: ListFormat, where: str) -> Person:
    parts = ["name"] if "name" in table.columns else ["first", "last"]
    typed = " ".join(cells[table.columns[part][0]] for part in parts).strip()
    person, nameless, bad_id = Person(where, row=where), None, None
    try:
        person.name = clean_name(typed)
    except InputError as error:
        hint = "retype it" if typed else "give every row its member's name"
        nameless = InputError(f"{where}: {error}", hint)
    for key, places in table.columns.items():
        column, values = COLUMNS[key], []
        if not column.read:
            continue
        for place in places:
            heading, cell = table.headings[place], as_it_looks(cells[place])
            try:
                if (value := column.read(cell, format)) is not None:
                    values.append(value)
            except InputError as error:
                refusal = InputError(f"{where}: under {heading}, {error}", error.hint)
                bad_id = refusal if key == "id" else bad_id
                person.unclear = person.unclear or refusal
            else:
                person.gone = person.gone or (f"{heading} is {cell!r}" if value is False else None)
        if column.strictest is not all:
            person.fields[key] = (column.strictest or min)(values) if values else None
    person.is_unidentified = bool(bad_id or (nameless and not person.id))
    person.unclear = nameless or bad_id or person.unclear
    if person.unclear and person.departure and not person.is_unidentified:
        person.gone, person.unclear = person.departure, None  # a leaver must go all the same
    return person


def _add_photo(person: Person, cell: str, folder: Path, tree: Tree) -> None:
    if encoded := _BASE64.fullmatch(cell):
        text = "".join(encoded[1].split()).rstrip("=")
        # A stray last character is no whole byte. The photo is then found to be cut short.
        person.photos.append(
            base64.urlsafe_b64decode(text[: len(text) - (len(text) % 4 == 1)] + "==")
        )
    elif len(cell.splitlines()) > 1:  # it has swallowed other rows
        raise InputError(f"{person.row} has a line break in a photo's name", "close the open quote")
    elif re.match(r"[a-z]{2,}://", cell, re.I):
        cause = f"{person.row} gives a URL for the photo of {person.label}, and nothing is fetched"
        person.errors.append(InputError(cause, "download the photos, and list their paths"))
    else:
        person.photos.append(_locate(folder, cell, tree))


def _is_photo(cell: str) -> bool:
    return bool(_PHOTO_FILE.fullmatch(as_it_looks(cell)))


def _locate(folder: Path, cell: str, tree: Tree) -> Path:
    """Find the file that a list names.

    The list may come from a system with other slashes, spaces or spellings of accents.
    """
    slashed = as_it_looks(cell).replace("\\", "/")
    if slashed == cell and cell.isascii():
        return folder / cell
    spellings = (cell, *(unicodedata.normalize(form, slashed) for form in ("NFC", "NFD")))
    first, *others = (folder / spelling for spelling in dict.fromkeys(spellings))
    return next(filter(tree.exists, [first, *others]), first)
