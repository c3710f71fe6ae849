"""YuNet: the faces in an image, each with a box and five landmarks."""

import cmath
import math
from collections.abc import Iterable
from dataclasses import dataclass
from functools import cached_property

import numpy as np
from numpy.typing import NDArray
from PIL.Image import Image

from heagg.faces.networks.model_files import YUNET
from heagg.faces.networks.sessions import default_session

Points = NDArray[np.float64]

MIN_CONFIDENCE = 0.6
_MAX_OVERLAP = 0.3  # boxes that overlap by more show one face
BEST_FACE_SIZE = 104  # landmarks are steadiest near this size
_STRIDES = (8, 16, 32)


@dataclass(frozen=True, eq=False)
class Face:
    corners: Points  # top left and bottom right, as (x, y)
    landmarks: Points  # the eyes, the tip of the nose and the corners of the mouth
    confidence: float
    seen_at: float = 0  # the roll, in degrees to the right, that the detector's view was given

    @property
    def centre(self) -> Points:
        return np.asarray(self.corners.mean(axis=0))

    @cached_property
    def size(self) -> float:
        """The side of a square with the area of the box."""
        return math.sqrt(math.prod(self.corners[1] - self.corners[0]))

    @property
    def quarter_turns(self) -> int:
        """How many to the left would set it most nearly upright."""
        return round(self.seen_at / 90) % 4

    def moved(self, scale: Points | float, shift: Points | float = 0) -> Face:
        corners, landmarks = self.corners * scale + shift, self.landmarks * scale + shift
        return Face(corners, landmarks, self.confidence, self.seen_at)

    def mapped(self, start: complex, step: complex) -> Face:
        """Map a face that was found in a warp back to the image. The box keeps to the axes."""
        degrees = math.degrees(cmath.phase(step))
        points = start + step * (np.vstack([self.centre, self.landmarks]) @ [1, 1j])
        centre, *landmarks = points.view(np.float64).reshape(-1, 2)
        sides = np.roll(self.corners[1] - self.corners[0], round(degrees / 90)) * abs(step)
        corners = centre + sides * [[-0.5], [0.5]]
        return Face(corners, np.array(landmarks), self.confidence, self.seen_at + degrees)

    def area_within(self, corners: Points) -> float:
        sides = np.minimum(self.corners[1], corners[1]) - np.maximum(self.corners[0], corners[0])
        return float(max(sides[0], 0) * max(sides[1], 0))

    def overlap(self, other: Face) -> float:
        """Intersection over union."""
        shared = self.area_within(other.corners)
        return shared / (self.size**2 + other.size**2 - shared)

    def among(self, faces: Iterable[Face]) -> Face | None:
        """Give the face among these whose box overlaps this one most, if it overlaps enough."""
        same = (face for face in faces if face.overlap(self) > _MAX_OVERLAP)
        return max(same, key=self.overlap, default=None)


def detect(image: Image, turns: int = 0, min_confidence: float = MIN_CONFIDENCE) -> list[Face]:
    """Give the faces of an RGB image that stand upright after `turns` quarter turns to the left."""
    if turns:
        turned = detect(image.rotate(90, expand=True), turns - 1, min_confidence)
        return [face.mapped(image.width, 1j) for face in turned]
    height, width = (side + -side % _STRIDES[-1] for side in (image.height, image.width))
    batch = np.zeros((1, 3, height, width), np.float32)
    for plane, colour in zip(batch[0], "BGR", strict=True):
        plane[: image.height, : image.width] = np.asarray(image.getchannel(colour))
    outputs = default_session(YUNET).run(None, {"input": batch})

    candidates = []
    for level, stride in enumerate(_STRIDES):
        is_face, is_object, boxes, landmarks = (output[0] for output in outputs[level::3])
        confidence = np.sqrt(is_face * is_object)[:, 0]
        for cell in np.flatnonzero(confidence >= min_confidence):
            origin = np.array(divmod(cell, width // stride)[::-1], np.float64)
            corners = boxes[cell, :2] + np.exp(boxes[cell, 2:]) * [[-0.5], [0.5]]
            face = Face(corners, landmarks[cell].reshape(5, 2), float(confidence[cell]))
            candidates.append(face.moved(stride, origin * stride))
    return distinct(candidates)


def distinct(candidates: list[Face]) -> list[Face]:
    """Keep the most certain of each set of overlapping boxes."""
    faces: list[Face] = []
    for face in sorted(candidates, key=lambda face: -face.confidence):
        if not face.among(faces):
            faces.append(face)
    return faces
