"""Members' schedules: as an administrator gives them, and as a terminal's clock meets them."""

from datetime import date, datetime
from typing import Any
from zoneinfo import ZoneInfo, ZoneInfoNotFoundError

from heagg.errors import InputError
from heagg.people.dates import DateOrder, parse_date
from heagg.people.details import Schedule
from heagg.people.hours import parse_hours


def schedule_fields(
    start: date | str | None,
    until: date | str | None,
    hours: str | None,
    order: DateOrder | None = None,
) -> dict[str, Any]:
    """Parse the given fields of a schedule. "never" and "always" lift a limit."""
    dates = {"start": start, "until": until}
    fields: dict[str, Any] = {
        key: parse_date(str(value), order) for key, value in dates.items() if value is not None
    }
    return fields if hours is None else fields | {"hours": parse_hours(hours)}


def is_open(schedule: Schedule, now: datetime) -> bool:
    """Whether a member is let in at `now`, which is in the group's time zone."""
    minute = (now.weekday() * 24 + now.hour) * 60 + now.minute
    return (schedule.start or date.min) <= now.date() <= (schedule.until or date.max) and (
        schedule.hours is None or any(opens <= minute < closes for opens, closes in schedule.hours)
    )


def local_time(time_zone: str, moment: float) -> datetime:
    """Give a Unix time on the clocks of a zone, or of this machine if none is named."""
    try:
        return datetime.fromtimestamp(moment, ZoneInfo(time_zone) if time_zone else None)
    except ZoneInfoNotFoundError, ValueError, OSError:
        hint = "name it as the tz database does, such as Europe/Berlin"
        raise InputError(f"the time zone {time_zone!r} is unknown", hint) from None
