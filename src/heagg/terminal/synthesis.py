"""The generator that a home's terminal puts each face through, and its calibration."""

import hashlib
from pathlib import Path
from typing import Annotated

import msgspec

from heagg.client.home import SYNTHESIS_FILE, Home
from heagg.codes import Model
from heagg.errors import ModelError
from heagg.faces.networks.generator import Generator
from heagg.files import write_atomically

_HINT = "run `heagg synthesis use` again, and restart the terminal"


class _Stored(msgspec.Struct, frozen=True, forbid_unknown_fields=True):
    generator: bytes
    stretches: dict[bytes, Annotated[float, msgspec.Meta(ge=1, le=1e3)]]  # by network hash


class CalibratedGenerator:
    """A generator, and for each network the factor by which its faces' cutoffs are raised."""

    def __init__(self, generator: Generator, stretches: dict[bytes, float]) -> None:
        self.generator, self._stretches = generator, stretches

    @classmethod
    def load(cls, path: Path) -> CalibratedGenerator:
        data = path.read_bytes()
        try:
            if hashlib.sha256(data[:-32]).digest() != data[-32:]:
                raise msgspec.DecodeError("its checksum does not match")
            stored = msgspec.msgpack.decode(data[:-32], type=_Stored)
        except msgspec.DecodeError as error:
            raise ModelError(f"{path} is damaged: {error}", _HINT) from None
        return cls(Generator(stored.generator, str(path)), stored.stretches)

    def install(self, home: Home) -> None:
        """Put it to use in every terminal that is opened in `home` from now on."""
        data = msgspec.msgpack.encode(_Stored(self.generator.data, self._stretches))
        write_atomically(home.file(SYNTHESIS_FILE), data + hashlib.sha256(data).digest())

    def stretch(self, model: Model) -> float:
        if model.network_hash not in self._stretches:
            raise ModelError("this terminal's generator is not calibrated for that group", _HINT)
        return self._stretches[model.network_hash]
