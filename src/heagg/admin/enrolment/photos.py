"""Hashing the files of the people to enrol, and turning their photos into descriptors."""

import hashlib
import os
import stat
from collections.abc import Sequence
from dataclasses import dataclass, field
from itertools import islice

import numpy as np

from heagg.codes import Model
from heagg.codes.network import unit
from heagg.errors import InputError, PhotoError
from heagg.faces import Describer, DescriptorSpec, Maker, Progress, Source
from heagg.faces.describer import is_descriptor, source_name
from heagg.faces.unusable import UnusablePhoto
from heagg.faces.vectors import Descriptor
from heagg.people import Person

UNHASHED = b""  # among a member's hashes, it stands for photos that came from no file

_SAME_PHOTO_COSINE = 0.999
_HASH_BYTES = 16
_MOST_HASHED_BYTES = 2**27


@dataclass(frozen=True)
class DescribedPhotos:
    """A person's usable photos, with the hashes of their files, and an error for each other."""

    descriptors: np.ndarray | None
    hashes: frozenset[bytes]
    errors: list[InputError]


@dataclass
class PhotoCache:
    """Hashes and describes each person's photos once, however often a change is tried."""

    maker: Maker | None
    progress: Progress | None
    _hashes: dict[str, list[bytes | None]] = field(default_factory=dict)
    _albums: dict[tuple[DescriptorSpec, str], DescribedPhotos] = field(default_factory=dict)

    def hashes(self, person: Person) -> list[bytes | None]:
        """Give the hash of each photo, or None for one that is no readable file."""
        if person.label not in self._hashes:
            self._hashes[person.label] = list(map(hash_photo, person.photos))
        return self._hashes[person.label]

    def describe(self, model: Model, people: Sequence[Person]) -> dict[str, DescribedPhotos]:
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
            album = DescribedPhotos(
                descriptors, frozenset(each or UNHASHED for each in hashes), errors
            )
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
