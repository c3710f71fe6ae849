"""Weekly hours, as people write them: `Mon-Fri 08:00-18:00; Sat 9am-1pm`."""

import re
from functools import lru_cache
from itertools import groupby

from heagg.errors import InputError
from heagg.people.details import Hours
from heagg.people.names import name_key

_DAY = 24 * 60
_WEEK = 7 * _DAY
_DAYS = ("monday", "tuesday", "wednesday", "thursday", "friday", "saturday", "sunday")
_ALWAYS = ("", "always", "any", "anytime", "24/7", "24x7")
_SHORTHANDS = {"daily|every day": "mon-sun", "weekdays?": "mon-fri", "weekends?": "sat-sun"}
_DAY_RANGE = r"([a-z]{2,})(?:-([a-z]{2,}))?"
_TIME = r"\d\d?(?:[:.][0-5]\d)?(?: ?[ap]m)?"
_TIME_RANGE = f"({_TIME})-({_TIME})"
_CLAUSE = re.compile(rf"(?P<days>[a-z][a-z, -]*)(?P<times>(?:{_TIME_RANGE}[, ]*)+)")


@lru_cache(maxsize=1024)
def parse_hours(text: str) -> Hours | None:
    """Give the spans that `text` means, merged and in order, or None for the whole week."""
    words = re.sub(r" ?- ?| to ", "-", name_key(text))
    if words in _ALWAYS:
        return None
    words = re.sub(r"[;&/]| and |(?<=[a-z]):", ",", words)
    for shorthand, days in _SHORTHANDS.items():
        words = re.sub(shorthand, days, words)
    if not re.search(r"\d", words):
        words += " 00:00-24:00"
    elif words[0].isdigit():
        words = f"mon-sun {words}"
    try:
        if _CLAUSE.sub("", words):
            raise ValueError
        minutes = {
            (day * _DAY + minute) % _WEEK
            for clause in _CLAUSE.finditer(words)
            for day in _days(clause["days"])
            for opens, closes in re.findall(_TIME_RANGE, clause["times"])
            for minute in _minutes(opens, closes)
        }
    except ValueError:
        hint = "write them as in 'Mon-Fri 08:00-18:00; Sat 09:00-13:00'"
        raise InputError(f"the hours {text!r} are unclear", hint) from None
    starts = sorted(minute for minute in minutes if minute - 1 not in minutes)
    ends = sorted(minute + 1 for minute in minutes if minute + 1 not in minutes)
    return None if len(minutes) == _WEEK else tuple(zip(starts, ends, strict=True))


@lru_cache(maxsize=1024)
def format_hours(hours: Hours) -> str:
    """Write hours so that `parse_hours` reads them back."""

    def times_on(day: int) -> str:
        spans = ((max(a - day * _DAY, 0), min(b - day * _DAY, _DAY)) for a, b in hours)
        return ", ".join(
            f"{a // 60:02}:{a % 60:02}-{b // 60:02}:{b % 60:02}" for a, b in spans if a < b
        )

    clauses = []
    for times, run in groupby(range(7), times_on):
        first, *others = (_DAYS[day][:3].title() for day in run)
        if times:
            clauses.append(f"{'-'.join([first, *others[-1:]])} {times}")
    return "; ".join(clauses)


def _days(text: str) -> list[int]:
    def number(word: str) -> int:
        [day] = (day for day, name in enumerate(_DAYS) if name.startswith(word))
        return day

    if re.sub(f"{_DAY_RANGE}|[, ]", "", text):
        raise ValueError
    ranges = [(number(a), number(b or a)) for a, b in re.findall(_DAY_RANGE, text)]
    return [(first + step) % 7 for first, last in ranges for step in range((last - first) % 7 + 1)]


def _minutes(opens: str, closes: str) -> range:
    """The minutes from one time to the next, past midnight if need be."""
    start, end = _minute(opens), _minute(closes)
    # "9-5" and "1-5pm" could each be read in two ways, one of which is open at night.
    is_exact = [bool(re.fullmatch(r"0.+|1[3-9].*|2\d.*|.*m", time)) for time in (opens, closes)]
    if start == end or (end < start and not all(is_exact)) or ("m" in closes and not is_exact[0]):
        raise ValueError
    return range(start, end if end > start else end + _DAY)


def _minute(time: str) -> int:
    hour, minute, *_ = *map(int, re.findall(r"\d+", time)), 0
    if time.endswith("m"):
        if not 1 <= hour <= 12:
            raise ValueError
        hour = hour % 12 + 12 * time.endswith("pm")
    if 60 * hour + minute > _DAY:
        raise ValueError
    return 60 * hour + minute
