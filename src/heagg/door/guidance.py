"""Whether someone has stepped up to the door, and what to tell them if they cannot be judged."""

import math
from collections import deque
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray
from PIL.Image import Image, Resampling

from heagg.door.events import CameraError
from heagg.errors import Flaw
from heagg.faces.detection.detector import Face, detect

ADVICE: dict[Flaw, str] = {
    "no face": "Place your face in the oval",
    "two faces": "One person at a time, please",
    "too small": "Come a little closer",
    "too dark": "There is too little light",
    "too blurred": "The picture is blurred. Hold still",
    "turned away": "Look straight at the camera",
}
FROZEN_SECONDS, FROZEN_EMPTY_SECONDS = 2, 60

_SLOWEST_FRAME_SECONDS = 0.5
_REDUCED_FACE = 24  # pixels across the smallest face, in the reduced frame that is searched
_STILL_PRESENT = 0.7  # of the smallest face: someone who sways at that distance has not left
# In grey levels. 99 % of a still's H.264 frames change by less, and 95 % of live ones by over 0.7.
_LEAST_CHANGE = 0.3


@dataclass(frozen=True)
class Observation:
    """A reduced frame, the face of anyone who is near the door, and why it cannot be judged."""

    picture: Image
    face: Face | None
    flaw: Flaw | None


@dataclass(frozen=True)
class Zone:
    """Where a face starts an attempt, in shares of the frame's short side.

    Passers-by must not spend queries, or start the back-off.
    """

    smallest_face: float
    furthest_off_centre: float = math.inf

    def observe(self, frame: Image) -> Observation:
        small = frame.reduce(max(1, int(min(frame.size) * self.smallest_face / _REDUCED_FACE)))
        face = max(detect(small), key=lambda face: face.size, default=None)
        if face is None:
            return Observation(small, None, "no face")
        size = face.size / min(small.size)
        if size < self.smallest_face:
            is_near = size > _STILL_PRESENT * self.smallest_face
            return Observation(small, face if is_near else None, "too small")
        off_centre = np.abs(face.centre - np.divide(small.size, 2)).max() / min(small.size)
        return Observation(
            small, face, "no face" if off_centre > self.furthest_off_centre else None
        )


OVAL = Zone(0.22, 0.2)


class FreezeDetector:
    """Recognises the pictures of a camera that has frozen, even if they are encoded afresh."""

    def __init__(self) -> None:
        self._recent: deque[Image] = deque(maxlen=8)
        self._changed = 0.0
        self.error: CameraError | None = None  # set while the repeats have gone on too long

    def is_stuck(self, seconds: float) -> bool:
        """Whether the picture has stood still for longer than a slow camera's does."""
        return seconds - self._changed > _SLOWEST_FRAME_SECONDS

    def is_repeat(self, observation: Observation, seconds: float) -> bool:
        """Whether a frame repeats a recent one: nearly if it has a face, and otherwise exactly."""
        picture, face = observation.picture.convert("L"), observation.face
        if face:
            now = _coarse(picture, face)
            earlier = (_coarse(each, face) for each in self._recent if each.size == picture.size)
            is_repeat = any(np.std(now - each) < _LEAST_CHANGE for each in earlier)
        else:
            is_repeat = picture in self._recent
        if not is_repeat:
            self._recent.append(picture)
            self._changed, self.error = seconds, None
        elif seconds - self._changed >= (FROZEN_SECONDS if face else FROZEN_EMPTY_SECONDS):
            self.error = CameraError("the camera repeats one picture")
        return is_repeat


def _coarse(picture: Image, face: Face) -> NDArray[np.float32]:
    """Reduce a face to 8×8 means, in which an encoder's noise cancels and movement remains."""
    left, top, right, bottom = np.clip(face.corners, 0, picture.size).round().ravel()
    part = picture.crop((left, top, right, bottom)).convert("F")
    return np.asarray(part.resize((8, 8), Resampling.BILINEAR))
