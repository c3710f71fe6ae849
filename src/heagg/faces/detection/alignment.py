"""Turning, scaling and cropping a face onto the ArcFace template."""

import math

import numpy as np
from numpy.typing import NDArray
from PIL import Image

from heagg.faces.detection.detector import Points

TEMPLATE_SIZE = 112
_TEMPLATE_X = np.array([38.2946, 73.5318, 56.0252, 41.5493, 70.7299])
_TEMPLATE_Y = np.array([51.6963, 51.5014, 71.7366, 92.3655, 92.2041])
_TEMPLATE = _TEMPLATE_X + 1j * _TEMPLATE_Y


def align(
    image: Image.Image, landmarks: Points, size: int, *, repeat_edge: bool = False
) -> NDArray[np.uint8]:
    """Warp by the least-squares similarity, which in the complex plane is a straight line.

    What lies outside the image is black, unless `repeat_edge`.
    """
    slope, offset = np.polyfit(landmarks @ [1, 1j], _TEMPLATE * size / TEMPLATE_SIZE, 1)
    step = 1 / slope
    # Landmarks count from the centre of the first pixel, and Pillow from its corner.
    start = (-0.5 - 0.5j - offset) * step + 0.5 + 0.5j

    reach = (start + step * size * np.array([0, 1, 1j, 1 + 1j])).view(np.float64).reshape(4, 2)
    if repeat_edge and (overhang := max(-reach.min(), (reach - image.size).max())) > 0:
        margin = min(math.ceil(overhang), max(image.size))
        image = Image.fromarray(np.pad(np.asarray(image), [(margin,), (margin,), (0,)], "edge"))
        start += margin * (1 + 1j)

    matrix = (step.real, -step.imag, start.real, step.imag, step.real, start.imag)
    warp = image.transform((size, size), Image.Transform.AFFINE, matrix, Image.Resampling.BILINEAR)
    return np.array(warp)
