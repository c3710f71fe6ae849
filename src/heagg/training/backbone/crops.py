"""Aligned faces for training a backbone, kept on disk as a large set does not fit in memory."""

import hashlib
import io
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import numpy as np
import torch
from numpy.typing import NDArray
from PIL import Image
from torch import Tensor

from heagg.errors import BadFilesError, InputError
from heagg.faces import (
    DEFAULT_DESCRIPTOR,
    Describer,
    DescriptorSet,
    DescriptorSpec,
    Progress,
    map_photos,
)
from heagg.files import write_atomically
from heagg.people import list_members


@dataclass(frozen=True)
class Crops:
    """One row for each photo: whom it shows, and where its crop is kept."""

    photo: NDArray[np.object_]
    person: NDArray[np.str_]
    crop: NDArray[np.object_]
    size: int

    @classmethod
    def plan(cls, photos: Path, cache: Path, size: int) -> Crops:
        rows = labelled_photos(photos)
        names = [stamp(photo) for photo, _ in rows]
        return cls(
            np.array([photo for photo, _ in rows], dtype=object),
            np.array([name for _, name in rows], dtype=str),
            np.array([cache / str(size) / n[:2] / f"{n}.jpg" for n in names], dtype=object),
            size,
        )

    def select(self, rows: NDArray[Any]) -> Crops:
        return Crops(self.photo[rows], self.person[rows], self.crop[rows], self.size)

    def align(self, progress: Progress) -> list[InputError]:
        """Write the crops that are not there yet, and give the errors of unusable photos."""
        missing = {
            p: crop for p, crop in zip(self.photo, self.crop, strict=True) if not crop.exists()
        }
        results = map_photos(lambda photo: self._write(photo, missing[photo]), missing, progress)
        return [error for error in results if error]

    def aligned(self) -> Crops:
        return self.select(np.array([crop.exists() for crop in self.crop], dtype=bool))

    def load(self, rows: NDArray[np.intp]) -> NDArray[np.uint8]:
        """Give `[rows, 3, size, size]`. Bytes cross to a GPU four times as fast as floats."""
        faces = [np.asarray(Image.open(crop)) for crop in self.crop[rows]]
        return np.stack(faces).transpose(0, 3, 1, 2)

    def describe(self, spec: DescriptorSpec, progress: Progress) -> DescriptorSet:
        """Describe the original photos, just as enrolment will."""
        results = Describer(spec).describe_all(self.photo, progress)
        if errors := [result for result in results if isinstance(result, InputError)]:
            raise BadFilesError(errors)
        return DescriptorSet.of(np.array(results), self.person, self.photo.astype(str), spec.sha256)

    def _write(self, photo: Path, crop: Path) -> None:
        face = Describer(replace(DEFAULT_DESCRIPTOR, size=self.size)).align(photo)
        file = io.BytesIO()
        Image.fromarray(face).save(file, "JPEG", quality=95, subsampling=0)
        crop.parent.mkdir(parents=True, exist_ok=True)
        write_atomically(crop, file.getvalue())


class LabelledCrops:
    """A source of crops with the number of the person in each, for softmax pre-training."""

    def __init__(self, crops: Crops, batch: int) -> None:
        names, self._label = np.unique(crops.person, return_inverse=True)
        self.people, self._crops, self._batch = len(names), crops, min(batch, len(self._label))

    def __call__(self, rng: np.random.Generator) -> tuple[Tensor, Tensor]:
        rows = rng.choice(len(self._label), self._batch, replace=False)
        return torch.as_tensor(self._crops.load(rows)), torch.as_tensor(self._label[rows])


def labelled_photos(data: Path) -> list[tuple[Path, str]]:
    return [(photo, person) for person, photos in list_members([data]).items() for photo in photos]


def stamp(path: Path) -> str:
    """A name that changes when the file is moved or edited, without reading it."""
    try:
        status = path.stat()
        state = (status.st_size, status.st_mtime_ns)
    except OSError:  # whoever opens it will say why
        state = (0, 0)
    return hashlib.sha256(repr((str(path.absolute()), state)).encode()).hexdigest()[:32]
