"""Refusing faces too poor to judge: their descriptors drift together, and match strangers'."""

from functools import cache

import numpy as np
from numpy.typing import NDArray

from heagg.faces.detection.alignment import TEMPLATE_SIZE
from heagg.faces.unusable import UnusablePhoto

# docs/photos.md says how these were chosen.
MIN_FACE_SIZE = 32
MIN_BRIGHTNESS = 24
MIN_SHARPNESS = 0.2
MIN_CERTAINTY = 0.8

_PAPER_BRIGHTNESS, _PAPER_CHROMA = 190, 16
_EYES_TO_MOUTH = np.s_[32:104, 28:84]
_PADDED = 128


def check_size(size: float) -> None:
    if size < MIN_FACE_SIZE:
        raise UnusablePhoto(
            f"shows a face too small to judge: {int(size)} pixels of the {MIN_FACE_SIZE} needed",
            "move closer, or use the photo at its full resolution",
            "too small",
        )


def check_look(aligned: NDArray[np.uint8], certainty: float) -> None:
    """Judge a face on the 112×112 template, given the detector's confidence in it."""
    grey = aligned @ np.array([0.299, 0.587, 0.114])
    if (grey[_EYES_TO_MOUTH] < MIN_BRIGHTNESS).mean() > 0.95:
        raise UnusablePhoto(
            "shows a face too dark to judge", "add light in front of the face", "too dark"
        )
    if _sharpness(grey) < MIN_SHARPNESS:
        raise UnusablePhoto(
            "shows a face too blurred to judge", "hold still, and focus on the face", "too blurred"
        )
    if certainty < MIN_CERTAINTY:
        raise UnusablePhoto(
            "shows a face too hidden, blurred or turned away to judge",
            "face the camera in even light, with nothing in front of the face",
            "turned away",
        )


def check_not_drawn(aligned: NDArray[np.uint8]) -> None:
    """Refuse a face whose skin is bare paper.

    One artist's drawings pass for one person, and nothing in their descriptors shows it.
    """
    side = len(aligned)
    middle = aligned[side // 3 : -side // 8, side // 4 : -side // 4]
    if np.median(middle) > _PAPER_BRIGHTNESS and np.ptp(middle, axis=2).mean() < _PAPER_CHROMA:
        raise UnusablePhoto(
            "shows a drawn or washed-out face, which would let strangers in",
            "use an evenly lit photo, not a scan, print or drawing",
        )


def _sharpness(grey: NDArray[np.float64]) -> float:
    """Fine detail over coarse detail, a ratio that exposure and skin tone do not scale."""
    rows, columns = _EYES_TO_MOUTH
    fine, medium, coarse = (blur[rows] @ grey @ blur[columns].T for blur in map(_blur, (1, 2, 6)))
    return float((fine - medium).std() / (medium - coarse).std())


@cache
def _blur(sigma: float) -> NDArray[np.float64]:
    """The matrix of a Gaussian blur along one side of the template."""
    padded = np.pad(np.eye(TEMPLATE_SIZE), [(0, _PADDED - TEMPLATE_SIZE), (0, 0)], "symmetric")
    gain = np.exp(-2 * (np.pi * sigma * np.fft.rfftfreq(_PADDED)[:, None]) ** 2)
    return np.fft.irfft(np.fft.rfft(padded, axis=0) * gain, axis=0)
