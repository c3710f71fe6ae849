"""The administrator's page.

Each photo comes alone and goes back as a descriptor, so this holds no face between two requests,
and a thousand photos take no more memory than a few.
"""

import re
import threading
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from copy import replace
from dataclasses import dataclass

import numpy as np

from heagg.admin.admin import Admin
from heagg.admin.enrolment import KEPT_OUT, EnrolmentError
from heagg.admin.removal import StillInError
from heagg.errors import HeaggError, InputError, PhotoError, UnknownOutcomeError
from heagg.faces import Describer, Maker, is_descriptor
from heagg.faces.describer import HeldDescriptor, HeldFile
from heagg.faces.formats import MAX_BYTES
from heagg.pages.dropped import Drop, Dropped
from heagg.pages.site import Call, Page
from heagg.people import Person, clean_name
from heagg.protocol.encoding import Record
from heagg.protocol.http import parse_json


class _Group(Record, frozen=True):
    group: str


class _Described(Record, frozen=True):
    descriptor: list[float] | None = None
    error: str = ""
    hint: str | None = None


class _Enrolment(_Group, frozen=True):
    """`who` is the dropped files, or the name of the person who sat for all of `photos`."""

    who: Drop | str
    photos: dict[str, _Described]
    until: str | None
    hours: str | None
    replace: bool
    badge: str = ""
    skip_bad: bool = False
    vouch: Sequence[str] = ()
    readmit: Sequence[str] = ()


class _Schedule(_Group, frozen=True):
    name: str
    start: str
    until: str
    hours: str


class _Removal(_Group, frozen=True):
    name: str
    everywhere: bool


@dataclass(frozen=True)
class _Outcome:
    """What a change has `done`, the `error` that stopped the rest, and the ways past it."""

    done: object = None
    error: str | None = None
    hint: str | None = None
    is_unknown: bool = False
    can_skip: bool = False
    suspects: Sequence[str] = ()
    kept_out: Sequence[str] = ()


class _Console:
    def __init__(self, admin: Admin, maker: Maker | None) -> None:
        self._admin, self._maker, self._turn = admin, maker, threading.Lock()
        self._describers: dict[str, Describer] = {}  # until the page next refreshes its groups
        self.progress = 0, 0  # of the enrolment that is being saved

    def call[T](self, kind: type[T], answer: Callable[[T], object]) -> Call:
        def parsed(query: Mapping[str, str], body: bytes) -> object:
            request = parse_json(kind, body, "the request")
            with self._taking_turn():
                try:
                    return answer(request)
                except UnknownOutcomeError as error:
                    return _Outcome(error=str(error), is_unknown=True)

        return Call(parsed, MAX_BYTES)

    @contextmanager
    def _taking_turn(self) -> Iterator[None]:
        """Hold the administrator's lock, and drop command-line options from errors' hints."""
        try:
            with self._turn:
                yield
        except HeaggError as error:
            error.hint = _without_flags(error.hint)
            raise

    def groups(self, _: object) -> object:
        self._describers.clear()
        return [group.name for group in self._admin.groups()]

    def members(self, request: _Group) -> object:
        return self._admin.roster(request.group)

    def describe(self, query: Mapping[str, str], contents: bytes) -> _Described:
        with self._turn:
            describer = self._describer(query.get("group", ""))
        try:
            return _Described(describer.describe(_photo(query, contents)).tolist())
        except PhotoError as error:
            return _Described(None, str(error), _without_flags(error.hint))

    def _describer(self, group: str) -> Describer:
        if group not in self._describers:
            self._describers[group] = replace(self._admin.describer(group), maker=self._maker)
        return self._describers[group]

    def enrol(self, request: _Enrolment) -> _Outcome:
        try:
            done = self._admin.enroll(
                request.group,
                _people(request, self._describer(request.group)),
                descriptors="model",  # the describer has made or passed each of them
                replace=request.replace,
                skip_bad=request.skip_bad,
                until=request.until,
                hours=request.hours,
                vouch=request.vouch,
                readmit=request.readmit,
                progress=lambda *counts: setattr(self, "progress", counts),
            )
        except EnrolmentError as stop:
            outcome = _Outcome(stop.done, str(stop), _without_flags(stop.hint))
            return replace(outcome, can_skip=stop.can_skip, suspects=stop.suspects)
        finally:
            self.progress = 0, 0
        kept_out = [name for name, reason in done.left_out.items() if reason == KEPT_OUT]
        advice = _without_flags(done.advice)
        warnings = [*filter(None, map(_without_flags, done.warnings))]
        return _Outcome(replace(done, advice=advice, warnings=warnings), kept_out=kept_out)

    def explain(self, query: Mapping[str, str], contents: bytes) -> object:
        group, name = query.get("group", ""), query.get("name", "")
        with self._taking_turn():
            found = self._admin.explain(group, name, _photo(query, contents))
        advice = [each.replace("with --replace", "with “Replace” ticked") for each in found.advice]
        return replace(found, advice=tuple(each for each in advice if not re.search("--|`", each)))

    def schedule(self, request: _Schedule) -> _Outcome:
        limits = {"start": request.start, "until": request.until, "hours": request.hours}
        return _Outcome(self._admin.schedule(request.group, request.name, **limits)[0])

    def remove(self, request: _Removal) -> _Outcome:
        try:
            group = None if request.everywhere else request.group
            return _Outcome(self._admin.erase(request.name, group))
        except StillInError as error:
            return _Outcome(error.receipt, str(error), error.hint)


