"""The administrator's page.

Each photo comes alone and goes back as a descriptor, so this holds nothing between two requests,
and a thousand photos take no more memory than a few.
"""

import threading
from collections.abc import Callable, Mapping

import numpy as np

from heagg.admin.admin import Admin
from heagg.errors import PhotoError
from heagg.faces import Describer
from heagg.faces.describer import HeldFile
from heagg.faces.photo import MAX_BYTES
from heagg.pages.dropped import Dropped
from heagg.pages.site import Call, Page
from heagg.protocol.encoding import Record
from heagg.protocol.http import parse_json


class _Group(Record, frozen=True):
    group: str


class _Drop(Record, frozen=True):
    sizes: dict[str, int | None]
    lists: dict[str, bytes]


class _Enrolment(Record, frozen=True):
    group: str
    people: list[tuple[str, list[list[float]]]]
    replace: bool


class _Removal(Record, frozen=True):
    group: str
    name: str
    everywhere: bool


class _Console:
    def __init__(self, admin: Admin) -> None:
        self._admin, self._turn = admin, threading.Lock()
        self._describers: dict[str, Describer] = {}  # until the page next refreshes its groups

    def call[T](self, kind: type[T], answer: Callable[[T], object]) -> Call:
        def parsed(query: Mapping[str, str], body: bytes) -> object:
            request = parse_json(kind, body, "the request")
            with self._turn:
                return answer(request)

        return Call(parsed, MAX_BYTES)

    def groups(self, _: object) -> object:
        self._describers.clear()
        return self._admin.groups()

    def members(self, request: _Group) -> object:
        return list(self._admin.members(request.group).items())

    def listing(self, drop: _Drop) -> object:
        return Dropped(drop.sizes, drop.lists).members()

    def describe(self, query: Mapping[str, str], contents: bytes) -> object:
        group, photo = query.get("group", ""), HeldFile(contents)
        photo.name = query.get("file", "the photo")
        with self._turn:
            describer = self._describers.get(group) or self._admin.describer(group)
            self._describers[group] = describer
        try:
            return {"descriptor": describer.describe(photo).tolist()}
        except PhotoError as error:
            return {"error": str(error), "hint": error.hint}

    def enrol(self, request: _Enrolment) -> object:
        people = {name: [np.array(each) for each in photos] for name, photos in request.people}
        return self._admin.enroll(request.group, people, replace=request.replace)

    def remove(self, request: _Removal) -> object:
        if request.everywhere:
            return list(self._admin.remove_everywhere(request.name))
        self._admin.remove(request.group, request.name)
        return [request.group]


def console_page(admin: Admin) -> Page:
    admin.groups()  # asks for the passphrase, or fails, while the administrator is at the prompt
    console = _Console(admin)
    calls = {
        "groups": console.call(object, console.groups),
        "members": console.call(_Group, console.members),
        "listing": console.call(_Drop, console.listing),
        "describe": Call(console.describe, MAX_BYTES),
        "enrol": console.call(_Enrolment, console.enrol),
        "remove": console.call(_Removal, console.remove),
    }
    return Page("console", calls)
