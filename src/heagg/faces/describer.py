"""The one way from anything that shows a face to its descriptor."""

import os
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Any, get_args

import numpy as np
from numpy.typing import NDArray

from heagg.errors import PhotoError
from heagg.faces.batches import Progress, map_photos
from heagg.faces.framing import Framing
from heagg.faces.spec import DEFAULT_DESCRIPTOR, DescriptorSpec, Maker
from heagg.faces.unusable import UnusablePhoto
from heagg.faces.vectors import NPY_MAGIC, Descriptor, checked_descriptor, parse_npy

if TYPE_CHECKING:
    from PIL.Image import Image

type Source = str | os.PathLike[str] | bytes | Image | NDArray[Any]

MAX_NPY_BYTES = 1_000_000


class HeldFile(bytes):
    """The contents of a file that is not on this disk. It is judged and named as that file."""

    name: str


class HeldDescriptor(np.ndarray):
    """A descriptor that errors name as the file that it was made from."""

    name: str


@dataclass(frozen=True)
class Describer:
    """Makes descriptors. It holds no state, so threads and processes can share it.

    `maker` is the network that is said to have made any ready-made descriptors, or None if nobody
    has said. Another network's would pass for look-alikes of one another. With `enrolling`, a
    drawing is refused.
    """

    spec: DescriptorSpec = DEFAULT_DESCRIPTOR
    maker: Maker | None = "model"
    enrolling: bool = False

    def describe(self, source: Source) -> Descriptor:
        """Give the descriptor of the dominant face, or raise a PhotoError."""
        with _naming(source):
            if is_descriptor(source):
                descriptor = checked_descriptor(_read_descriptor(source), self.spec.dimension)
                self._check_maker()
                return descriptor
            if not self.spec.takes_photos:
                raise UnusablePhoto(
                    "is a photo, and the model was fitted to vectors",
                    "give a .npy from the same network, or use `heagg fit --network`",
                )
        face = self.align(source)
        if self.enrolling:
            from heagg.faces.detection.quality import check_not_drawn

            with _naming(source):
                check_not_drawn(face)
        return self.describe_aligned(face)

    def describe_aligned(self, face: NDArray[np.uint8]) -> Descriptor:
        from heagg.faces.networks.descriptor import run_descriptor_network

        return run_descriptor_network(self.spec, face)

    def align(self, source: Source) -> NDArray[np.uint8]:
        """Give the dominant face on the ArcFace template, as size×size×3 RGB."""
        return crop_face(source, Framing(self.spec.size))[0]

    def describe_all(
        self, sources: Iterable[Source], progress: Progress | None = None
    ) -> list[Descriptor | PhotoError]:
        """Give a descriptor or an error for each source, in order, using every core."""
        # Handing a descriptor to a thread would cost more than checking it.
        return map_photos(self.describe, sources, progress, is_quick=is_descriptor)

    def _check_maker(self) -> None:
        if self.maker == "sface" and not self.spec.is_sface:
            raise UnusablePhoto(
                "is said to be SFace's, and the model is for another network",
                "if the model's own network made it, pass --descriptors model",
            )
        if self.maker not in get_args(Maker) and self.spec.takes_photos:
            network, word = ("SFace", "sface") if self.spec.is_sface else ("the model's", "model")
            raise UnusablePhoto(
                "is a bare vector, which does not say what network made it",
                f'if that was {network}, pass --descriptors {word} (descriptors="{word}" in '
                "Python); for another network's vectors, make a model with `heagg fit`",
            )


def crop_face(source: Source, *framings: Framing) -> list[NDArray[np.uint8]]:
    """Find the dominant face once, and give an RGB crop of it for each framing."""
    with _naming(source):
        if is_descriptor(source):
            raise UnusablePhoto("is a descriptor, where a photo is needed")
        from heagg.faces.detection.finder import framed_face

        return framed_face(source, framings)


def is_descriptor(source: Source) -> bool:
    if isinstance(source, HeldFile):
        source = source.name
    if isinstance(source, np.ndarray):
        return source.ndim < 3
    if isinstance(source, bytes):
        return source.startswith(NPY_MAGIC)
    return isinstance(source, str | os.PathLike) and os.fspath(source).lower().endswith(".npy")


def _read_descriptor(source: Source) -> NDArray[Any]:
    if isinstance(source, str | os.PathLike):
        with open(source, "rb", buffering=0) as file:  # noqa: PTH123 (a Path costs as much again)
            size = os.fstat(file.fileno()).st_size
            if size > MAX_NPY_BYTES:
                raise UnusablePhoto(f"has {size:,} bytes, too many for one descriptor")
            source = file.read(size)
    if not isinstance(source, bytes):
        return np.asarray(source)
    if not source.startswith(NPY_MAGIC):
        raise UnusablePhoto(
            "is pickled, or otherwise not a .npy file" if source else "is empty",
            "save a plain array of numbers with numpy.save",
        )
    return parse_npy(source)


@contextmanager
def _naming(source: Source) -> Iterator[None]:
    try:
        yield
    except UnusablePhoto as refusal:
        raise refusal.of(source_name(source)) from None
    except FileNotFoundError:
        raise PhotoError(f"{source_name(source)} does not exist") from None
    except OSError as error:
        raise PhotoError(f"{source_name(source)} cannot be read: {error.strerror}") from None
    except ValueError:
        if isinstance(source, str | os.PathLike) and not Path(source).exists():
            raise PhotoError(f"{source_name(source)} is not a possible file name here") from None
        raise


def source_name(source: Source) -> str:
    if isinstance(source, HeldFile | HeldDescriptor):
        return source.name
    if isinstance(source, str | os.PathLike):
        return str(Path(source))
    return "the array" if is_descriptor(source) else "the photo"
