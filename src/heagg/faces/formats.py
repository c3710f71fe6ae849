"""Which files are photos, and how large a photo of each format may be."""

import math
import re
from typing import IO

from PIL import ExifTags, Image
from pillow_heif import register_heif_opener

from heagg.faces.unusable import UnusablePhoto

MAX_BYTES = 256 * 2**20
MOST_BYTES_A_PIXEL = 12  # what the hungriest decoder needs
SMALLER = "save a smaller copy"
# Phones save 200 megapixels as JPEG or HEIC. Other formats stop at about 1 GB of memory or less.
MAX_MEGAPIXELS = {
    "JPEG": 250,
    "HEIF": 210,
    "PNG": 125,
    "TIFF": 125,
    "BMP": 125,
    "PPM": 125,
    "AVIF": 65,
    "WEBP": 65,
    "GIF": 25,
}
_MAX_PROGRESSIVE_MEGAPIXELS = 110  # all its coefficients are held, however small it is decoded
_ANY_MAX_MEGAPIXELS = max(MAX_MEGAPIXELS.values())

_RAW = "is a camera's RAW file", "export it as a JPEG"
_OTHER_KINDS = {
    rb"II\*\0.{4}CR|IIR[OS]|MMOR|IIU\0|FUJIFILMCCD|FOVb|.{4}ftypcrx ": _RAW,
    rb".{4}ftyp(qt  |mp4|isom|M4V|3gp)|\x1aE\xdf\xa3": ("is a video", "give a still photo"),
    rb"(\xef\xbb\xbf)?(?i:BEGIN:VCARD)": ("is a vCard", "save the contact's photo as a file"),
    rb"%PDF": ("is a PDF", "save the photo in it as a JPEG"),
}
_SENSOR_DATA = (32803, 34892)  # the photometric interpretations of RAW pixels

register_heif_opener(thumbnails=False, depth_images=False, aux_images=False)
if Image.MAX_IMAGE_PIXELS:  # Pillow's own limit is below what a 200-megapixel phone saves
    Image.MAX_IMAGE_PIXELS = max(Image.MAX_IMAGE_PIXELS, _ANY_MAX_MEGAPIXELS * 10**6)


def open_image(file: IO[bytes]) -> Image.Image:
    """Read a photo's header. Refuse a RAW file, video, vCard or PDF, saying which it is."""
    file.seek(0)
    start = file.read(16)
    for signature, (cause, hint) in _OTHER_KINDS.items():
        if re.match(signature, start, re.DOTALL):
            raise UnusablePhoto(cause, hint)
    if start.startswith((b"II*\0", b"MM\0*")) and _is_raw(file):
        raise UnusablePhoto(*_RAW)
    try:
        return Image.open(file, formats=tuple(MAX_MEGAPIXELS))
    except Image.DecompressionBombError:
        raise _too_large(_ANY_MAX_MEGAPIXELS, "any photo") from None


def check_pixels(image: Image.Image) -> None:
    kind = "JPEG" if image.format == "MPO" else image.format or "any photo"
    limit = MAX_MEGAPIXELS.get(kind, _ANY_MAX_MEGAPIXELS)
    if kind == "JPEG" and image.info.get("progressive"):
        kind, limit = "progressive JPEG", _MAX_PROGRESSIVE_MEGAPIXELS
    if math.prod(image.size) > limit * 10**6:
        raise _too_large(limit, kind)
    if not math.prod(image.size):
        raise UnusablePhoto("is empty")


def check_length(length: int) -> None:
    if not length:
        raise UnusablePhoto("is empty")
    if length > MAX_BYTES:
        raise UnusablePhoto(f"is larger than the limit of {MAX_BYTES >> 20} MiB", SMALLER)


def _is_raw(file: IO[bytes]) -> bool:
    """Whether a TIFF is a camera's RAW file, whose thumbnail Pillow would take for the photo."""
    tags, names = Image.Exif(), ExifTags.Base
    file.seek(0)
    tags.load_from_fp(file)
    is_thumbnail = tags.get(names.NewSubfileType) == 1
    is_sensor_data = tags.get(names.PhotometricInterpretation) in _SENSOR_DATA
    return is_thumbnail or is_sensor_data or names.DNGVersion in tags


def _too_large(megapixels: int, kind: str) -> UnusablePhoto:
    return UnusablePhoto(f"is past the limit of {megapixels} megapixels for {kind}", SMALLER)
