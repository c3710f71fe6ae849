"""Photo → the one face that it is a photo of, checked and aligned."""

from collections.abc import Sequence
from functools import cache

import numpy as np
from numpy.typing import NDArray
from PIL.Image import Image

from heagg.faces.detection import quality
from heagg.faces.detection.alignment import TEMPLATE_SIZE, align, overhang, reach
from heagg.faces.detection.boxes import boxed
from heagg.faces.detection.detector import Face, Points
from heagg.faces.detection.levelling import level
from heagg.faces.detection.search import find_faces
from heagg.faces.framing import Framing
from heagg.faces.photo import Photo, open_photo
from heagg.faces.unusable import UnusablePhoto

_COMPARABLE = 0.7
# A face counts in full from half its size away from the frame, and for 0.6 when it nearly touches.
_WEIGHT_BY_CLEARANCE = (0.1, 0.5), (0.6, 1)
_MOST_SHRINKING = 1.4  # what the bilinear warp can do without aliasing
_MARGIN = 0.06  # of a face: the warp reads past the crop's edge


def framed_face(source: object, framings: Sequence[Framing]) -> list[NDArray[np.uint8]]:
    """Find the face once, and give a crop of it for each framing."""
    with open_photo(source) as photo:
        faces, scale = find_faces(photo)
        if not faces:
            raise _no_face(photo)
        face = level(photo, _subject(photo, faces), scale)
        quality.check_size(face.size)
        head = cache(lambda size: _head(photo, face, max(size, TEMPLATE_SIZE)))
        aligned = cache(lambda size: align(*head(size), size))
        # A black border would pass for sharp detail, but a repeated edge makes strangers alike.
        if overhang(*head(TEMPLATE_SIZE)):
            look = align(*head(TEMPLATE_SIZE), TEMPLATE_SIZE, repeat_edge=True)
        else:
            look = aligned(TEMPLATE_SIZE)
        quality.check_look(look, face.confidence)
        return [
            aligned(framing.size) if framing.crop == "aligned" else boxed(photo, face, framing)
            for framing in framings
        ]


def _subject(photo: Photo, faces: list[Face]) -> Face:
    """Choose the dominant face. A bystander must never open the door, so doubt is a refusal."""

    def visible(face: Face) -> float:
        return float(np.sqrt(face.area_within(photo.corners)))

    def prominence(face: Face) -> float:
        clearance = min(*face.corners[0], *(photo.size - face.corners[1])) / face.size
        return visible(face) * float(np.interp(clearance, *_WEIGHT_BY_CLEARANCE))

    subject, *others = sorted(faces, key=prominence, reverse=True)
    for other in others:
        if prominence(other) > _COMPARABLE * prominence(subject) or visible(other) > subject.size:
            raise UnusablePhoto(
                "shows two faces of similar size", "crop it to one person", "two faces"
            )
    return subject


def _head(photo: Photo, face: Face, size: int) -> tuple[Image, Points]:
    """The part around the face, at about the resolution of `size`, and the landmarks in it."""
    margin = _MARGIN * face.size * np.array([[-1], [1]])
    corners = (reach(face.landmarks) + margin).round().clip(0, photo.size)
    view = photo.view(corners, 1 if face.size <= _MOST_SHRINKING * size else size / face.size)
    return view, (face.landmarks - corners[0]) * view.size / (corners[1] - corners[0])


def _no_face(photo: Photo) -> UnusablePhoto:
    message, hint = ": no face found", "use a sharp, well-lit photo that shows a whole face"
    if photo.size.min() < quality.MIN_FACE_SIZE:
        width, height = photo.size
        return UnusablePhoto(
            f"{message}; at {width}×{height} pixels it is too small", hint, "too small"
        )
    glance = photo.view(photo.corners, min(1, 64 / photo.size.max())).convert("L")
    if np.asarray(glance).max() < quality.MIN_BRIGHTNESS:
        return UnusablePhoto(f"{message}; it is blank or too dark", hint, "too dark")
    return UnusablePhoto(message, hint, "no face")
