"""Showing a door the frames of a video file or of a camera."""

import threading
import time
from collections.abc import Iterable
from dataclasses import dataclass
from pathlib import Path

from PIL import Image

from heagg.door.attempts import FRAME_RATE, Door
from heagg.door.camera import Frame, Source, read_frames
from heagg.door.events import CameraError

_RECONNECT_SECONDS = 1


@dataclass
class VideoClock:
    """The time of a video file's current frame."""

    seconds: float = 0

    def __call__(self) -> float:
        return self.seconds


def play(door: Door, file: Path, clock: VideoClock, badges: Iterable[str] = ()) -> None:
    """Judge a file by its own timestamps. Each visitor shows the next badge, if one is needed."""
    badges = iter(badges)
    for clock.seconds, pixels in read_frames(file, FRAME_RATE):
        door.see(Image.fromarray(pixels))
        if door.awaits_badge() and (badge := next(badges, None)):
            door.show_badge(badge)


def follow(door: Door, camera: Source) -> None:
    """Judge a camera's newest frame, for ever. Frames that come while the door is busy are lost."""
    newest: list[Frame | Exception] = []
    has_come = threading.Condition()

    def offer(item: Frame | Exception) -> None:
        with has_come:
            newest[:] = [item]
            has_come.notify()

    def read() -> None:
        while True:
            try:
                for _, pixels in read_frames(camera, FRAME_RATE):
                    offer((door.clock(), pixels))
            except Exception as error:  # the other thread decides whether it ends the door
                offer(error)
            time.sleep(_RECONNECT_SECONDS)

    threading.Thread(target=read, daemon=True).start()
    while True:
        with has_come:
            has_come.wait_for(lambda: newest)
            item = newest.pop()
        if isinstance(item, CameraError):
            door.report("camera", item)
        elif isinstance(item, Exception):
            raise item
        else:
            door.see(Image.fromarray(item[1]), item[0])
