"""Faces in another spectrum, each with the same face in visible light."""

from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from heagg.errors import InputError, PhotoError
from heagg.faces.batches import Progress, map_photos
from heagg.faces.describer import Describer
from heagg.people import list_members

_LAYOUT = "give each person as many photos in source/NAME as in visible/NAME, in the same order"


@dataclass(frozen=True, eq=False)
class Pairs:
    """Aligned crops, one row for each pair. An unusable photo's crop is black."""

    person: NDArray[np.str_]
    source: NDArray[np.uint8]
    visible: NDArray[np.uint8]
    skipped: tuple[PhotoError, ...] = ()

    def __len__(self) -> int:
        return len(self.person)

    def select(self, rows: NDArray[Any]) -> Pairs:
        return Pairs(self.person[rows], self.source[rows], self.visible[rows], self.skipped)

    def whole(self) -> Pairs:
        """The pairs of which both photos are usable."""
        return self.select(is_usable(self.source) & is_usable(self.visible))


def is_usable(crops: NDArray[np.uint8]) -> NDArray[np.bool_]:
    return np.asarray(crops.any(axis=(1, 2, 3)))


def read_pairs(folder: Path, progress: Progress | None = None) -> Pairs:
    """Find and align the face in each photo alone, so the two cameras need no registration."""
    if not ((folder / "source").is_dir() and (folder / "visible").is_dir()):
        raise InputError(f"{folder} lacks the folders source and visible", _LAYOUT)
    source, visible = list_members([folder / "source"]), list_members([folder / "visible"])
    for name in sorted(source | visible):
        counts = len(source.get(name, ())), len(visible.get(name, ()))
        if counts[0] != counts[1]:
            message = "{}: {} has {} in source and {} in visible"
            raise InputError(message.format(folder, name, *counts), _LAYOUT)
    person = [name for name, photos in source.items() for _ in photos]
    photos = [photo for side in (source, visible) for name in source for photo in side[name]]
    describer = Describer()
    results = map_photos(describer.align, photos, progress)
    black = np.zeros((describer.spec.size, describer.spec.size, 3), np.uint8)
    crops = np.array([black if isinstance(each, PhotoError) else each for each in results])
    skipped = tuple(each for each in results if isinstance(each, PhotoError))
    pairs = Pairs(np.array(person), crops[: len(person)], crops[len(person) :], skipped)
    if not person or len(set(pairs.whole().person)) < 2:
        causes = "".join(f"\n{error}" for error in skipped[:3])
        raise InputError(f"{folder} has usable pairs of fewer than two people{causes}", _LAYOUT)
    return pairs
