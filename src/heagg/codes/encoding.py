"""A layout's codes."""

from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray

from heagg.codes.members import Layout, templates
from heagg.codes.model import Model


def encode(model: Model, layout: Layout, indices: Sequence[int]) -> NDArray[np.int8]:
    """The ±1 codes at `indices`."""
    codes = np.empty((len(indices), model.bits), np.int8)
    # One at a time: rounding depends on the size of a batch, and a code must not.
    for row, index in enumerate(indices):
        features = layout.offset.remove(model.lift(templates(layout.codes[index])))
        codes[row] = model.pool(features[None])[0]
    return codes
