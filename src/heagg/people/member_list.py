"""A list of members' names and photos, as a spreadsheet saves it."""

import csv
import io
import re
import unicodedata
from dataclasses import dataclass
from pathlib import Path

from heagg.errors import InputError
from heagg.files import unicode_text
from heagg.people.names import as_it_looks, clean_name
from heagg.people.tree import DISK, MAX_LIST_BYTES, Tree

LIST_SUFFIXES = (".csv", ".tsv")

# Headings are compared in lower case, with only their letters. Earlier patterns win.
_NAME_HEADINGS = ("(full|member|person|employee|staff)?name", "member|person|employee")
_SURNAME_HEADINGS = ("(sur|last|family)name",)
_PHOTO_HEADINGS = ("(photo|foto|image|picture)s?(file)?(name|path)?", "file(name|path)?|path")
_PHOTO_FILE = re.compile(r".+\.(jpe?g|png|hei[cf]|webp|avif|tiff?|bmp|gif|p[gp]m|npy)", re.I)
_LAYOUT = 'give it a column headed "name" and one headed "photo"'
_ONE_NAME = 'put each whole name in one column, headed "full name"'

Row = tuple[int, list[str]]  # a line number and that line's cells


@dataclass(frozen=True)
class _Table:
    rows: list[Row]
    width: int
    name_column: int
    photo_columns: list[int]


def read_member_list(path: Path, tree: Tree = DISK) -> list[tuple[str, list[Path]]]:
    """Give each row's name and photos. Relative paths start from the list's own folder."""
    table = _table(path, tree)
    members = []
    for line, cells in table.rows:
        where = f"{path}, line {line}"
        if any(cells[table.width :]):
            raise InputError(f"{where} has too many cells", "put quotes around a name with a comma")
        cells = cells + [""] * table.width
        try:
            name = clean_name(cells[table.name_column])
        except InputError as error:
            hint = "retype it" if cells[table.name_column] else "give every row its member's name"
            raise InputError(f"{where}: {error}", hint) from None
        photos = [cells[column] for column in table.photo_columns if cells[column]]
        if any(len(photo.splitlines()) > 1 for photo in photos):  # it has swallowed other rows
            raise InputError(f"{where} has a line break in a photo's name", "close the open quote")
        members.append((name, [_locate(path.parent, photo, tree) for photo in photos]))
    if not members:
        raise InputError(f"{path} lists nobody")
    return members


def _table(path: Path, tree: Tree) -> _Table:
    text = _text(path, tree)
    readings = [_rows(path, text, delimiter) for delimiter in ",;\t|"]
    for rows in readings:
        for start, (line, cells) in enumerate(rows):
            names, photos = _columns(cells, _NAME_HEADINGS), _columns(cells, _PHOTO_HEADINGS)
            if _columns(cells, ("name",)):  # beside a surname, that may be a first name only
                names += _columns(cells, _SURNAME_HEADINGS)
            if len(names) > 1 and photos:
                raise InputError(f"{path}, line {line} has several columns of names", _ONE_NAME)
            if names and photos:
                body = [row for row in rows[start:] if row[1] != cells]
                return _Table(body, len(cells), names[0], photos)
    for rows in readings:
        if rows and all(len(c) > 1 and _is_photo(c[1]) for _, c in rows):
            return _Table(rows, 2, 0, [1])
    raise InputError(f"{path} has no headings for names and photos", _LAYOUT)


def _text(path: Path, tree: Tree) -> str:
    try:
        if len(data := tree.read(path)) > MAX_LIST_BYTES:
            raise InputError(f"{path} is over {MAX_LIST_BYTES // 2**20} MiB, the limit for a list")
        return unicode_text(data)
    except OSError as error:
        raise InputError(f"{path} cannot be read: {error.strerror}") from None
    except UnicodeDecodeError:
        # Guessing the code page would enrol people under names that nobody can type.
        raise InputError(f"{path} is not Unicode text", 'save it as "CSV UTF-8"') from None


def _rows(path: Path, text: str, delimiter: str) -> list[Row]:
    reader = csv.reader(io.StringIO(text, newline=""), delimiter=delimiter, skipinitialspace=True)
    try:
        rows = [
            (reader.line_num, [cell.strip() if as_it_looks(cell) else "" for cell in cells])
            for cells in reader
        ]
    except csv.Error as error:
        raise InputError(f"{path}, line {reader.line_num} is not CSV: {error}") from None
    return [(line, cells) for line, cells in rows if any(cells)]


def _is_photo(cell: str) -> bool:
    return bool(_PHOTO_FILE.fullmatch(as_it_looks(cell)))


def _columns(cells: list[str], headings: tuple[str, ...]) -> list[int]:
    if any(map(_is_photo, cells)):
        return []
    words = [re.sub(r"[\W\d_]", "", cell.lower()) for cell in cells]
    matches = ([i for i, word in enumerate(words) if re.fullmatch(h, word)] for h in headings)
    return next(filter(None, matches), [])


def _locate(folder: Path, cell: str, tree: Tree) -> Path:
    """Find the file that a list names.

    The list may come from a system with other slashes, spaces or spellings of accents.
    """
    slashed = as_it_looks(cell).replace("\\", "/")
    spellings = (cell, *(unicodedata.normalize(form, slashed) for form in ("NFC", "NFD")))
    paths = [folder / spelling for spelling in spellings]
    return next(filter(tree.exists, paths), paths[0])
