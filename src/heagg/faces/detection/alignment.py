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
    start, step = _placement(landmarks, size)
    if repeat_edge and (margin := min(overhang(image, landmarks), max(image.size))):
        image = Image.fromarray(np.pad(np.asarray(image), [(margin,), (margin,), (0,)], "edge"))
        start += margin * (1 + 1j)
    return np.array(warp(image, size, start, step))


def reach(landmarks: Points) -> Points:
    """The corners of the box that holds the aligned crop."""
    start, step = _placement(landmarks, TEMPLATE_SIZE)
    corners = start + step * TEMPLATE_SIZE * np.array([0, 1, 1j, 1 + 1j])
    points = corners.view(np.float64).reshape(4, 2)
    return np.array([points.min(axis=0), points.max(axis=0)])


def overhang(image: Image.Image, landmarks: Points) -> int:
    """How far the aligned crop reaches past the image, in pixels."""
    start, end = reach(landmarks)
    return math.ceil(max(0, *-start, *(end - image.size)))


def warp(image: Image.Image, size: int, start: complex, step: complex) -> Image.Image:
    """Give the square whose point z shows the image's point `start + step * z`."""
    matrix = (step.real, -step.imag, start.real, step.imag, step.real, start.imag)
    return image.transform((size, size), Image.Transform.AFFINE, matrix, Image.Resampling.BILINEAR)


def roll_of(landmarks: Points) -> float:
    """The angle by which landmarks are turned to the right of the template, in degrees."""
    return float(np.angle(_placement(landmarks, TEMPLATE_SIZE)[1], deg=True))


def _placement(landmarks: Points, size: int) -> tuple[complex, complex]:
    """The start and step of the warp that best lays the landmarks on the template."""
    points, template = landmarks @ [1, 1j], _TEMPLATE * size / TEMPLATE_SIZE
    centred = points - points.mean()
    step = np.vdot(centred, centred) / np.vdot(centred, template)
    # Landmarks count from the centre of the first pixel, and Pillow from its corner.
    half = 0.5 + 0.5j
    return points.mean() + half - (template.mean() + half) * step, step
