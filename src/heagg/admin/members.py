"""From the names and photos that an administrator gives to the members of a roster."""

import os
from collections.abc import Iterable, Mapping, Sequence
from itertools import islice
from pathlib import Path

import numpy as np

from heagg.client.home import PathLike
from heagg.codes import Member
from heagg.errors import InputError
from heagg.faces import Describer, DescriptorSpec, Progress, Source
from heagg.people import clean_name, list_members, name_key

type People = Mapping[str, Source | Sequence[Source]] | PathLike | Iterable[PathLike]

_SAME_PHOTO_COSINE = 0.999


def list_people(people: People) -> dict[str, list[Source]]:
    """Each member's photos, under the first spelling of their name."""
    given: Mapping[str, Source | Sequence[Source]]
    if isinstance(people, Mapping):
        given = people
    else:
        paths = [people] if isinstance(people, str | os.PathLike) else people
        given = list_members([Path(path) for path in paths])
    spellings: dict[str, str] = {}
    listed: dict[str, list[Source]] = {}
    for typed, photos in given.items():
        name = spellings.setdefault(name_key(clean_name(typed)), clean_name(typed))
        several = isinstance(photos, list | tuple) or getattr(photos, "ndim", 0) in (2, 4)
        listed.setdefault(name, []).extend(photos if several else [photos])  # type: ignore[arg-type,list-item]
    if not listed:
        raise InputError("there is nobody to enrol", "give photos, or a folder or CSV list of them")
    return listed


def describe_people(
    spec: DescriptorSpec, listed: Mapping[str, Sequence[Source]], progress: Progress | None
) -> tuple[list[Member], list[InputError]]:
    """The members who have a usable photo, and an error for each photo that is not."""
    sources = [source for photos in listed.values() for source in photos]
    results = iter(Describer(spec).describe_all(sources, progress))
    members, errors = [], list[InputError]()
    for name, photos in listed.items():
        good = []
        for photo, result in zip(photos, islice(results, len(photos)), strict=True):
            if not isinstance(result, InputError):
                good.append(result)
            elif isinstance(photo, str | os.PathLike):
                errors.append(result)
            else:
                errors.append(InputError(f"{name}: {result}", result.hint))
        if good:
            members.append(Member(name, _distinct(np.array(good))))
        elif not photos:
            errors.append(InputError(f"{name} has no photo"))
    return members, errors


def merge(
    current: Sequence[Member], arriving: Sequence[Member], replace_photos: bool
) -> tuple[dict[str, Member], list[str], list[str]]:
    """Join arrivals to a roster. Give everyone by name key, the added names and the updated."""
    everyone: dict[str, Member] = {}
    for member in current:  # a stored group may hold two spellings with one key, and keeps both
        key = name_key(member.name)
        everyone[f"{key}\0{member.name}" if key in everyone else key] = member
    added, updated = [], []
    for member in arriving:
        known = everyone.setdefault(name_key(member.name), member)
        if known is member:
            added.append(member.name)
            continue
        union = _distinct(np.concatenate((known.descriptors, member.descriptors)))
        photos = member.descriptors if replace_photos else union
        if not len(photos) == len(union) == len(known.descriptors):
            everyone[name_key(member.name)] = Member(known.name, photos)
            updated.append(known.name)
    return everyone, added, updated


def _distinct(descriptors: np.ndarray) -> np.ndarray:
    """Drop repeats of a photo, which would outweigh the member's other photos."""
    if len(descriptors) == 1:
        return descriptors
    repeats = np.tril(descriptors @ descriptors.T > _SAME_PHOTO_COSINE, -1).any(axis=1)
    distinct: np.ndarray = descriptors[~repeats]
    return distinct
