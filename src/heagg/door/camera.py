"""Frames from a device, a network camera or a video file. Needs the `camera` extra."""

import math
import os
import re
import time
from collections.abc import Iterator
from itertools import pairwise
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from heagg.door.events import CameraError
from heagg.errors import HeaggError, InputError

os.environ.setdefault("OPENCV_LOG_LEVEL", "SILENT")  # its notes repeat the errors raised here
os.environ.setdefault("OPENCV_FFMPEG_LOGLEVEL", "-8")
try:
    import cv2
except ImportError:
    raise HeaggError(
        'reading video needs OpenCV: in a clone of heagg, run pip install ".[camera]"'
    ) from None

type Frame = tuple[float, NDArray[np.uint8]]  # seconds from the start, and RGB pixels
type Source = int | str | Path  # a device's number, a device's path or a URL, or a video file

_SCHEMES = ("rtsp", "rtsps", "http", "https")
_ADDRESS = r"([^/?#]*@)?(?P<host>([\w.-]+|\[[\w:%.]+\])(:\d+)?)([/?].*)?"
_NETWORK_SECONDS = 4  # the longest wait for a frame, and the most that frames may lag

# A stated length may be rounded, or be that of a sound track which runs on a little.
_SLACK_SECONDS, _SLACK_SHARE = 1.0, 0.1


def parse_source(text: str) -> Source:
    if text.isascii() and text.isdecimal() and len(text) <= 2:
        return int(text)
    if "://" not in text:  # a device may be plugged in later, so it need not exist
        return text if text.startswith("/dev/") and not Path(text).is_file() else Path(text)
    scheme, rest = text.split("://", 1)
    if scheme.lower() not in _SCHEMES or not re.fullmatch(_ADDRESS, rest):
        raise InputError(
            "the camera's URL must look like rtsp://user:password@host:554/path, or http://...",
            "in a password, write / as %2F, ? as %3F and # as %23",
        )
    return f"{scheme.lower()}://{rest}"


def name_of(source: Source) -> str:
    """Name a source for the log. A URL's user, path and query may all hold a password."""
    if _is_url(source):
        address = re.fullmatch(_ADDRESS, str(source).split("://", 1)[1])
        return f"the camera at {address['host']}" if address else "the camera"
    return str(source) if isinstance(source, Path) else f"camera {source}"


def read_frames(source: Source, rate: float) -> Iterator[Frame]:
    """Give up to `rate` upright frames a second. A camera's frames end only in a CameraError."""
    name, capture = name_of(source), _open(source)
    try:
        if isinstance(source, Path):
            clock = _video_clock(capture)
        else:
            clock = _network_clock(capture, source) if _is_url(source) else _wall_clock()
        grabbed, now, stamp, due = 0, 0.0, 0.0, 0.0
        # Every frame is grabbed, or a camera's queue would fall behind what is happening.
        while capture.grab():
            grabbed, now, stamp = grabbed + 1, next(clock), capture.get(cv2.CAP_PROP_PTS)
            if now >= due:
                due = (math.floor(now * rate + 1e-6) + 1) / rate - 1e-6
                is_whole, pixels = capture.retrieve()
                if not is_whole:
                    raise CameraError(f"{name} gave a frame that cannot be decoded")
                yield now, np.asarray(cv2.cvtColor(pixels, cv2.COLOR_BGR2RGB), np.uint8)
        if not isinstance(source, Path):
            raise CameraError(
                f"{name} {'has stopped' if grabbed else 'cannot be opened'}",
                "check its power, its network, and the URL's path and password"
                if _is_url(source)
                else "check that it is plugged in, allowed, and not in use by another program",
            )
        if not grabbed:
            raise InputError(f"{name} is not a video, or is too damaged to read")
        if _falls_short(capture, grabbed, now, stamp) and not _is_trimmed(source, capture, grabbed):
            raise InputError(
                f"{name} is cut short or damaged: its frames stop at {now:.1f} s, before its end",
                "copy or export the whole recording again",
            )
    finally:
        capture.release()


def _is_url(source: Source) -> bool:
    return isinstance(source, str) and "://" in source


