"""Labeled Faces in the Wild, from the archive that its makers publish."""

import io
import tarfile
import zlib
from pathlib import Path, PurePosixPath

import numpy as np
from PIL import Image

from heagg.errors import InputError, PhotoError
from heagg.evaluation.split import with_test_part
from heagg.faces import Describer, DescriptorSet, Progress, map_photos

ARCHIVE = "lfw.tgz"

# The named person is the one in the middle of a photo of 250 pixels. Others may be larger.
MIDDLE = (45, 35, 205, 215)
_HINT = f"download {ARCHIVE}, the original images, from vis-www.cs.umass.edu/lfw"


def describe_lfw(
    path: Path, describer: Describer, progress: Progress | None = None
) -> DescriptorSet:
    """Describe the archive, or the one in the folder `path`, and mark the test half."""
    photos = _photos(path / ARCHIVE if path.is_dir() else path)

    def describe(name: PurePosixPath) -> np.ndarray:
        try:
            return describer.describe(Image.open(io.BytesIO(photos[name])).crop(MIDDLE))
        except (PhotoError, OSError) as error:
            raise PhotoError(f"{name}: {error}") from None

    results = dict(zip(photos, map_photos(describe, photos, progress), strict=True))
    usable = {name: each for name, each in results.items() if not isinstance(each, PhotoError)}
    if not usable:
        raise InputError(f"{path} holds none of LFW's photos", _HINT)
    people = DescriptorSet.of(
        np.array(list(usable.values())),
        np.array([name.parent.name for name in usable]),
        np.array([name.stem for name in usable]),
        describer.spec.sha256,
        skipped=tuple(each for each in results.values() if isinstance(each, PhotoError)),
    )
    return with_test_part(people)


def _photos(archive: Path) -> dict[PurePosixPath, bytes]:
    """Read the archive's JPEG files into memory, in order of their paths."""
    try:
        with tarfile.open(archive) as files:
            found = {
                PurePosixPath(entry.name): file.read()
                for entry in files
                if entry.name.endswith(".jpg") and (file := files.extractfile(entry))
            }
    except (OSError, EOFError, tarfile.TarError, zlib.error) as error:
        cause = getattr(error, "strerror", None) or "it is damaged, or is no tar archive"
        raise InputError(f"{archive} cannot be read: {cause}", _HINT) from None
    return dict(sorted(found.items()))
