"""The files dropped on the console, listed as `heagg enroll` would list them on a disk."""

import os
from collections import defaultdict
from dataclasses import dataclass
from datetime import date
from pathlib import Path

from heagg.errors import InputError
from heagg.faces.formats import MAX_BYTES
from heagg.people import Person, list_people
from heagg.people.hours import format_hours
from heagg.people.listing import is_list, is_litter, one_person
from heagg.people.person import merge_people
from heagg.people.tree import Tree
from heagg.protocol.encoding import Record

_TOP = Path()


class Drop(Record, frozen=True):
    """The size of each dropped file, or None for a folder, and the contents of the lists."""

    sizes: dict[str, int | None]
    lists: dict[str, bytes]
    folder_is_person: bool = False


@dataclass(frozen=True)
class Listed:
    """One person as the page shows them. `files` are the page's own paths of their photos."""

    name: str
    photos: int
    files: list[str]
    gone: str | None
    start: date | None
    until: date | None
    hours: str | None


@dataclass(frozen=True)
class Preview:
    """`unused` files belong to nobody. With `has_two_readings`, a folder could be one person."""

    people: list[Listed]
    unused: list[str]
    has_two_readings: bool


class Dropped(Tree):
    """The dropped files as a tree. It never reads the disk, whatever a list names."""

    def __init__(self, drop: Drop) -> None:
        self._drop, sizes = drop, drop.sizes
        self._files = {_normal(Path(key)): key for key, size in sizes.items() if size is not None}
        self._folders: dict[Path, dict[str, bool]] = defaultdict(dict)
        for path in (_normal(Path(key)) for key in sizes):
            for each in (path, *path.parents)[:-1]:
                self._folders[each.parent][each.name] = each not in self._files
            if path not in self._files:
                self._folders.setdefault(path, {})
        self._paths = [Path(name) for name in sorted(self.entries(_TOP)) if not is_litter(name)]

    def exists(self, path: Path) -> bool:
        return self.is_folder(path) or _normal(path) in self._files

    def is_folder(self, path: Path) -> bool:
        return _normal(path) in self._folders

    def entries(self, folder: Path) -> dict[str, bool]:
        return self._folders[_normal(folder)]

    def real(self, folder: Path) -> Path:
        return _normal(folder)

    def read(self, path: Path) -> bytes:
        return self._drop.lists.get(self._files[_normal(path)], b"")

    def people(self) -> list[Person]:
        """Give the people, each photo as the page's own path or, from base64, as its bytes.

        Beside a list, the other files are its photos. Otherwise each is a path to enrol.
        """
        lists = [path for path in self._paths if is_list(path) and not self.is_folder(path)]
        people = []
        for path in lists or self._paths:
            is_person = self._drop.folder_is_person and self.is_folder(path)
            people += [one_person(path, self)] if is_person else list_people([path], self)
        for person in people:
            photos, person.photos = person.photos, []
            for photo in photos:
                try:
                    person.photos.append(self._key(photo) if isinstance(photo, Path) else photo)
                except InputError as error:
                    person.errors.append(error)
        return merge_people(people)

    def preview(self) -> Preview:
        people = self.people()
        named = {photo for person in people for photo in person.photos}
        unused = [
            key
            for path, key in sorted(self._files.items())
            if key not in named and not is_list(path) and not any(map(is_litter, path.parts))
        ]
        has_list = any(person.row for person in people)
        has_folder = any(map(self.is_folder, self._paths))
        return Preview(list(map(_listed, people)), unused, has_folder and not has_list)

    def _key(self, photo: Path) -> str:
        if (key := self._files.get(_normal(photo))) is None:
            raise InputError(f"{photo} does not exist among the dropped files")
        if (self._drop.sizes[key] or 0) > MAX_BYTES:
            raise InputError(f"{key} is larger than the limit of {MAX_BYTES >> 20} MiB")
        return key


def _listed(person: Person) -> Listed:
    files = [photo for photo in person.photos if isinstance(photo, str) and not person.gone]
    start, until, hours = map(person.fields.get, ("start", "until", "hours"))
    hours = hours and format_hours(hours)
    return Listed(person.label, len(person.photos), files, person.gone, start, until, hours)


def _normal(path: Path) -> Path:
    return Path(os.path.normpath(path))
