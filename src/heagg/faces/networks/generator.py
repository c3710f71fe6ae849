"""An aligned face in another spectrum → the same face in visible light."""

import hashlib
from functools import cached_property
from pathlib import Path

import numpy as np
from numpy.typing import NDArray
from onnxruntime import InferenceSession

from heagg.errors import ModelError
from heagg.faces.networks.sessions import plugged_in_session

SIZE = 112
TRAINED_ON = "heagg.trained_on"  # in the file's metadata: a `pixel_hash` of each source face
_MAX_BYTES = 256 * 2**20


def pixel_hash(face: NDArray[np.uint8]) -> str:
    """A hash that recognises these very pixels, and no other photo of the person."""
    return hashlib.sha256(face.tobytes()).hexdigest()[:16]


class Generator:
    """An ONNX network from N×3×112×112 RGB floats in 0–255 to the same. Threads can share it."""

    def __init__(self, data: bytes, name: str = "the generator") -> None:
        self.data, self._name = data, name
        self(np.zeros((SIZE, SIZE, 3), np.uint8))

    @classmethod
    def load(cls, path: Path) -> Generator:
        if path.stat().st_size > _MAX_BYTES:
            raise ModelError(f"{path} is no generator: one has at most {_MAX_BYTES:,} bytes")
        return cls(path.read_bytes(), str(path))

    def __call__(self, face: NDArray[np.uint8]) -> NDArray[np.uint8]:
        batch = face.transpose(2, 0, 1)[None].astype(np.float32, order="C")
        try:
            visible = self._session.run(None, {self._session.get_inputs()[0].name: batch})[0]
            if visible.shape != batch.shape or not np.isfinite(visible).all():
                raise ValueError(f"it does not give a finite image of shape {batch.shape}")
        except Exception as error:  # ONNX Runtime's errors share no base class
            raise ModelError(
                f"{self._name} is not a usable generator: {error}",
                "`heagg synthesis train` writes one",
            ) from None
        return np.asarray(np.rint(visible[0].transpose(1, 2, 0)).clip(0, 255), np.uint8)

    def was_trained_on(self, face: NDArray[np.uint8]) -> bool:
        return pixel_hash(face) in self._training_hashes

    @cached_property
    def _training_hashes(self) -> set[str]:
        return set(self._session.get_modelmeta().custom_metadata_map.get(TRAINED_ON, "").split())

    @cached_property
    def _session(self) -> InferenceSession:
        return plugged_in_session(hashlib.sha256(self.data).hexdigest(), lambda: self.data)
