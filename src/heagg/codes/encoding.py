"""A layout's codes."""

from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray

from heagg.codes.badges import badge_code
from heagg.codes.members import Layout, templates
from heagg.codes.model import Model


def encode(model: Model, layout: Layout, indices: Sequence[int]) -> NDArray[np.int8]:
    """The ±1 codes at `indices`."""
    codes = np.empty((len(indices), model.bits), np.int8)
    # One at a time: rounding depends on the size of a batch, and a code must not.
    for row, index in enumerate(indices):
        faces = templates(members := layout.codes[index])
        if badges := [member.details.badge for member in members if member.details.badge]:
            codes[row] = badge_code(model.positions(faces), badges, model.bits)
        else:
            codes[row] = model.pool(layout.offset.remove(model.lift(faces))[None])[0]
    return codes
