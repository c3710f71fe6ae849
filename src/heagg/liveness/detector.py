"""A spoof detector: one ONNX file, which holds its settings too."""

import hashlib
import os
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import msgspec
import numpy as np
from numpy.typing import NDArray

from heagg.errors import InputError, ModelError
from heagg.faces import Source, crop_face
from heagg.faces.networks.sessions import plugged_in_session
from heagg.files import write_atomically
from heagg.liveness.settings import DetectorSettings

MAX_BYTES = 512 * 2**20
_SETTINGS, _NAME = "heagg.liveness", "the spoof detector"


class Detector:
    """Scores faces. It has run once by the time it exists, and threads can share it."""

    def __init__(self, data: bytes, name: str = _NAME) -> None:
        if len(data) > MAX_BYTES:
            raise _too_large(name)
        self.data, self.sha256, self.name = data, hashlib.sha256(data).hexdigest(), name
        try:
            self._session = plugged_in_session(self.sha256, lambda: data)
        except Exception as error:  # ONNX Runtime's errors share no base class
            raise ModelError(f"{name} is not a usable ONNX file: {_one_line(error)}") from None
        self.notes: dict[str, str] = self._session.get_modelmeta().custom_metadata_map
        if _SETTINGS not in self.notes:
            raise ModelError(
                f"{name} does not say how it is fed and read",
                "state that with `heagg liveness import`",
            )
        try:
            self.settings = msgspec.json.decode(self.notes[_SETTINGS], type=DetectorSettings)
        except msgspec.DecodeError as error:
            raise ModelError(f"{name} has settings that cannot be used: {error}") from None
        shape = self.settings.size, self.settings.size, 3
        self.score_crop(np.indices(shape).sum(axis=0).astype(np.uint8))

    @classmethod
    def load(cls, path: str | os.PathLike[str]) -> Detector:
        return cls(_read_network(Path(path)), str(path))

    @classmethod
    def assemble(
        cls,
        network: bytes,
        settings: DetectorSettings,
        notes: Mapping[str, str] = {},
        name: str = _NAME,
    ) -> Detector:
        import onnx

        model = onnx.load_from_string(network)
        kept = {entry.key: entry.value for entry in model.metadata_props}
        stated = {_SETTINGS: msgspec.json.encode(settings).decode()}
        onnx.helper.set_model_props(model, {**kept, **notes, **stated})
        return cls(model.SerializeToString(), name)

    @classmethod
    def plug_in(cls, path: str | os.PathLike[str], **settings: Any) -> Detector:
        """Make a detector of any ONNX network, whose weights may lie in a file beside it."""
        import onnx

        try:
            stated = msgspec.convert(settings, DetectorSettings)
        except msgspec.ValidationError as error:
            raise InputError(f"the settings cannot be used: {error}") from None
        data = _read_network(Path(path))
        try:
            model = onnx.load_from_string(data)
            onnx.load_external_data_for_model(model, str(Path(path).parent))
            data = model.SerializeToString()
        except Exception as error:  # nor do those of protobuf and of onnx's checker
            raise ModelError(f"{path} is not a usable ONNX file: {_one_line(error)}") from None
        return cls.assemble(data, stated, name=str(path))

    def at_threshold(self, threshold: float) -> Detector:
        return self.assemble(self.data, msgspec.structs.replace(self.settings, threshold=threshold))

    def save(self, path: str | os.PathLike[str]) -> None:
        write_atomically(Path(path), self.data)

    def score(self, photo: Source) -> float:
        """The dominant face's score: live from `settings.threshold` up."""
        return self.score_crop(crop_face(photo, self.settings.framing)[0])

    def score_crop(self, crop: NDArray[np.uint8]) -> float:
        names = [self.settings.output_name] if self.settings.output_name else None
        batch = self.settings.batch(crop)
        try:
            output = self._session.run(names, {self._session.get_inputs()[0].name: batch})[0]
            return self.settings.score(output)
        except ModelError:
            raise
        except Exception as error:
            raise ModelError(
                f"{self.name} does not run: {_one_line(error)}",
                f"by its settings it has one input, of {'×'.join(map(str, batch.shape))} floats",
            ) from None


def _read_network(path: Path) -> bytes:
    try:
        if path.stat().st_size > MAX_BYTES:
            raise _too_large(path)
        return path.read_bytes()
    except OSError as error:
        raise ModelError(f"the spoof detector {path} cannot be read: {error.strerror}") from None


def _too_large(name: object) -> ModelError:
    return ModelError(f"{name} is larger than a detector's limit of {MAX_BYTES >> 20} MiB")


def _one_line(error: Exception) -> str:
    return " ".join(str(error).split())
