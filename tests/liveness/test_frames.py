import struct

import cv2
import numpy as np
import pytest

from heagg.door.camera import read_frames
from heagg.errors import InputError
from tests.watch.test_watch import film

NOISE = np.random.default_rng(0).integers(0, 256, (250, 250, 3), np.uint8)
FORMATS = [("avi", "MJPG"), ("mkv", "MJPG"), ("mov", "MJPG"), ("mp4", "mp4v"), ("ts", "mpg2")]


def filmed(tmp_path, suffix, codec="MJPG"):
    """Forty frames in five seconds."""
    return film(tmp_path / f"v.{suffix}", (NOISE, 5), codec=codec)


def restate(path, marker, skip, value):
    """Overwrite the field that starts `skip` bytes after `marker`."""
    data = path.read_bytes()
    at = data.index(marker) + len(marker) + skip
    path.write_bytes(data[:at] + value + data[at + len(value) :])


def stated_and_read(path):
    return cv2.VideoCapture(path).get(cv2.CAP_PROP_FRAME_COUNT), len(list(read_frames(path, 8)))


@pytest.mark.parametrize(("suffix", "codec"), FORMATS)
def test_a_whole_file_is_read(tmp_path, suffix, codec):
    assert stated_and_read(filmed(tmp_path, suffix, codec))[1] == 40


@pytest.mark.parametrize("suffix", ["avi", "mkv"])
@pytest.mark.parametrize("share", [1 / 6, 0.8])
def test_a_file_that_was_cut_is_an_error(tmp_path, suffix, share):
    data = (path := filmed(tmp_path, suffix)).read_bytes()
    path.write_bytes(data[: int(share * len(data))])
    with pytest.raises(InputError, match=f"v.{suffix} is cut short"):
        list(read_frames(path, 4))


@pytest.mark.parametrize("last", [0.7, 1])
def test_frames_that_are_all_listed_but_blank_are_an_error(tmp_path, last):
    data = (path := filmed(tmp_path, "mov")).read_bytes()
    size = data.rindex(b"moov") - 4
    start, stop = size // 2, int(last * size)
    path.write_bytes(data[:start] + bytes(stop - start) + data[stop:])
    with pytest.raises(InputError, match="cut short or damaged"):
        list(read_frames(path, 4))


def test_a_count_estimated_from_another_rate_is_no_error(tmp_path):
    path = filmed(tmp_path, "mkv")
    restate(path, b"\x23\xe3\x83\x84", 0, struct.pack(">I", 10**9 // 12))  # a frame's usual length
    assert stated_and_read(path) == (60, 40)


def test_a_duration_that_runs_on_a_little_is_no_error(tmp_path):
    path = filmed(tmp_path, "mkv")
    restate(path, b"\x44\x89\x88", 0, struct.pack(">d", 5400))
    assert stated_and_read(path) == (43, 40)


def test_a_trimmed_mp4_is_no_error(tmp_path):
    path = filmed(tmp_path, "mp4", "mp4v")
    data = path.read_bytes()
    (ticks,) = struct.unpack_from(">I", data, data.index(b"mdhd") + 16)
    restate(path, b"elst", 8, struct.pack(">II", 3750, ticks * 5 // 4))  # hide 1.25 s
    assert stated_and_read(path) == (40, 30)
