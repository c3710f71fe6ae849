"""Frames from a camera or a video file. Needs the `camera` extra."""

import math
import os
import re
import time
from collections.abc import Iterator
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from heagg.errors import HeaggError, InputError, UnavailableError

os.environ.setdefault("OPENCV_LOG_LEVEL", "SILENT")  # its notes repeat the errors raised here
os.environ.setdefault("OPENCV_FFMPEG_LOGLEVEL", "-8")
try:
    import cv2
except ImportError:
    raise HeaggError(
        'reading video needs OpenCV: in a clone of heagg, run pip install ".[camera]"'
    ) from None

Frame = tuple[float, NDArray[np.uint8]]  # seconds from the start, and RGB pixels

# A stated length may be rounded, or be that of a sound track which runs on a little.
_SLACK_SECONDS, _SLACK_SHARE = 1.0, 0.1


def read_frames(source: int | Path, rate: float) -> Iterator[Frame]:
    """Give up to `rate` frames a second, from the camera of that number or from a file."""
    is_camera = isinstance(source, int)
    name = f"camera {source}" if is_camera else str(source)
    capture = _open(source)
    try:
        clock, due = _wall_clock() if is_camera else _video_clock(capture), 0.0
        grabbed, now, stamp = 0, 0.0, 0.0
        # Every frame is grabbed, or a camera's queue would fall behind what is happening.
        while capture.grab():
            grabbed, now, stamp = grabbed + 1, next(clock), capture.get(cv2.CAP_PROP_PTS)
            if now >= due:
                due = (math.floor(now * rate + 1e-6) + 1) / rate - 1e-6
                is_whole, pixels = capture.retrieve()
                if not is_whole:
                    raise UnavailableError(f"{name} gave a frame that cannot be decoded")
                yield now, np.asarray(cv2.cvtColor(pixels, cv2.COLOR_BGR2RGB), np.uint8)
        if isinstance(source, int):
            raise UnavailableError(
                f"{name} {'has stopped' if grabbed else 'cannot be opened'}",
                "check that it is plugged in, allowed, and not in use by another program",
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


def _open(source: int | Path, *settings: int) -> cv2.VideoCapture:
    if isinstance(source, int):
        return cv2.VideoCapture(source)
    if not source.is_file():
        raise InputError(f"{source} is not a file")
    path = str(source.absolute())  # so never a URL
    if re.search("[\ud800-\udfff]", path):  # OpenCV would crash, and sound no alarm
        raise InputError(f"{path} has a name that is not UTF-8", "rename it")
    return cv2.VideoCapture(path, cv2.CAP_FFMPEG, settings)


def _falls_short(capture: cv2.VideoCapture, grabbed: int, seconds: float, stamp: float) -> bool:
    """Many formats state a duration, and their count of frames is only that times the usual rate.

    So a file is whole if its frames reach that count, or their times do: from the first frame,
    or from zero by the last `stamp`. A stream of unknown length has a count of zero or less.
    """
    stated, rate = capture.get(cv2.CAP_PROP_FRAME_COUNT), capture.get(cv2.CAP_PROP_FPS)
    slack = min(_SLACK_SECONDS * rate, _SLACK_SHARE * stated)
    reached = max(grabbed, seconds * rate + 1)
    return stated > 0 and reached < stated - slack and abs(stamp + 1 - stated) > slack


def _is_trimmed(file: Path, capture: cv2.VideoCapture, grabbed: int) -> bool:
    """An MP4 that was trimmed without encoding again counts frames that it holds but hides."""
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


def _video_clock(capture: cv2.VideoCapture) -> Iterator[float]:
    """Stamps that stand still or go back, as in joined files, must not get frames skipped."""
    now, last = 0.0, capture.get(cv2.CAP_PROP_POS_MSEC)
    while True:
        yield now
        stamp = capture.get(cv2.CAP_PROP_POS_MSEC)
        now += (stamp - last) / 1000 if stamp > last else 1 / max(1, capture.get(cv2.CAP_PROP_FPS))
        last = stamp
