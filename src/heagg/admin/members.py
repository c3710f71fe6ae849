"""Finding people among a roster's members, and turning their photos into descriptors."""

import hashlib
import os
import stat
from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from itertools import islice

import numpy as np

from heagg.client.home import PathLike
from heagg.codes import Member, Model
from heagg.codes.network import unit
from heagg.errors import InputError, PhotoError
from heagg.faces import Describer, DescriptorSpec, Maker, Progress, Source
from heagg.faces.describer import is_descriptor, source_name
from heagg.faces.unusable import UnusablePhoto
from heagg.faces.vectors import Descriptor
from heagg.people import ListFormat, Person, clean_name, list_people, name_key
from heagg.people.names import clean_id
from heagg.people.person import merge_people

type People = Mapping[str, Source | Sequence[Source]] | PathLike | Iterable[PathLike | Person]

UNHASHED = b""  # among a member's hashes, it stands for photos that came from no file

_SAME_PHOTO_COSINE = 0.999
_HASH_BYTES = 16
_MOST_HASHED_BYTES = 2**27


def gather_people(people: People, format: ListFormat) -> list[Person]:
    """Give each person once, under the first spelling of their name."""
    if isinstance(people, Mapping):
        found = [Person(clean_name(name), _as_list(photos)) for name, photos in people.items()]
    else:
        given = [people] if isinstance(people, str | os.PathLike) else list(people)
        found = [each for each in given if isinstance(each, Person)]
        found += list_people(
            (each for each in given if not isinstance(each, Person)), format=format
        )
    if not found:
        raise InputError("there is nobody to enrol", "give photos, or a folder or list of them")
    return merge_people(found)


def _as_list(photos: Source | Sequence[Source]) -> list[Source]:
    several = isinstance(photos, list | tuple) or getattr(photos, "ndim", 0) in (2, 4)
    return list(photos) if several else [photos]  # type: ignore[arg-type,list-item]


def plain_name(member: Member) -> str:
    """Give a member's name without their ID."""
    return member.name.removesuffix(f" ({member.details.id})") if member.details.id else member.name


class MemberIndex:
    """A roster's members by their whole name, their ID, and their name without the ID.

    Each gives a list: names repeat, and an old roster may hold two spellings with one key.
    """

    def __init__(self, members: Iterable[Member]) -> None:
        self.by_label = defaultdict[str, list[Member]](list)
        self.by_id = defaultdict[str, list[Member]](list)
        self.by_name = defaultdict[str, list[Member]](list)
        for member in members:
            self.by_label[name_key(member.name)].append(member)
            if member.details.id:
                self.by_id[name_key(member.details.id)].append(member)
                self.by_name[name_key(plain_name(member))].append(member)

    def find(self, text: str) -> list[Member]:
        """Give whoever an administrator may mean by a name or an ID."""
        key = name_key(text)
        found = self.by_label.get(key) or self.by_name.get(key)
        return found or self.by_id.get(name_key(clean_id(text)), [])


def ruled_out(members: Sequence[Member], people: Sequence[Person]) -> list[Member]:
    """Give the members who have neither the name nor a photo of any of these people."""
    names = {name_key(person.name) for person in people}
    hashes = {hash_photo(photo) for person in people for photo in person.photos}
    return [
        member
        for member in members
        if name_key(plain_name(member)) not in names and not member.details.photo_hashes & hashes
    ]


def refuse_namesakes(text: str, members: Sequence[Member]) -> None:
    if len({name_key(member.details.id) for member in members if member.details.id}) > 1:
        names = " or ".join(sorted({member.name for member in members}))
        raise InputError(f"{text} could be {names}", "give the ID")


@dataclass(frozen=True)
class Album:
    """A person's usable photos, with the hashes of their files, and an error for each other."""

    descriptors: np.ndarray | None
    hashes: frozenset[bytes]
    errors: list[InputError]


@dataclass
class Albums:
    """Hashes and describes each person's photos once, however often a change is tried."""

    maker: Maker | None
    progress: Progress | None
    _hashes: dict[str, list[bytes | None]] = field(default_factory=dict)
    _albums: dict[tuple[DescriptorSpec, str], Album] = field(default_factory=dict)

    def hashes(self, person: Person) -> list[bytes | None]:
        """Give the hash of each photo, or None for one that is no readable file."""
        if person.label not in self._hashes:
            self._hashes[person.label] = list(map(hash_photo, person.photos))
        return self._hashes[person.label]

    def describe(self, model: Model, people: Sequence[Person]) -> dict[str, Album]:
        spec = model.descriptor
        new = [person for person in people if (spec, person.label) not in self._albums]
        sources = [photo for person in new for photo in person.photos]
        described = Describer(spec, self.maker, enrolling=True).describe_all(sources, self.progress)
        results = iter(_recognisable(model, sources, described))
        for person in new:
            good, hashes, errors = [], set(), list(person.errors)
            each = islice(results, len(person.photos))
            for photo, hash, result in zip(person.photos, self.hashes(person), each, strict=True):
                if not isinstance(result, InputError):
                    good.append(result)
                    hashes.add(hash)
                elif isinstance(photo, str | os.PathLike):
                    errors.append(result)
                else:
                    errors.append(InputError(f"{person.label}: {result}", result.hint))
            if not (good or errors):
                errors.append(InputError(f"{person.label} has no photo"))
            descriptors = distinct(np.array(good)) if good else None
            album = Album(descriptors, frozenset(each or UNHASHED for each in hashes), errors)
            self._albums[spec, person.label] = album
        return {person.label: self._albums[spec, person.label] for person in people}


def _recognisable(
    model: Model, sources: Sequence[Source], results: list[Descriptor | PhotoError]
) -> list[Descriptor | PhotoError]:
    """Put an error in the place of each descriptor that cannot identify anyone."""
    faces = {n: face for n, face in enumerate(results) if not isinstance(face, PhotoError)}
    scores = model.recognisability(np.array(list(faces.values()))) if faces else ()
    for number, score in zip(faces, scores, strict=True):
        if score <= 0:
            hint = "use a sharp, evenly lit photo of the uncovered face, not a scan or a print"
            if is_descriptor(sources[number]):
                hint += "; another network's vectors need a model from `heagg fit`"
            results[number] = UnusablePhoto(
                "shows too little of what tells this face from others, and would let strangers in",
                hint,
                "too blurred",
            ).of(source_name(sources[number]))
    return results


def hash_photo(photo: Source) -> bytes | None:
    if isinstance(photo, bytes):
        return hashlib.sha256(photo).digest()[:_HASH_BYTES]
    if not isinstance(photo, str | os.PathLike):
        return None
    try:
        status = os.stat(photo)  # noqa: PTH116 (a Path costs as much again)
        if not (stat.S_ISREG(status.st_mode) and 0 < status.st_size <= _MOST_HASHED_BYTES):
            return None  # opening a pipe would use it up
        with open(photo, "rb", buffering=0) as file:  # noqa: PTH123
            return hash_photo(file.read(status.st_size))
    except OSError, ValueError:
        return None


def distinct(descriptors: np.ndarray) -> np.ndarray:
    """Drop repeats of a photo, which would outweigh the member's other photos."""
    if len(descriptors) == 1:
        return descriptors
    directions = unit(descriptors)
    repeats = np.tril(directions @ directions.T > _SAME_PHOTO_COSINE, -1).any(axis=1)
    kept: np.ndarray = descriptors[~repeats]
    return kept
