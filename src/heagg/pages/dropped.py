"""The files dropped on the console, listed as `heagg enroll` would list them on a disk."""

import os
from collections import defaultdict
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path

from heagg.faces.photo import MAX_BYTES
from heagg.people import list_members
from heagg.people.listing import is_litter
from heagg.people.sheets import LIST_SUFFIXES
from heagg.people.tree import Tree

_TOP = Path()


@dataclass(frozen=True)
class Listed:
    """`photos` are the page's own paths. `errors` names those that need no upload to fail."""

    name: str
    photos: list[str]
    errors: list[str]


class Dropped(Tree):
    """`sizes` has None for a folder. Nothing here reads the disk, whatever a list names."""

    def __init__(self, sizes: Mapping[str, int | None], lists: Mapping[str, bytes]) -> None:
        self._sizes, self._lists = sizes, lists
        self._files = {_normal(Path(key)): key for key, size in sizes.items() if size is not None}
        self._folders: dict[Path, dict[str, bool]] = defaultdict(dict)
        for path in (_normal(Path(key)) for key in sizes):
            for each in (path, *path.parents)[:-1]:
                self._folders[each.parent][each.name] = each not in self._files
            if path not in self._files:
                self._folders.setdefault(path, {})

    def exists(self, path: Path) -> bool:
        return self.is_folder(path) or _normal(path) in self._files

    def is_folder(self, path: Path) -> bool:
        return _normal(path) in self._folders

    def entries(self, folder: Path) -> dict[str, bool]:
        return self._folders[_normal(folder)]

    def real(self, folder: Path) -> Path:
        return _normal(folder)

    def read(self, path: Path) -> bytes:
        return self._lists.get(self._files[_normal(path)], b"")

    def members(self) -> list[Listed]:
        """Beside a list, the other files are its photos. Otherwise each is a path to enrol."""
        paths = [Path(name) for name in sorted(self.entries(_TOP)) if not is_litter(name)]
        lists = [p for p in paths if p.suffix.lower() in LIST_SUFFIXES and not self.is_folder(p)]
        members = []
        for name, photos in list_members(lists or paths, self).items():
            member = Listed(name, [], [] if photos else [f"{name} has no photo"])
            for photo in map(str, photos):
                if (key := self._files.get(_normal(Path(photo)))) is None:
                    member.errors.append(f"{photo} does not exist among the dropped files")
                elif (self._sizes[key] or 0) > MAX_BYTES:
                    member.errors.append(f"{key} is larger than the limit of {MAX_BYTES >> 20} MiB")
                else:
                    member.photos.append(key)
            members.append(member)
        return members


def _normal(path: Path) -> Path:
    return Path(os.path.normpath(path))