def _photo(query: Mapping[str, str], contents: bytes) -> HeldFile:
    photo = HeldFile(contents)
    photo.name = query.get("file", "the photo")
    return photo


def _people(request: _Enrolment, describer: Describer) -> list[Person]:
    """Give the people to enrol, with the descriptors that the page has had made of their files."""
    if isinstance(request.who, str):
        fields = {"badge": request.badge} if request.badge else {}
        people = [Person(clean_name(request.who), list(request.photos), fields)]
    else:
        people = Dropped(request.who).people()
    for person in people:
        photos, person.photos = person.photos, []
        for photo in photos:
            if isinstance(photo, bytes) and is_descriptor(photo):  # from a list's cell
                try:
                    describer.describe(photo)
                except PhotoError as error:
                    person.errors.append(InputError(f"{person.label}: {error}", error.hint))
                    continue
            if (described := request.photos.get(photo)) is None:
                person.photos += [photo] if isinstance(photo, bytes) else []  # never a path here
            elif described.descriptor:
                person.photos.append(
                    descriptor := np.array(described.descriptor).view(HeldDescriptor)
                )
                descriptor.name = photo
            else:
                person.errors.append(InputError(described.error, described.hint))
    return people


def _without_flags(advice: str | None) -> str | None:
    """Drop the clauses that name an option of the command line."""
    clauses = [each for each in re.split("(?=, or |; )", advice or "") if "--" not in each]
    return "".join(clauses).removeprefix(", or ").removeprefix("; ") or None


def console_page(admin: Admin, descriptors: Maker | None = None) -> Page:
    admin.groups()  # asks for the passphrase, or fails, while the administrator is at the prompt
    console = _Console(admin, descriptors)
    calls = {
        "groups": console.call(object, console.groups),
        "members": console.call(_Group, console.members),
        "listing": console.call(Drop, lambda drop: Dropped(drop).preview()),
        "describe": Call(console.describe, MAX_BYTES),
        "enrol": console.call(_Enrolment, console.enrol),
        "explain": Call(console.explain, MAX_BYTES),
        "progress": Call(lambda *_: console.progress),
        "schedule": console.call(_Schedule, console.schedule),
        "remove": console.call(_Removal, console.remove),
    }
    return Page("console", calls)
