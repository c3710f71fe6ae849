"""From any pixel format to 8-bit sRGB, as a viewer would show it."""

import io
from contextlib import suppress
from functools import lru_cache
from typing import TYPE_CHECKING

import numpy as np
from PIL import Image

from heagg.faces.unusable import UnusablePhoto

if TYPE_CHECKING:
    from PIL.ImageCms import ImageCmsTransform


def to_8_bits(image: Image.Image) -> Image.Image:
    """Give a mode that can be resampled: L, RGB or CMYK. Transparency becomes white."""
    if image.mode == "F" or image.mode.startswith("I"):
        return _narrowed(image)
    if image.has_transparency_data:
        image = image if image.mode in ("LA", "RGBA") else image.convert("RGBA")
        paper = Image.new(image.mode[:-1], image.size, "white")
        paper.paste(image, mask=image)
        return paper
    return image if image.mode in ("L", "RGB", "CMYK") else image.convert("RGB")


def to_srgb(image: Image.Image, profile: bytes | None) -> Image.Image:
    if profile and (transform := _transform(profile, image.mode)):
        return transform.apply(image)
    return image if image.mode == "RGB" else image.convert("RGB")


def _narrowed(image: Image.Image) -> Image.Image:
    """Scale deep grey to 8 bits, where Pillow's own conversion would clip it."""
    values = np.asarray(image)
    if image.mode == "F" or values.min() < 0 or values.max() > 0xFFFF:
        raise UnusablePhoto(
            "has floating-point or 32-bit pixels, whose range is unknown",
            "save it with 8 or 16 bits a channel",
        )
    return Image.fromarray((values >> 8).astype(np.uint8))


@lru_cache(maxsize=4)  # one camera's photos share a profile
def _transform(profile: bytes, mode: str) -> ImageCmsTransform | None:
    from PIL import ImageCms

    # Like viewers, ignore a profile that is damaged or was left over from another mode.
    with suppress(ImageCms.PyCMSError):
        srgb = ImageCms.createProfile("sRGB")
        shareable = ImageCms.Flags.NOCACHE
        return ImageCms.buildTransform(io.BytesIO(profile), srgb, mode, "RGB", flags=shareable)
    return None
