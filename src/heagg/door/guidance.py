"""Whether someone has stepped up to the door, and what to tell them if they cannot be judged."""

import math
from collections import deque
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray
from PIL.Image import Image, Resampling

from heagg.door.events import CameraError
from heagg.errors import Flaw
from heagg.faces.detection.detector import detect

ADVICE: dict[Flaw, str] = {
    "no face": "Place your face in the oval",
    "two faces": "One person at a time, please",
    "too small": "Come a little closer",
    "too dark": "There is too little light",
    "too blurred": "The picture is blurred. Hold still",
    "turned away": "Look straight at the camera",
}
FROZEN_SECONDS, FROZEN_EMPTY_SECONDS = 2, 60

_GLANCED_FACE = 24  # pixels across the smallest face, in the reduced frame that is searched
_STILL_PRESENT = 0.7  # of the smallest face: someone who sways at that distance has not left
# In grey levels. A re-encoded still mostly changes by less, and a sway of 0.3 pixels by more.
_LEAST_CHANGE = 0.1


@dataclass(frozen=True)
class Glance:
    """Whether anyone is near the door, and why they cannot be judged where they stand."""

    is_present: bool
    flaw: Flaw | None


@dataclass(frozen=True)
class Zone:
    """Where a face starts an attempt, in shares of the frame's short side.

    Passers-by must not spend queries, or start the back-off.
    """

    smallest_face: float
    furthest_off_centre: float = math.inf

    def glance(self, frame: Image) -> Glance:
        small = frame.reduce(max(1, int(min(frame.size) * self.smallest_face / _GLANCED_FACE)))
        face = max(detect(small), key=lambda face: face.size, default=None)
        if face is None:
            return Glance(False, "no face")
        size = face.size / min(small.size)
        if size < self.smallest_face:
            return Glance(size > _STILL_PRESENT * self.smallest_face, "too small")
        off_centre = np.abs(face.centre - np.divide(small.size, 2)).max() / min(small.size)
        return Glance(True, "no face" if off_centre > self.furthest_off_centre else None)


OVAL = Zone(0.22, 0.2)


class Repeats:
    """Recognises the pictures of a camera that has frozen."""

    def __init__(self) -> None:
        self._recent: deque[NDArray[np.int16]] = deque(maxlen=8)
        self._changed = 0.0
        self.error: CameraError | None = None  # set while the repeats have gone on too long

    def is_repeat(self, frame: Image, seconds: float, shows_face: bool) -> bool:
        """An empty scene may barely change, so it repeats only if it is equal to the last bit."""
        # Single pixels keep the sensor's noise, and the margins may hold a camera's running clock.
        middle = 0.1 * frame.width, 0.15 * frame.height, 0.9 * frame.width, 0.85 * frame.height
        sample = np.asarray(frame.resize((96, 96), Resampling.NEAREST, middle).convert("L"), "i2")
        change = min((np.abs(sample - each).mean() for each in self._recent), default=math.inf)
        if change > (_LEAST_CHANGE if shows_face else 0):
            self._recent.append(sample)
            self._changed, self.error = seconds, None
            return False
        if seconds - self._changed >= (FROZEN_SECONDS if shows_face else FROZEN_EMPTY_SECONDS):
            self.error = CameraError("the camera repeats one picture")
        return True
