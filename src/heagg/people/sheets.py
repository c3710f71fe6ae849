"""The rows of a CSV file or an Excel workbook, as text."""

import csv
import io
import warnings
import zipfile
from collections.abc import Iterable, Iterator
from pathlib import Path

from heagg.errors import InputError
from heagg.files import unicode_text
from heagg.people.names import as_it_looks
from heagg.people.tree import MAX_LIST_BYTES, Tree, refuse_oversize

type Row = tuple[int, list[str]]  # a line number and that line's cells

LIST_SUFFIXES = (".csv", ".tsv", ".xlsx")
OTHER_LISTS = {
    ".xls": "an Excel 97 workbook",
    ".ods": "an OpenDocument spreadsheet",
    ".numbers": "a Numbers spreadsheet",
    ".vcf": "a vCard",
}
_SAVE_AS = 'save the list as "CSV UTF-8" or .xlsx'


def read_sheets(path: Path, tree: Tree) -> list[Iterator[Row]]:
    """Give each sheet of a workbook, or a CSV file's rows under each separator. Both are lazy."""
    if kind := OTHER_LISTS.get(path.suffix.lower()):
        raise InputError(f"{path} is {kind}", _SAVE_AS)
    try:
        data = tree.read(path)
        refuse_oversize(path, len(data))
        if data.startswith(b"PK\3\4") or path.suffix.lower() == ".xlsx":
            return [_filled(rows) for rows in _workbook(path, data)]
        lines = io.StringIO(unicode_text(data), newline="").readlines()
    except OSError as error:
        raise InputError(f"{path} cannot be read: {error.strerror}") from None
    except UnicodeDecodeError:
        # Guessing the code page would enrol people under names that nobody can type.
        raise InputError(f"{path} is not Unicode text", _SAVE_AS) from None
    csv.field_size_limit(MAX_LIST_BYTES)  # a cell may hold a photo
    return [_filled(_csv(path, lines, delimiter)) for delimiter in ",;\t|"]


def _csv(path: Path, lines: list[str], delimiter: str) -> Iterator[Row]:
    reader = csv.reader(lines, delimiter=delimiter, skipinitialspace=True)
    try:
        for cells in reader:
            yield reader.line_num, cells
    except csv.Error as error:
        raise InputError(f"{path}, line {reader.line_num} is not CSV: {error}") from None


def _workbook(path: Path, data: bytes) -> list[list[Row]]:
    from openpyxl import load_workbook

    try:
        parts = zipfile.ZipFile(io.BytesIO(data)).infolist()
        refuse_oversize(path, sum(part.file_size for part in parts))
        sheets = []
        with warnings.catch_warnings(action="ignore"):  # about styles, which are not read
            for sheet in load_workbook(io.BytesIO(data), read_only=True, data_only=True):
                sheet.reset_dimensions()  # exporters misstate them
                rows = ([_text(value) for value in row] for row in sheet.values)
                sheets.append(list(enumerate(rows, 1)))
        return sheets
    except InputError:
        raise
    except Exception:  # the library lets the errors of its ZIP and XML parsers through
        raise InputError(f"{path} is damaged, has a password or is no workbook", _SAVE_AS) from None


def _text(value: object) -> str:
    return "" if value is None else str(value)


def _filled(rows: Iterable[Row]) -> Iterator[Row]:
    for line, cells in rows:
        cells = [cell.strip() if cell.isascii() or as_it_looks(cell) else "" for cell in cells]
        if any(cells):
            yield line, cells
