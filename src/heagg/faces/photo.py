"""The one place where photos are decoded, and no more finely than each look at them needs."""

import io
import math
import os
import re
from collections.abc import Iterator
from contextlib import contextmanager
from typing import IO, Any

import numpy as np
from numpy.typing import NDArray
from PIL import ExifTags, Image, UnidentifiedImageError

from heagg.faces.colour import to_8_bits, to_srgb
from heagg.faces.formats import MOST_BYTES_A_PIXEL, SMALLER, check_length, check_pixels, open_image
from heagg.faces.unusable import UnusablePhoto

# For each EXIF orientation: how to turn it upright, and whether that reverses the stored x and y.
_TURNS = {
    2: (Image.Transpose.FLIP_LEFT_RIGHT, (True, False)),
    3: (Image.Transpose.ROTATE_180, (True, True)),
    4: (Image.Transpose.FLIP_TOP_BOTTOM, (False, True)),
    5: (Image.Transpose.TRANSPOSE, (False, False)),
    6: (Image.Transpose.ROTATE_270, (False, True)),
    7: (Image.Transpose.TRANSVERSE, (True, True)),
    8: (Image.Transpose.ROTATE_90, (True, False)),
}
_SIDEWAYS = (5, 6, 7, 8)
_ADDRESS = re.compile(r"https?:[/\\]", re.IGNORECASE)
# A second decoding costs nearly as much as the first, so the first has enough pixels for most
# faces: half the long side, within these bounds. A view may enlarge them a little.
_FIRST_DECODE, _MOST_ENLARGING = (960, 2000), 1.4
_ROUGH_FROM = 1.5  # with less shrinking, uneven samples would show


class Photo:
    """An upright sRGB photo. `size` and all positions count its full-resolution pixels."""

    def __init__(self, source: IO[bytes] | Image.Image) -> None:
        self._source = source
        with _refusing_damage():
            image = self._open()
            longest = max(image.size)
            self._decode(image, float(np.clip(longest // 2, *_FIRST_DECODE)) / longest)
            self._orientation = image.getexif().get(ExifTags.Base.Orientation, 1)
        self._profile = image.info.get("icc_profile")
        self._axes = [1, 0] if self._orientation in _SIDEWAYS else [0, 1]
        self.size = self._stored_size[self._axes]
        self.corners = np.array([(0, 0), self.size], np.float64)

    def view(self, corners: NDArray[Any], scale: float, *, rough: bool = False) -> Image.Image:
        """Give the part between two corners, which lie inside the photo, resized by `scale`.

        A `rough` view averages just four samples for each pixel, which is good enough to search.
        """
        if self._reduction > 1 and scale * self._reduction > _MOST_ENLARGING:
            with _refusing_damage():
                self._decode(self._open(), scale / _MOST_ENLARGING)
        turn, is_reversed = _TURNS.get(self._orientation, (None, False))
        stored = corners[:, self._axes]
        stored = np.where(is_reversed, self._stored_size - stored[::-1], stored)
        width, height = (max(1, round(side * scale)) for side in stored[1] - stored[0])
        left, top, right, bottom = stored.ravel() / self._reduction
        box, shrinking = (left, top, right, bottom), (right - left) / width
        if rough and shrinking > _ROUGH_FROM:
            image = self._pixels.resize(
                (2 * width, 2 * height), Image.Resampling.NEAREST, box
            ).reduce(2)
        else:
            kernel = Image.Resampling.BILINEAR if shrinking > 2 else Image.Resampling.BICUBIC
            image = self._pixels.resize((width, height), kernel, box, reducing_gap=1.5)
        return to_srgb(image if turn is None else image.transpose(turn), self._profile)

    def _open(self) -> Image.Image:
        image = self._source if isinstance(self._source, Image.Image) else open_image(self._source)
        check_pixels(image)
        return image

    def _decode(self, image: Image.Image, scale: float) -> None:
        full, self._reduction = image.size, 1
        # JPEG can decode straight to a half, a quarter or an eighth. A caller's image is left be.
        if image is not self._source and image.format in ("JPEG", "MPO"):
            wanted = max(1, int(full[0] * scale)), max(1, int(full[1] * scale))
            if draft := image.draft(None, wanted):
                self._reduction = round(full[0] / draft[1][2])
        try:
            image.load()
        except Exception:
            # Decoders report a lack of memory as damage. This raises MemoryError if it was one.
            np.empty(math.prod(full) * MOST_BYTES_A_PIXEL, np.uint8)
            raise
        self._stored_size = np.array(full if self._reduction > 1 else image.size)
        self._pixels = to_8_bits(image)


@contextmanager
def open_photo(source: object) -> Iterator[Photo]:
    if isinstance(source, np.ndarray):
        if source.dtype != np.uint8 or source.shape[2:] != (3,):
            raise UnusablePhoto(
                f"is an array of {source.shape} {source.dtype}, not H×W×3 uint8 RGB"
            )
        source = Image.fromarray(source)
    if isinstance(source, Image.Image):
        yield Photo(source)
    elif isinstance(source, bytes):
        check_length(len(source))
        yield Photo(io.BytesIO(source))
    elif isinstance(source, str | os.PathLike):
        if _ADDRESS.match(os.fspath(source)):
            raise UnusablePhoto("is a web address, and nothing is fetched", "download the photo")
        check_length(os.stat(source).st_size)  # noqa: PTH116
        with open(source, "rb") as file:  # noqa: PTH123
            yield Photo(file)
    else:
        raise UnusablePhoto(
            f"is a {type(source).__name__}, not a path, bytes, PIL image or NumPy array"
        )


@contextmanager
def _refusing_damage() -> Iterator[None]:
    try:
        yield
    except UnusablePhoto:
        raise
    except UnidentifiedImageError:
        raise UnusablePhoto(
            "is not an image, or is too damaged to read",
            "use JPEG, PNG, HEIC, WebP, AVIF, TIFF or BMP",
        ) from None
    except MemoryError:
        raise UnusablePhoto("does not fit in memory", SMALLER) from None
    except Exception as error:  # each decoder has its own errors
        raise UnusablePhoto(f"is truncated or damaged ({str(error).strip()})") from None
