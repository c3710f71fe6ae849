"""From the paths that a user gives to photos, and to the members whom they show."""

import os
from collections.abc import Iterable, Iterator
from pathlib import Path

from heagg.errors import InputError
from heagg.people.member_list import LIST_SUFFIXES, read_member_list
from heagg.people.names import clean_name
from heagg.people.tree import DISK, Tree

Paths = Iterable[str | os.PathLike[str]]

_LITTER_NAMES = {
    "$recycle.bin",
    "@eadir",
    "__macosx",
    "desktop.ini",
    "ehthumbs.db",
    "ehthumbs_vista.db",
    "icon\r",
    "lost+found",
    "system volume information",
    "thumbs.db",
}
# Edit notes beside photos, and the download marks that Windows leaves on other file systems.
_LITTER_ENDINGS = (".aae", ".xmp", "zone.identifier", "thumbs.db:encryptable")


def list_photos(paths: Paths, tree: Tree = DISK) -> list[Path]:
    """Give `paths` in order, each folder replaced by the sorted files under it."""
    return [photo for path in paths for photo in _files_under(Path(path), tree)]


def list_members(paths: Paths, tree: Tree = DISK) -> dict[str, list[Path]]:
    """Give each member's photos, without opening them.

    A photo is one member, named by its stem. In a folder, each file is a member and each
    subfolder is a member with several photos, or none. A CSV file lists names and photos.
    """
    members: dict[str, dict[Path, None]] = {}
    for path in paths:
        for name, photos in _members_at(Path(path), tree):
            members.setdefault(name, {}).update(dict.fromkeys(photos))
    return {name: list(photos) for name, photos in members.items()}


def _members_at(path: Path, tree: Tree) -> Iterator[tuple[str, list[Path]]]:
    if tree.is_folder(path):
        for entry, is_folder in _entries(path, tree):
            child = path / entry
            if is_folder:
                yield _name(child.name, child), list(_files_under(child, tree))
            else:
                yield _name(child.stem, child), [child]
    elif path.suffix.lower() in LIST_SUFFIXES:
        for name, photos in read_member_list(path, tree):
            yield name, list_photos(photos, tree)
    else:
        yield _name(path.stem, path), [path]


def _name(text: str, path: Path) -> str:
    try:
        return clean_name(text)
    except InputError as error:
        raise InputError(f"{path}: {error}", "rename it") from None


def _files_under(path: Path, tree: Tree, ancestors: tuple[Path, ...] = ()) -> Iterator[Path]:
    if not tree.is_folder(path):
        yield path
    elif (real := tree.real(path)) not in ancestors:  # a link may lead back up
        for entry, is_folder in _entries(path, tree):
            if is_folder:
                yield from _files_under(path / entry, tree, (*ancestors, real))
            else:
                yield path / entry


def _entries(folder: Path, tree: Tree) -> list[tuple[str, bool]]:
    try:
        return sorted(entry for entry in tree.entries(folder).items() if not is_litter(entry[0]))
    except OSError as error:
        raise InputError(f"{folder} cannot be read: {error.strerror}") from None


def is_litter(name: str) -> bool:
    name = name.lower()
    return name.startswith((".", "~$")) or name in _LITTER_NAMES or name.endswith(_LITTER_ENDINGS)
