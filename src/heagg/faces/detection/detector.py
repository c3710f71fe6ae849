"""YuNet: the faces in an image, each with a box and five landmarks."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray
from PIL.Image import Image

from heagg.faces.networks.model_files import YUNET
from heagg.faces.networks.sessions import default_session

Points = NDArray[np.float64]

MIN_CONFIDENCE = 0.6
_MAX_OVERLAP = 0.3
_STRIDES = (8, 16, 32)


@dataclass(frozen=True, eq=False)
class Face:
    corners: Points  # top left and bottom right, as (x, y)
    landmarks: Points  # the eyes, the tip of the nose and the corners of the mouth
    confidence: float

    @property
    def centre(self) -> Points:
        return np.asarray(self.corners.mean(axis=0))

    @property
    def size(self) -> float:
        """The side of a square with the area of the box."""
        return float(np.sqrt(np.prod(self.corners[1] - self.corners[0])))

    def moved(self, scale: Points | float, shift: Points | float = 0) -> Face:
        return Face(self.corners * scale + shift, self.landmarks * scale + shift, self.confidence)

    def turned_right(self, width: int) -> Face:
        """Its place once the image is given a quarter turn to the right, and so has this width."""
        corners, landmarks = (
            points[:, ::-1] * (-1, 1) + (width, 0) for points in (self.corners, self.landmarks)
        )
        return Face(np.sort(corners, axis=0), landmarks, self.confidence)

    def area_within(self, corners: Points) -> float:
        sides = np.minimum(self.corners[1], corners[1]) - np.maximum(self.corners[0], corners[0])
        return float(np.prod(sides.clip(min=0)))

    def overlap(self, other: Face) -> float:
        """Intersection over union."""
        shared = self.area_within(other.corners)
        return shared / (self.size**2 + other.size**2 - shared)


def detect(image: Image, turns: int = 0) -> list[Face]:
    """Give the faces of an RGB image that stand upright after `turns` quarter turns to the left."""
    if turns:
        turned = detect(image.rotate(90, expand=True), turns - 1)
        return [face.turned_right(image.width) for face in turned]
    height, width = (side + -side % _STRIDES[-1] for side in (image.height, image.width))
    batch = np.zeros((1, 3, height, width), np.float32)
    batch[0, ::-1, : image.height, : image.width] = np.asarray(image).transpose(2, 0, 1)  # BGR
    outputs = default_session(YUNET).run(None, {"input": batch})

    candidates = []
    for level, stride in enumerate(_STRIDES):
        is_face, is_object, boxes, landmarks = (output[0] for output in outputs[level::3])
        confidence = np.sqrt(is_face * is_object)[:, 0]
        for cell in np.flatnonzero(confidence >= MIN_CONFIDENCE):
            origin = np.array(divmod(cell, width // stride)[::-1], np.float64)
            corners = boxes[cell, :2] + np.exp(boxes[cell, 2:]) * [[-0.5], [0.5]]
            face = Face(corners, landmarks[cell].reshape(5, 2), float(confidence[cell]))
            candidates.append(face.moved(stride, origin * stride))
    return distinct(candidates)


def distinct(candidates: list[Face]) -> list[Face]:
    """Keep the most certain of each set of overlapping boxes."""
    faces: list[Face] = []
    for face in sorted(candidates, key=lambda face: -face.confidence):
        if all(face.overlap(kept) <= _MAX_OVERLAP for kept in faces):
            faces.append(face)
    return faces
