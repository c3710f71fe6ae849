"""Where the faces are, in a photo of any size: coarse looks first, finer ones only if needed."""

import heapq
from collections.abc import Iterator, Sequence
from itertools import product

import numpy as np
from PIL import Image

from heagg.faces.detection.detector import (
    BEST_FACE_SIZE,
    MIN_CONFIDENCE,
    Face,
    detect,
    distinct,
)
from heagg.faces.detection.levelling import SURELY_UPRIGHT, level
from heagg.faces.photo import Photo

_FIRST_LOOK = 320  # pixels on the long side
_FINEST_LOOK = 1280  # but twice that for a photo that is over four times as large
_CLEARLY_SEEN = 24  # beside a face of this size, no comparable one is too small to detect
_ZOOM_MARGIN = 1.1
_TILE, _TILE_OVERLAP = 640, 96  # the detector's memory grows with its input
# Each turn is a chance to imagine a face, so one that is seen only when turned must be certain.
_WORTH_LEVELLING, _BELIEVABLE = 0.35, 0.86  # in the detector's confidence, before and after
_MOST_TURNED_FACES = 6


def find_faces(photo: Photo) -> tuple[list[Face], float]:
    """Give the faces, in the photo's pixels, and the scale at which upright ones were sought."""
    scales = list(_scales(photo))
    faces: list[Face] = []
    for scale in scales:
        if faces:  # a look need only be fine enough to show the largest of them clearly
            scale = min(scale, _ZOOM_MARGIN * _CLEARLY_SEEN / max(face.size for face in faces))
        faces = _faces_in(photo, scale, [0])
        if _is_clear(faces, scale):
            break
    if any(face.confidence >= SURELY_UPRIGHT for face in faces):
        return faces, scale
    # The detector misses a third of the faces that lie on their side, and most small ones.
    for turned_scale in [scale] if _is_clear(faces, scale) else scales:
        faces += _turned_faces(photo, turned_scale, faces)
        if _is_clear(faces, turned_scale):
            break
    return faces, scale


def _scales(photo: Photo) -> Iterator[float]:
    longest = int(photo.size.max())
    finest = min(longest, _FINEST_LOOK if longest <= 4 * _FINEST_LOOK else 2 * _FINEST_LOOK)
    side = _FIRST_LOOK
    while side < finest:
        yield side / longest
        side *= 2
    yield finest / longest


def _is_clear(faces: list[Face], scale: float) -> bool:
    return any(face.size * scale >= _CLEARLY_SEEN for face in faces)


def _turned_faces(photo: Photo, scale: float, known: list[Face]) -> list[Face]:
    """The faces that show only when the photo is turned."""
    seen = _faces_in(photo, scale, [1, 2, 3])
    new = [face for face in seen if not face.among(known)]
    likeliest = heapq.nlargest(_MOST_TURNED_FACES, new, lambda face: face.size * face.confidence)
    levelled = distinct([level(photo, face, scale) for face in likeliest])
    return [face for face in levelled if face.confidence >= _BELIEVABLE and not face.among(known)]


def _faces_in(photo: Photo, scale: float, turns: Sequence[int]) -> list[Face]:
    view = photo.view(photo.corners, scale, rough=True)
    # The detector needs some background, which a tight crop lacks.
    frame = np.maximum(view.size, round(BEST_FACE_SIZE * 1.5))
    margin = (frame - view.size) // 2
    # Pillow's crop refuses NumPy's integers.
    framed = view.crop((*(-margin).tolist(), *(frame - margin).tolist()))
    step = photo.size / view.size
    faces = (face.moved(step, -margin * step) for face in _by_tiles(framed, turns))
    return [face for face in faces if face.area_within(photo.corners)]


def _by_tiles(view: Image.Image, turns: Sequence[int]) -> list[Face]:
    starts = (range(0, side - _TILE_OVERLAP, _TILE - _TILE_OVERLAP) for side in view.size)
    faces = []
    for x, y, turn in product(*starts, turns):
        least = _WORTH_LEVELLING if turn else MIN_CONFIDENCE
        tile = view.crop((x, y, min(x + _TILE, view.width), min(y + _TILE, view.height)))
        faces += [face.moved(1, np.array([x, y], float)) for face in detect(tile, turn, least)]
    return distinct(faces)
