"""From the paths that a user gives to photos, and to the members whom they show."""

import os
from collections.abc import Iterable, Iterator
from pathlib import Path

from heagg.errors import InputError
from heagg.people.columns import ListFormat
from heagg.people.member_list import read_member_list
from heagg.people.names import clean_name
from heagg.people.person import Person, merge_people
from heagg.people.sheets import LIST_SUFFIXES, OTHER_LISTS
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
_CLIPS = ("mov", "mp4")


def list_photos(paths: Paths, tree: Tree = DISK) -> list[Path]:
    """Give `paths` in order, each folder replaced by the sorted files under it."""
    return [photo for path in paths for photo in _files_under(Path(path), tree)]


def list_people(paths: Paths, tree: Tree = DISK, format: ListFormat | None = None) -> list[Person]:
    """Give the people at `paths`, with their photos unopened.

    A photo is one person, named by its stem. In a folder, each file is a person and each
    subfolder is a person with several photos, or none. A list speaks for the folder that holds it.
    """
    format = format or ListFormat()
    return merge_people(person for path in paths for person in _people_at(Path(path), tree, format))


def list_members(paths: Paths, tree: Tree = DISK) -> dict[str, list[Path]]:
    """Give the photo files of each person whom no list marks as gone."""
    people = [person for person in list_people(paths, tree) if person.unclear or not person.gone]
    for person in people:
        if person.unclear:
            raise person.unclear
        if person.errors:
            raise person.errors[0]
        if not all(isinstance(photo, Path) for photo in person.photos):
            raise InputError(f"{person.row} holds a photo in base64", "list the photos' paths")
    return {person.label: list(dict.fromkeys(person.photos)) for person in people}


def one_person(folder: Path, tree: Tree) -> Person:
    """Give the person whose name a folder has, with all the files under it."""
    files = list(_files_under(folder, tree))
    if buried := next(filter(is_list, files), None):  # the photos beside it are of many people
        raise InputError(f"{buried} is a list, in one person's folder", "give the list itself")
    return Person(_name(folder.name, folder), list(files))


def is_list(path: Path) -> bool:
    return path.suffix.lower() in (*LIST_SUFFIXES, *OTHER_LISTS)


def _people_at(path: Path, tree: Tree, format: ListFormat) -> Iterator[Person]:
    if tree.is_folder(path):
        children = [(path / entry, is_folder) for entry, is_folder in _entries(path, tree)]
        lists = [child for child, is_folder in children if not is_folder and is_list(child)]
        if len(lists) > 1:
            names = ", ".join(each.name for each in lists)
            raise InputError(f"{path} holds several lists: {names}", "give the one that you mean")
        if lists:
            yield from _people_at(lists[0], tree, format)
            return
        for child, is_folder in children:
            yield (
                one_person(child, tree) if is_folder else Person(_name(child.stem, child), [child])
            )
    elif is_list(path):
        for person in read_member_list(path, tree, format):
            person.photos = [
                photo
                for cell in person.photos
                for photo in (_files_under(cell, tree) if isinstance(cell, Path) else [cell])
            ]
            yield person
    else:
        yield Person(_name(path.stem, path), [path])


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
        entries = sorted(entry for entry in tree.entries(folder).items() if not is_litter(entry[0]))
    except OSError as error:
        raise InputError(f"{folder} cannot be read: {error.strerror}") from None
    # A Live Photo is saved as a still and a clip of the same name.
    names = [name.lower().rpartition(".") for name, _ in entries]
    stills = {stem for stem, _, suffix in names if suffix not in _CLIPS}
    return [
        entry
        for entry, (stem, _, suffix) in zip(entries, names, strict=True)
        if suffix not in _CLIPS or stem not in stills
    ]


def is_litter(name: str) -> bool:
    name = name.lower()
    return name.startswith((".", "~$")) or name in _LITTER_NAMES or name.endswith(_LITTER_ENDINGS)
