"""Descriptors that arrive ready-made, as arrays or .npy files."""

import io
import math
from functools import lru_cache
from typing import Any

import numpy as np
from numpy.lib import format as npy
from numpy.typing import NDArray

from heagg.faces.unusable import UnusablePhoto

Descriptor = NDArray[np.float32]

NPY_MAGIC = b"\x93NUMPY"
_LARGEST = 1e6


def checked_descriptor(values: NDArray[Any], dimension: int) -> Descriptor:
    """Check one descriptor. Its length stays, since it can tell how recognisable the face is."""
    if values.dtype.kind not in "fiu":
        raise UnusablePhoto(f"holds values of type {values.dtype}, not real numbers")
    if values.size != dimension or dimension not in values.shape:
        raise UnusablePhoto(
            f"has shape {values.shape}, where one descriptor of length {dimension} was expected",
            "give one descriptor a file; for another network's, make a model with `heagg fit`",
        )
    vector = values.astype(np.float64).ravel()
    peak = float(np.abs(vector).max())
    if not math.isfinite(peak):
        raise UnusablePhoto("holds NaN or infinite values")
    if peak == 0:
        raise UnusablePhoto("is all zeros")
    if not 1 / _LARGEST < peak < _LARGEST:  # its squares could overflow or vanish
        vector /= peak
        vector /= math.sqrt(vector @ vector)
    return vector.astype(np.float32)


def parse_npy(data: bytes) -> NDArray[Any]:
    """Give the array in a .npy file, never unpickling or allocating on the header's word."""
    try:
        width = 2 if data[6] == 1 else 4
        start = 8 + width + int.from_bytes(data[8 : 8 + width], "little")
        shape, _, dtype = _parse_header(data[:start])
    except Exception:  # NumPy lets the errors of Python's own parser through
        raise UnusablePhoto("is a damaged .npy file") from None
    if dtype.hasobject:
        raise UnusablePhoto(
            "holds pickled objects", "save a plain array of numbers with numpy.save"
        )
    try:
        return np.frombuffer(data, dtype, offset=start).reshape(shape)
    except ValueError:
        raise UnusablePhoto("is truncated, or holds more than one array") from None


# Parsing the header is most of the cost of numpy.load, and a batch of files shares one.
@lru_cache(maxsize=16)
def _parse_header(header: bytes) -> tuple[tuple[int, ...], bool, np.dtype[Any]]:
    file = io.BytesIO(header)
    major, _ = npy.read_magic(file)
    return (npy.read_array_header_1_0 if major == 1 else npy.read_array_header_2_0)(file)
