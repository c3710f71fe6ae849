"""Finding a head's roll, and detecting its landmarks again in a level view.

The detector puts nearly upright landmarks on a face of any roll. The descriptors of faces that
are aligned by those match one another, and not their owners'.
"""

import cmath
import math
from dataclasses import dataclass, replace

import numpy as np
from PIL.Image import Image

from heagg.faces.detection.alignment import roll_of, warp
from heagg.faces.detection.detector import BEST_FACE_SIZE, Face, detect
from heagg.faces.photo import Photo

SURELY_UPRIGHT = 0.91  # the detector is seldom this sure of a face that is rolled by over 45°
_LEVEL = 7  # degrees
_GOOD_FACE_SIZES = (64, 150)  # in pixels, as the detector saw it
_HEAD = 2.4  # the side of a square that holds the whole head, in faces
_MOST_CORRECTIONS = 3
_DIRECTIONS = range(0, 360, 30)
_UPRIGHT_BONUS = 0.02  # in confidence: most faces are upright, and a poor one favours no direction


@dataclass(frozen=True)
class _CloseUp:
    """The sides, in pixels, of the detector's input and of the face in it."""

    frame: int
    face: int


_FOR_DIRECTION = _CloseUp(64, 46)  # confidence falls most steeply with roll at a small size
_FOR_ROLL = _CloseUp(192, 170)  # landmarks follow 0.8 of the roll at this size, and 0.3 at 100
_FOR_LANDMARKS = _CloseUp(160, BEST_FACE_SIZE)


def level(photo: Photo, face: Face, scale: float) -> Face:
    """Give a face that was seen at `scale` with the accurate landmarks of a level view."""
    head = _Head(photo, face)
    was_seen_well = _GOOD_FACE_SIZES[0] <= face.size * scale <= _GOOD_FACE_SIZES[1]
    if face.confidence >= SURELY_UPRIGHT or not was_seen_well:
        seen = head.look(face, face.seen_at, _FOR_ROLL)
        if seen and seen.confidence >= SURELY_UPRIGHT:
            if was_seen_well and _is_level(face) and _is_level(seen):
                return _mean(face, seen)
            if (levelled := _follow(head, seen)).confidence >= SURELY_UPRIGHT:
                return levelled
    direction = _direction(head, face)
    seen = head.look(face, direction, _FOR_ROLL) or head.look(face, direction, _FOR_LANDMARKS)
    return _follow(head, seen) if seen else replace(face, confidence=0)


def _follow(head: _Head, seen: Face) -> Face:
    """Turn the view after the landmarks, until they are level in it."""
    for _ in range(_MOST_CORRECTIONS):
        last = head.look(seen, roll_of(seen.landmarks), _FOR_LANDMARKS)
        if last and _is_level(last) and _is_level(seen, 2 * _LEVEL):
            break
        latest = last or seen
        seen = head.look(latest, roll_of(latest.landmarks), _FOR_ROLL) or latest
    return _mean(last, seen) if last else replace(seen, confidence=0)


def _mean(face: Face, other: Face) -> Face:
    """Average the landmarks of two looks, whose errors are partly independent."""
    return replace(face, landmarks=(face.landmarks + other.landmarks) / 2)


def _direction(head: _Head, face: Face) -> float:
    """The roll, to within about 30°."""
    confidences = {}
    for roll in _DIRECTIONS:
        seen = head.look(face, roll, _FOR_DIRECTION)
        confidences[roll] = seen.confidence + (0 if roll else _UPRIGHT_BONUS) if seen else 0
        if confidences[0] >= SURELY_UPRIGHT:
            break
    return max(confidences, key=confidences.__getitem__)


def _is_level(face: Face, degrees: float = _LEVEL) -> bool:
    """Whether its landmarks were level in the view that showed it."""
    return abs(math.remainder(roll_of(face.landmarks) - face.seen_at, 360)) < degrees


class _Head:
    """The part of a photo around one face, which can be shown to the detector at any roll."""

    def __init__(self, photo: Photo, face: Face) -> None:
        corners = (face.centre + face.size * _HEAD * np.array([[-0.5], [0.5]])).round()
        corners = corners.clip(0, photo.size)
        halvings = max(0, round(math.log2(face.size / BEST_FACE_SIZE)))  # the quickest to make
        self._view: Image = photo.view(corners, 0.5**halvings, rough=True)
        self._origin, self._pixel = corners[0], (corners[1] - corners[0]) / self._view.size

    def look(self, face: Face, roll: float, close_up: _CloseUp) -> Face | None:
        """Detect `face` again, in a view that is centred on it and turned by `roll`."""
        face = face.moved(1 / self._pixel, -self._origin / self._pixel)
        step = cmath.rect(face.size / close_up.face, math.radians(roll))
        start = complex(*face.centre) - step * close_up.frame * (0.5 + 0.5j)
        found = detect(warp(self._view, close_up.frame, start, step))
        seen = face.among(each.mapped(start, step) for each in found)
        return seen.moved(self._pixel, self._origin) if seen else None