def _open(source: Source, *settings: int) -> cv2.VideoCapture:
    if isinstance(source, int):
        return cv2.VideoCapture(source)
    if re.search("[\ud800-\udfff]", str(source)):  # OpenCV would crash, and sound no alarm
        raise InputError(f"{name_of(source)} has a name that is not UTF-8", "rename it")
    if isinstance(source, Path):
        if not source.is_file():
            raise InputError(f"{source} is not a file")
        return cv2.VideoCapture(str(source.absolute()), cv2.CAP_FFMPEG, settings)  # never a URL
    if not _is_url(source):
        return cv2.VideoCapture(source, cv2.CAP_V4L2)
    wait = 1000 * _NETWORK_SECONDS
    # Opening waits for a key frame, which some cameras send seldom.
    limits = [cv2.CAP_PROP_OPEN_TIMEOUT_MSEC, 4 * wait, cv2.CAP_PROP_READ_TIMEOUT_MSEC, wait]
    # Each further thread of the decoder holds one more frame back.
    return cv2.VideoCapture(source, cv2.CAP_FFMPEG, [*limits, cv2.CAP_PROP_N_THREADS, 2])


def _falls_short(capture: cv2.VideoCapture, grabbed: int, seconds: float, stamp: float) -> bool:
    """Whether a video file ends before its stated length.

    Many formats state a duration, and their count of frames is only that times the usual rate. So a
    file is whole if its frames reach that count, or their times do: from the first frame, or from
    zero by the last `stamp`. A stream of unknown length has a count of zero or less.
    """
    stated, rate = capture.get(cv2.CAP_PROP_FRAME_COUNT), capture.get(cv2.CAP_PROP_FPS)
    slack = min(_SLACK_SECONDS * rate, _SLACK_SHARE * stated)
    reached = max(grabbed, seconds * rate + 1)
    return stated > 0 and reached < stated - slack and abs(stamp + 1 - stated) > slack


def _is_trimmed(file: Path, capture: cv2.VideoCapture, grabbed: int) -> bool:
    """Whether the missing frames are only hidden, as in an MP4 cut without re-encoding."""
    stated = int(capture.get(cv2.CAP_PROP_FRAME_COUNT))
    packets, held, is_blank = _open(file, cv2.CAP_PROP_FORMAT, -1), 0, True  # not decoded
    try:
        while packets.grab():
            is_whole, data = packets.retrieve()
            held, is_blank = held + 1, not (is_whole and data.any())
    finally:
        packets.release()
    # An unfinished download ends in zeros, and damage stops the decoder with frames still to come.
    return held >= stated and not is_blank and not any(capture.grab() for _ in range(grabbed, held))


def _wall_clock() -> Iterator[float]:
    start = time.monotonic()
    while True:
        yield time.monotonic() - start


def _network_clock(capture: cv2.VideoCapture, url: Source) -> Iterator[float]:
    """Give each frame's wall-clock time. Fail if frames lag, as their visitor may have left."""
    if capture.get(cv2.CAP_PROP_FRAME_COUNT) > 0:  # it would play again at each reconnection
        raise CameraError(f"{name_of(url)} serves a recording or a snapshot, and no live stream")
    lag, times = 0.0, zip(_wall_clock(), _video_clock(capture), strict=True)
    for (before, was), (now, stamp) in pairwise(times):
        # MJPEG has no stamps of its own. A camera's clock may run a little slow.
        covered = 1.05 * (stamp - was) if str(url).startswith("rtsp") else 1
        if (lag := max(0, lag + now - before - covered)) > _NETWORK_SECONDS:
            raise CameraError(
                f"the frames of {name_of(url)} come {lag:.0f} s late", "try its smaller stream"
            )
        yield now


def _video_clock(capture: cv2.VideoCapture) -> Iterator[float]:
    """Give each frame's time, which advances even where timestamps stall or go back."""
    now, last = 0.0, capture.get(cv2.CAP_PROP_POS_MSEC)
    while True:
        yield now
        stamp = capture.get(cv2.CAP_PROP_POS_MSEC)
        now += (stamp - last) / 1000 if stamp > last else 1 / max(1, capture.get(cv2.CAP_PROP_FPS))
        last = stamp
