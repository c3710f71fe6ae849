"""Whether someone has stepped up to the guide, and what to tell them if they cannot be judged."""

import math

import numpy as np
from PIL.Image import Image

from heagg.errors import Flaw, InputError
from heagg.faces.detection.detector import detect
from heagg.faces.photo import open_photo

_LARGEST_FRAME, _GLANCE = 960, 128  # pixels on the long side
# As shares of the frame's short side. Passers-by must not spend queries, or start the back-off.
_SMALLEST_FACE, _FURTHEST_OFF_CENTRE = 0.22, 0.2
ADVICE: dict[Flaw, str] = {
    "no face": "Place your face in the oval",
    "two faces": "One person at a time, please",
    "too small": "Come a little closer",
    "too dark": "There is too little light",
    "too blurred": "Hold still",
    "turned away": "Look straight at the camera",
}


def decoded(frame: bytes) -> Image:
    """Once, for both the guide and the terminal."""
    try:
        with open_photo(frame) as photo:
            return photo.view(photo.corners, min(1, _LARGEST_FRAME / photo.size.max()))
    except InputError as error:
        raise InputError(f"a frame {error}") from None


def flaw_of_framing(frame: Image) -> Flaw | None:
    """None if the largest face is in the guide."""
    glance = frame.reduce(math.ceil(max(frame.size) / _GLANCE))
    face = max(detect(glance), key=lambda face: face.size, default=None)
    if face is None:
        return "no face"
    if face.size < _SMALLEST_FACE * min(glance.size):
        return "too small"
    off_centre = np.abs(face.centre - np.divide(glance.size, 2)).max()
    return "no face" if off_centre > _FURTHEST_OFF_CENTRE * min(glance.size) else None
