"""Dates, as spreadsheets and people write them."""

import re
from collections.abc import Iterable
from datetime import date, datetime, timedelta
from functools import lru_cache
from typing import Literal

from heagg.errors import InputError

type DateOrder = Literal["dmy", "mdy"]

_NO_DATE = ("", "-", "n/a", "never", "none", "null")
_YEAR_LAST = re.compile(r"(\d\d?)[-/. ]+(\d\d?)[-/. ]+(\d{4}|\d\d)\b")
_SERIAL_ZERO = date(1899, 12, 30)  # a spreadsheet's date without its format is a count of days


def infer_order(cells: Iterable[str]) -> DateOrder | None:
    """Give the order that dates such as 25/03/2027 prove, unless they contradict each other."""
    found = [match for cell in cells if (match := _YEAR_LAST.match(cell))]
    day_first, month_first = (any(int(match[part]) > 12 for match in found) for part in (1, 2))
    return None if day_first == month_first else "dmy" if day_first else "mdy"


def parse_date(text: str, order: DateOrder | None = None) -> date | None:
    """Give the date that `text` means. One that is past however it is read needs no `order`."""
    if text.lower() in _NO_DATE:
        return None
    try:
        readings = _readings(text, order)
    except ValueError, OverflowError:
        raise InputError(f"{text!r} is not a date", "write it as in 2027-03-31") from None
    if len(readings) > 1 and max(readings) >= date.today() - timedelta(days=1):
        raise InputError(
            f"{text!r} could be {' or '.join(f'{each:%d %B %Y}' for each in sorted(readings))}",
            "write it as in 2027-03-31, or pass --date-order",
        )
    return None if max(readings).year == date.max.year else max(readings)  # 9999 means never


@lru_cache(maxsize=2**14)
def _readings(text: str, order: DateOrder | None) -> set[date]:
    from dateutil import parser

    if re.fullmatch(r"\d{5}(\.\d+)?", text):
        return {_SERIAL_ZERO + timedelta(days=int(float(text)))}
    if match := _YEAR_LAST.match(text):
        proven = order or infer_order([text])
        days = [int(match[n]) for n, each in ((1, "dmy"), (2, "mdy")) if proven in (each, None)]
        readings = {parser.parse(text, dayfirst=each, ignoretz=True) for each in (True, False)}
        if found := {reading.date() for reading in readings if reading.day in days}:
            return found
    elif re.search(r"^\d{4}|[a-z]{3}", text, re.I):
        # The parser fills in what is missing, so a whole date is the same under any default.
        defaults = datetime(2000, 1, 1), datetime(2004, 3, 2)
        first, second = (parser.parse(text, default=each, ignoretz=True) for each in defaults)
        if first == second:
            return {first.date()}
    raise ValueError
