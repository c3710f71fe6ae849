import io
import itertools
import struct
import subprocess
import sys
import zlib

import numpy as np
import pytest
from PIL import ExifTags, Image, ImageCms

from heagg.faces.formats import MAX_BYTES
from heagg.faces.photo import open_photo

Turn = Image.Transpose
# What a camera stores for each EXIF orientation, given the upright picture.
STORED = {
    2: Turn.FLIP_LEFT_RIGHT,
    3: Turn.ROTATE_180,
    4: Turn.FLIP_TOP_BOTTOM,
    5: Turn.TRANSPOSE,
    6: Turn.ROTATE_90,
    7: Turn.TRANSVERSE,
    8: Turn.ROTATE_270,
}


def saved(image, kind, **options):
    file = io.BytesIO()
    image.save(file, kind, **options)
    return file.getvalue()


def pixel_error(source, expected, box=(20, 30, 150, 200)):
    """The mean difference in an off-centre part, which any flip or swap of channels upsets."""
    with open_photo(source) as photo:
        assert tuple(photo.size) == expected.size
        view = photo.view(np.reshape(box, (2, 2)), 1)
    return np.abs(np.asarray(view, float) - np.asarray(expected.convert("RGB").crop(box))).mean()


@pytest.mark.parametrize("kind", ["JPEG", "PNG", "WEBP", "TIFF", "HEIF", "AVIF"])
@pytest.mark.parametrize("orientation", STORED)
def test_every_exif_orientation_gives_the_upright_photo(portrait, kind, orientation):
    upright = portrait.crop((0, 0, 200, 240))
    exif = Image.Exif()
    exif[ExifTags.Base.Orientation] = orientation
    data = saved(upright.transpose(STORED[orientation]), kind, exif=exif.tobytes(), speed=10)
    assert pixel_error(data, upright) < 5


def test_a_damaged_exif_block_is_passed_over(portrait, likeness):
    assert likeness(saved(portrait, "JPEG", exif=b"Exif\0\0nonsense", quality=95)) > 0.98


@pytest.mark.parametrize("kind", ["HEIF", "WEBP", "AVIF", "PNG", "TIFF", "BMP", "PPM"])
def test_the_content_decides_the_format_and_not_the_extension(portrait, likeness, tmp_path, kind):
    path = tmp_path / "Zoë 李.JPG"
    path.write_bytes(saved(portrait, kind, quality=90) if kind != "TIFF" else saved(portrait, kind))
    assert likeness(path) > 0.98


def test_bytes_images_arrays_and_paths_agree(portrait, portrait_path, likeness):
    for source in (portrait_path.read_bytes(), str(portrait_path), np.asarray(portrait)):
        assert likeness(source) == pytest.approx(1)


@pytest.mark.parametrize(
    ("mode", "kind"),
    [("L", "JPEG"), ("P", "PNG"), ("P", "GIF"), ("RGBA", "PNG"), ("LA", "PNG"), ("CMYK", "JPEG")],
)
def test_other_pixel_formats_give_the_rgb_photo(portrait, mode, kind):
    image = portrait.convert(mode)
    assert pixel_error(saved(image, kind, quality=95), image) < 2


@pytest.mark.parametrize("kind", ["PNG", "TIFF", "PPM"])
def test_sixteen_bit_grey_is_scaled_and_not_clipped(portrait, kind):
    grey = portrait.convert("L")
    deep = Image.fromarray(np.asarray(grey, np.uint16) * 257)
    assert pixel_error(saved(deep, kind), grey) == 0


def png(width, height, depth, rows):
    def chunk(body):
        return struct.pack(">I", len(body) - 4) + body + struct.pack(">I", zlib.crc32(body))

    head = b"IHDR" + struct.pack(">IIBBBBB", width, height, depth, 2, 0, 0, 0)
    pixels = b"IDAT" + zlib.compress(b"".join(b"\0" + row.tobytes() for row in rows))
    return b"\x89PNG\r\n\x1a\n" + chunk(head) + chunk(pixels) + chunk(b"IEND")


def blank_webp(side):
    """A sound lossless WebP of one colour, which takes a few bytes at any size."""
    data = bytearray(saved(Image.new("RGB", (8, 8)), "WEBP", lossless=True))
    data[21:25] = (side - 1 | side - 1 << 14).to_bytes(4, "little")
    return bytes(data)


def test_sixteen_bit_colour_is_scaled(portrait):
    deep = (np.asarray(portrait, np.uint16) * 257).astype(">u2")
    assert pixel_error(png(*portrait.size, 16, deep), portrait) == 0


