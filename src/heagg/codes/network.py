"""A head's ONNX graphs, and running them with their shapes checked."""

import hashlib
from typing import Annotated, Any

import msgspec
import numpy as np
from numpy.typing import NDArray

from heagg.errors import ModelError

Floats = NDArray[np.float32]

MAX_BITS = 16_384
MAX_DIMENSION = 4096


class Network(msgspec.Struct, frozen=True, forbid_unknown_fields=True):
    """Everything that decides the bits of a code or a query. A group is bound to its hash."""

    dimension: Annotated[int, msgspec.Meta(ge=1, le=MAX_DIMENSION)]
    bits: Annotated[int, msgspec.Meta(ge=1, le=MAX_BITS)]
    lift: bytes
    pool: bytes
    query: bytes | None
    query_bound: Annotated[int, msgspec.Meta(ge=1, le=127)]
    group_offset: bool
    descriptor_sha256: str
    descriptor_size: Annotated[int, msgspec.Meta(ge=1, le=4096)]
    descriptor_same_person: Annotated[float, msgspec.Meta(ge=-1, le=1)]
    descriptor_network: bytes | None
    holds_templates: bool = False  # the faces that it was trained on can be read from it

    def __post_init__(self) -> None:
        # Sessions are shared by this hash, so a false one would stand in for another network.
        embedded = self.descriptor_network
        if embedded is not None and hashlib.sha256(embedded).hexdigest() != self.descriptor_sha256:
            raise ModelError("the model's descriptor network does not match its hash")


class Graph:
    """One ONNX graph from one array to one array."""

    def __init__(self, serialised: bytes) -> None:
        from heagg.faces.networks.sessions import plugged_in_session

        try:
            sha256 = hashlib.sha256(serialised).hexdigest()
            self._session = plugged_in_session(sha256, lambda: serialised)
            (self._input,) = (argument.name for argument in self._session.get_inputs())
        except Exception as error:  # ONNX Runtime's errors share no narrower base
            raise ModelError(f"the model's network cannot be loaded: {error}") from error

    def __call__(self, batch: Floats, width: int | None = None) -> Floats:
        """One finite row for each row of `batch`, of `width` values if that is given."""
        try:
            (rows,) = self._session.run(None, {self._input: batch})
        except Exception as error:
            raise ModelError(f"the model's network failed: {error}") from error
        result: NDArray[Any] = np.asarray(rows)
        if result.ndim != 2 or result.shape != (len(batch), width or result.shape[1]):
            raise ModelError(f"the model's network gave an array of shape {result.shape}")
        if result.dtype != np.float32 or not np.isfinite(result).all():
            raise ModelError("the model's network gave values that are not finite float32")
        return result


def binarise(values: Floats) -> NDArray[np.int8]:
    """The sign, with +1 for zero."""
    return (values >= 0).view(np.int8) * np.int8(2) - np.int8(1)


def unit(vectors: NDArray[Any]) -> Floats:
    """Scale the last axis to unit length. Zeros stay zeros."""
    lengths = np.sqrt(np.einsum("...i,...i", vectors, vectors))[..., None]
    return np.asarray(vectors / np.maximum(lengths, 1e-30), np.float32)


def pair_cosines(directions: Floats) -> Floats:
    """Give the cosine of each pair of these unit vectors, once."""
    return np.asarray((directions @ directions.T)[np.tri(len(directions), k=-1, dtype=bool)])
