"""Crops around a face's box, which keep the face's tilt and some of its surroundings."""

import numpy as np
from numpy.typing import NDArray
from PIL import Image

from heagg.faces.detection.detector import Face
from heagg.faces.framing import Framing
from heagg.faces.photo import Photo

_FINEST_SAMPLED = 1080  # pixels on a side: a webcam's frame is sampled as it is


def boxed(photo: Photo, face: Face, framing: Framing) -> NDArray[np.uint8]:
    """Crop around a face's box.

    The box is shrunk and moved into the photo, as padding would look like a print's edge.
    """
    sides = face.corners[1] - face.corners[0] if framing.crop == "box" else np.full(2, face.size)
    sides = sides * min(framing.scale, *(photo.size / sides))
    start = (face.centre - sides / 2).clip(0, photo.size - sides)
    corners = np.array([start, start + sides]).round().clip(0, photo.size)
    view = photo.view(corners, min(1, _FINEST_SAMPLED / sides.max()))
    size, bilinear = (framing.size, framing.size), Image.Resampling.BILINEAR
    if framing.antialias:
        view = view.resize(size, bilinear)
    else:
        view = view.transform(size, Image.Transform.EXTENT, (0, 0, *view.size), bilinear)
    return np.array(view.rotate(90 * face.quarter_turns))
