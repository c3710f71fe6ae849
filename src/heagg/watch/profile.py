"""What a device knows of its one user: a linear classifier of them against everyone else."""

import math
from collections.abc import Iterable
from dataclasses import dataclass
from pathlib import Path
from typing import Annotated, Any, Literal

import msgspec
import numpy as np
from numpy.typing import NDArray

from heagg.codes.network import unit
from heagg.codes.population import Population
from heagg.errors import BadFilesError, InputError
from heagg.faces import DEFAULT_DESCRIPTOR, Describer, Source
from heagg.files import write_atomically

Floats = NDArray[np.floating[Any]]

DIMENSION = DEFAULT_DESCRIPTOR.dimension
PROFILE_FILE = "watch.profile"

_RIDGE = 0.002  # about the variance of one direction between a person's photos
_MAX_BYTES = 2**16


@dataclass(frozen=True, eq=False)
class Cohort:
    """Other people: their mean descriptor, and the covariance of one person's photos."""

    mean: Floats
    within: Floats

    @classmethod
    def default(cls) -> Cohort:
        people = Population.default()
        return cls(people.mean, people.within.T @ people.within)


class Profile(msgspec.Struct, frozen=True, kw_only=True, forbid_unknown_fields=True):
    """A score counts standard deviations above a stranger's. The weights are a face template."""

    version: Literal[1] = 1
    descriptor_sha256: str = DEFAULT_DESCRIPTOR.sha256
    weights: Annotated[list[float], msgspec.Meta(min_length=DIMENSION, max_length=DIMENSION)]
    offset: float

    def __repr__(self) -> str:
        return "Profile(...)"

    @classmethod
    def fit(cls, faces: Floats, cohort: Cohort | None = None) -> Profile:
        """Fisher's discriminant: it discounts the ways in which one person's photos differ."""
        cohort = cohort or Cohort.default()
        within = cohort.within + _RIDGE * np.eye(DIMENSION)
        return cls.along(np.linalg.solve(within, faces.mean(axis=0) - cohort.mean), cohort)

    @classmethod
    def along(cls, direction: Floats, cohort: Cohort) -> Profile:
        between = Population.default().between
        spread = direction @ (cohort.within + between.T @ between) @ direction
        weights = direction / math.sqrt(spread)
        return cls(weights=weights.tolist(), offset=float(weights @ cohort.mean))

    @classmethod
    def load(cls, path: Path) -> Profile:
        try:
            with path.open("rb") as file:
                profile = msgspec.json.decode(file.read(_MAX_BYTES), type=cls)
        except FileNotFoundError:
            raise InputError(f"there is no {path}", "`heagg watch enroll` makes it") from None
        except (msgspec.DecodeError, UnicodeDecodeError) as error:
            raise InputError(f"{path} is not a profile: {error}", "enrol again") from None
        if profile.descriptor_sha256 != DEFAULT_DESCRIPTOR.sha256:
            raise InputError(f"{path} is for another descriptor network", "enrol again")
        return profile

    def to_bytes(self) -> bytes:
        return msgspec.json.encode(self)

    def save(self, path: Path) -> None:
        write_atomically(path, self.to_bytes())

    def score(self, descriptors: Floats) -> Floats:
        return np.asarray(unit(descriptors) @ np.array(self.weights) - self.offset)


def describe_user(photos: Iterable[Source]) -> Floats:
    results = Describer().describe_all(photos)
    if errors := [result for result in results if isinstance(result, InputError)]:
        raise BadFilesError(errors)
    return one_person(np.array(results))


def one_person(faces: Floats) -> Floats:
    """Refuse a mix of people, each of whom would pass for the user."""
    if not len(faces):
        raise InputError("there is no face to enrol", "face the camera, in even light")
    faces = unit(faces)
    centre = faces[(faces @ faces.sum(axis=0)).argmax()]
    kin = faces @ centre >= DEFAULT_DESCRIPTOR.same_person
    if (faces @ unit(faces[kin].mean(axis=0)) < DEFAULT_DESCRIPTOR.same_person).any():
        raise InputError("the faces to enrol are not all one person's", "enrol one user, alone")
    return faces
