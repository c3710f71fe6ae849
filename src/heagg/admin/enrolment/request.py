"""What an enrolment is asked to do, and what it reports."""

from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, field
from datetime import datetime
from typing import Any

from heagg.admin.drafts import Options
from heagg.admin.removal import Receipt
from heagg.errors import BadFilesError
from heagg.faces import Maker
from heagg.people import Person

KEPT_OUT = "they were removed by hand"
HAD_LIMITS = "they left with an end date or hours, and the list has no such column"


@dataclass(frozen=True)
class Request:
    """What an enrolment is asked to do. `Admin.enroll` describes the fields."""

    people: Sequence[Person]
    options: Options
    schedule: Mapping[str, Any]
    replace: bool
    sync: bool
    skip_bad: bool
    dry_run: bool
    max_removals: int | None
    vouch: Collection[str]
    readmit: Collection[str]
    descriptors: Maker | None


@dataclass(frozen=True)
class Enrolment:
    """What changed, or in a dry run what would.

    `skipped` names the inputs that could not be used. `left_out` gives the listed people who may
    not come in, each with the reason. `time_zone` is that of the members' dates and hours, if any.
    """

    group: str
    added: list[str]
    updated: list[str]
    removed: list[str]
    members: int
    codes: int
    far: float
    rejection_rate: float | None
    advice: str | None
    skipped: list[str]
    warnings: list[str]
    left_out: dict[str, str] = field(default_factory=dict)
    expires: datetime | None = None
    time_zone: str | None = None
    receipt: Receipt | None = None


class EnrolmentError(BadFilesError):
    """An enrolment was stopped. `done` has the changes to known members that were made anyway.

    `suspects` are the names to vouch for, and `drop` the removals to allow, for it to go through.
    """

    done: Enrolment | None = None
    suspects: Sequence[str] = ()
    drop: int = 0
    can_skip: bool = False