def test_a_face_under_full_transparency_is_not_seen(portrait, refusal):
    hidden = portrait.copy()
    hidden.putalpha(0)
    assert "no face found" in refusal(saved(hidden, "PNG"))


def test_an_embedded_profile_is_applied(portrait):
    srgb = ImageCms.ImageCmsProfile(ImageCms.createProfile("sRGB")).tobytes()
    red_and_blue_exchanged = (
        srgb.replace(b"rXYZ", b"tXYZ").replace(b"bXYZ", b"rXYZ").replace(b"tXYZ", b"bXYZ")
    )
    stored = Image.merge("RGB", portrait.split()[::-1])
    assert pixel_error(saved(stored, "PNG", icc_profile=red_and_blue_exchanged), portrait) < 1


def test_a_damaged_profile_is_passed_over(portrait):
    assert pixel_error(saved(portrait, "PNG", icc_profile=b"nonsense"), portrait) == 0


@pytest.mark.parametrize("kind", ["JPEG", "PNG", "WEBP", "HEIF", "AVIF", "TIFF", "BMP"])
def test_a_truncated_file_is_named(portrait, refusal, tmp_path, kind):
    data = saved(portrait, kind, speed=10)
    (tmp_path / "cut").write_bytes(data[: len(data) * 3 // 4])
    message = refusal(tmp_path / "cut")
    assert message.startswith(f"{tmp_path / 'cut'} is ")
    assert "damaged" in message


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        (b"", "is empty"),
        (b"<html>", "is not an image"),
        (b"%!PS-Adobe-3.0 EPSF-3.0\n%%BoundingBox: 0 0 9 9\n", "is not an image"),
        (png(12_000, 12_000, 8, []), "is past the limit of 125 megapixels for PNG"),
        (blank_webp(15_800), "is past the limit of 65 megapixels for WEBP"),
        (b"\0\0\0\x14ftypqt  \0\0\0\0", "is a video"),
        (b"BEGIN:VCARD\r\nVERSION:3.0", "is a vCard"),
        (b"\0\0\0\x18ftypcrx \0\0\0\1", "is a camera's RAW file"),
        (b"FUJIFILMCCD-RAW 0201", "is a camera's RAW file"),
        (png(100_000, 100_000, 8, []), "is past the limit of 250 megapixels"),
        (saved(Image.new("F", (99, 99)), "TIFF"), "has floating-point"),
    ],
    ids=itertools.count(),
)
@pytest.mark.filterwarnings("ignore::PIL.Image.DecompressionBombWarning")
def test_an_unusable_file_is_named_with_its_cause(refusal, tmp_path, content, cause):
    (tmp_path / "a.jpg").write_bytes(content)
    assert refusal(tmp_path / "a.jpg").startswith(f"{tmp_path / 'a.jpg'} {cause}")


@pytest.mark.parametrize("tags", [{254: 1}, {50706: b"\1\4\0\0"}], ids=["NEF", "DNG"])
def test_the_thumbnail_of_a_raw_file_is_not_taken_for_the_photo(portrait, refusal, tags):
    assert "is a camera's RAW file" in refusal(saved(portrait, "TIFF", tiffinfo=tags))


SHORT_OF_MEMORY = """
import resource, sys, psutil
from heagg.faces.photo import Photo
resource.setrlimit(resource.RLIMIT_AS, (psutil.Process().memory_info().vms + 40_000_000,) * 2)
Photo(open(sys.argv[1], "rb"))
"""


def test_a_sound_jpeg_that_runs_out_of_memory_is_not_called_damaged(tmp_path):
    Image.new("L", (7000, 7000)).save(tmp_path / "a.jpg", progressive=True)
    command = [sys.executable, "-c", SHORT_OF_MEMORY, tmp_path / "a.jpg"]
    ended = subprocess.run(command, capture_output=True, text=True)
    assert ended.stderr.endswith("does not fit in memory\n")


def test_a_file_past_the_limit_of_bytes_is_refused(refusal, tmp_path):
    with (tmp_path / "a.jpg").open("wb") as file:
        file.truncate(MAX_BYTES + 1)
    assert "limit of 256 MiB" in refusal(tmp_path / "a.jpg")


@pytest.mark.parametrize(
    ("source", "cause"),
    [
        ("missing.jpg", "missing.jpg does not exist"),
        ("a\0b.jpg", "not a possible file name"),
        ("https://example.com/ada.jpg", "is a web address"),
        (".", "cannot be read"),
        (np.zeros((99, 99, 3)), "not H×W×3 uint8"),
        (np.zeros((0, 99, 3), np.uint8), "is empty"),
        (None, "not a path"),
    ],
)
def test_an_unusable_source_gives_its_cause(refusal, source, cause):
    assert cause in refusal(source)
