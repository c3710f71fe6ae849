"""Where the faces are, in a photo of any size: coarse looks first, finer ones only if needed."""

from dataclasses import dataclass
from itertools import product

import numpy as np
from PIL import Image

from heagg.faces.detection.detector import Face, Points, detect, distinct
from heagg.faces.photo import Photo

_FIRST_LOOK = 320  # pixels on the long side
_FINEST_LOOK = 1280  # but twice that for a photo that is over four times as large
_CLEARLY_SEEN = 24  # beside a face of this size, no comparable one is too small to detect
_TILE, _TILE_OVERLAP = 640, 96  # the detector's memory grows with its input
_SURELY_UPRIGHT, _CLEARLY_BETTER = 0.91, 0.02  # in the detector's confidence
_BEST_FACE_SIZE = 104  # landmarks are steadiest near this size
_GOOD_FACE_SIZES = (64, 150)
_CLOSE_UP_FACES = 2.4  # the side of a close-up, in faces


@dataclass(frozen=True)
class Sighting:
    """Faces, in the photo's pixels, and the scale and quarter turns at which they were seen."""

    faces: list[Face]
    scale: float
    turns: int

    @property
    def confidence(self) -> float:
        """That of the clearest face, which tells best which way is up."""
        return max((face.confidence for face in self.faces), default=0)


def find_faces(photo: Photo) -> Sighting:
    longest = int(photo.size.max())
    first = _look(photo, min(1, _FIRST_LOOK / longest))
    upright = first
    finest = min(longest, _FINEST_LOOK if longest <= 4 * _FINEST_LOOK else 2 * _FINEST_LOOK)
    while upright.scale < finest / longest and not _is_clear(upright):
        upright = _look(photo, min(1, 2 * upright.scale))
    if upright.confidence >= _SURELY_UPRIGHT:
        return upright

    # The detector puts upright landmarks on a face that lies on its side or its head, and the
    # descriptors of such faces match one another.
    scale = (upright if upright.faces else first).scale
    turned = (_look(photo, scale, turns) for turns in (1, 2, 3))
    better = [sighting for sighting in turned if _outdoes(sighting, upright)]
    return max(better, key=lambda sighting: sighting.confidence, default=upright)


def look_closer(photo: Photo, face: Face, sighting: Sighting) -> Face | None:
    """Give `face` with accurate landmarks, or None if it is no face from close by."""
    if _GOOD_FACE_SIZES[0] <= face.size * sighting.scale <= _GOOD_FACE_SIZES[1]:
        return face
    faces = _faces_in(photo, surroundings(photo, face), _BEST_FACE_SIZE / face.size, sighting.turns)
    return max((f for f in faces if f.overlap(face) > 0.3), key=face.overlap, default=None)


def surroundings(photo: Photo, face: Face) -> Points:
    """The corners of the part of the photo that holds the whole head, in whole pixels."""
    corners = face.centre + face.size * _CLOSE_UP_FACES * np.array([[-0.5], [0.5]])
    return np.asarray(corners.round().clip(0, photo.size))


def _outdoes(turned: Sighting, upright: Sighting) -> bool:
    """Whether a sighting is better than the one before.

    Each look is a chance to imagine a face, so one seen only when turned must be certain.
    """
    same_face = any(a.overlap(b) > 0.5 for a, b in product(turned.faces, upright.faces))
    believable = same_face or turned.confidence >= _SURELY_UPRIGHT
    return believable and turned.confidence > upright.confidence + _CLEARLY_BETTER


def _is_clear(sighting: Sighting) -> bool:
    return any(face.size * sighting.scale >= _CLEARLY_SEEN for face in sighting.faces)


def _look(photo: Photo, scale: float, turns: int = 0) -> Sighting:
    faces = _faces_in(photo, photo.corners, scale, turns)
    return Sighting([face for face in faces if face.area_within(photo.corners)], scale, turns)


def _faces_in(photo: Photo, corners: Points, scale: float, turns: int) -> list[Face]:
    view = photo.view(corners, scale)
    # The detector needs some background, which a tight crop lacks.
    frame = np.maximum(view.size, round(_BEST_FACE_SIZE * 1.5))
    margin = (frame - view.size) // 2
    # Pillow's crop refuses NumPy's integers.
    framed = view.crop((*(-margin).tolist(), *(frame - margin).tolist()))
    step = (corners[1] - corners[0]) / view.size
    return [face.moved(step, corners[0] - margin * step) for face in _by_tiles(framed, turns)]


def _by_tiles(view: Image.Image, turns: int) -> list[Face]:
    starts = (range(0, side - _TILE_OVERLAP, _TILE - _TILE_OVERLAP) for side in view.size)
    faces = []
    for x, y in product(*starts):
        tile = view.crop((x, y, min(x + _TILE, view.width), min(y + _TILE, view.height)))
        faces += [face.moved(1, np.array([x, y])) for face in detect(tile, turns)]
    return distinct(faces)
