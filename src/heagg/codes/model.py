"""The model file: a network and its calibration."""

import hashlib
import os
from functools import cache, cached_property
from pathlib import Path

import msgspec
import numpy as np
from numpy.typing import NDArray

from heagg.codes.calibration.cohort import Cohort, ShippedCohort
from heagg.codes.calibration.record import Calibration
from heagg.codes.calibration.version_1 import upgraded_calibration
from heagg.codes.network import Floats, Graph, Network, binarise, unit
from heagg.codes.rule import CLOSED, Probe
from heagg.errors import InputError, ModelError
from heagg.faces.spec import DescriptorSpec

MAGIC = b"HEAGGMDL"
VERSION = 2
MAX_FILE_BYTES = 1 << 30
MAX_QUERY_NORM = CLOSED - 1  # ‖query‖₁ stays below half of the encryption's plaintext modulus
DEFAULT_PATH = Path(__file__).with_name("default.heagg")

_DIGEST_BYTES = 32
_BATCH = 32


class _Contents(msgspec.Struct, frozen=True, forbid_unknown_fields=True):
    network: bytes  # kept as it was written, because its hash is the network's identity
    calibration: object


class Model:
    """Turns descriptors into codes and queries. Immutable, and safe to share between threads."""

    def __init__(self, data: bytes) -> None:
        body, self.version = _body(data), data[len(MAGIC)]
        try:
            contents = msgspec.msgpack.decode(body, type=_Contents)
            self.network = network = msgspec.msgpack.decode(contents.network, type=Network)
            if self.version == 1:
                self.calibration = upgraded_calibration(contents.calibration)
            else:
                self.calibration = msgspec.convert(contents.calibration, Calibration)
        except (msgspec.DecodeError, UnicodeDecodeError) as error:
            raise ModelError(f"the model file is malformed: {error}") from None
        if len(self.calibration.centre) not in (0, network.dimension):
            raise ModelError("the model file is malformed: its calibration is another network's")
        self.data = data
        self.network_hash = hashlib.sha256(contents.network).digest()
        self.bits, self.query_bound = network.bits, network.query_bound
        self.descriptor = DescriptorSpec(
            network.descriptor_sha256,
            network.dimension,
            network.descriptor_size,
            network.descriptor_same_person,
            network.descriptor_network,
        )
        self._network_bytes = contents.network

    @staticmethod
    @cache
    def default() -> Model:
        """The model that ships with heagg."""
        return Model.load(DEFAULT_PATH)

    @classmethod
    def load(cls, path: str | os.PathLike[str]) -> Model:
        try:
            with Path(path).open("rb") as file:
                size = os.fstat(file.fileno()).st_size
                if size > MAX_FILE_BYTES:
                    raise ModelError(f"a model file has at most {MAX_FILE_BYTES:,} bytes")
                return cls(file.read(size))
        except OSError as error:
            raise ModelError(f"{path} cannot be read: {error.strerror or error}") from None
        except ModelError as error:
            raise ModelError(f"{path}: {error}", error.hint) from None

    @classmethod
    def from_bytes(cls, data: bytes) -> Model:
        return cls(bytes(data))

    @classmethod
    def assemble(cls, network: Network, calibration: Calibration) -> Model:
        return cls(_file(msgspec.msgpack.encode(network), calibration))

    def recalibrated(self, calibration: Calibration) -> Model:
        """The same network, and so the same hash, with another calibration."""
        return Model(_file(self._network_bytes, calibration))

    def __reduce__(self) -> tuple[type[Model], tuple[bytes]]:
        return Model, (self.data,)

    def probe(self, descriptor: Floats) -> Probe:
        risk = float(self.cohort.risks(np.asarray(descriptor)[None])[0])
        return Probe(self.query(descriptor), risk)

    def probes(self, descriptors: Floats) -> Probe:
        """Many probes as one, with a row for each, to measure error rates with."""
        return Probe(self.queries(descriptors), self.cohort.risks(descriptors)[:, None])

    def recognisability(self, descriptors: Floats) -> Floats:
        """For each row, from 1 for an ordinary photo down to 0 for one that enrolment refuses."""
        return self.cohort.recognisability(descriptors)

    def query(self, descriptor: Floats) -> NDArray[np.int8]:
        """The vector that a terminal encrypts: ±1, or integers within ±`query_bound`."""
        query: NDArray[np.int8] = self.queries(np.asarray(descriptor)[None])[0]
        return query

    def queries(self, descriptors: Floats) -> NDArray[np.int8]:
        """One query for each row."""
        descriptors = self._checked(descriptors)
        queries = np.empty((len(descriptors), self.bits), np.int8)
        for start in range(0, len(descriptors), _BATCH):
            batch = descriptors[start : start + _BATCH]
            if self._query:
                real = self._query(batch, self.bits)
            else:
                real = self._pool(self._lift(batch)[:, None], self.bits)
            queries[start : start + _BATCH] = _quantise(real, self.query_bound)
        return queries

    def lift(self, descriptors: Floats) -> Floats:
        """The head's features of each row."""
        return self._lift(self._checked(descriptors))

    def pool(self, features: Floats) -> NDArray[np.int8]:
        """One ±1 code for each `[n, width]` slice of `features`."""
        batches = (features[start : start + _BATCH] for start in range(0, len(features), _BATCH))
        return np.concatenate([binarise(self._pool(batch, self.bits)) for batch in batches])

    def codes(self, members: Floats) -> NDArray[np.int8]:
        """One ±1 code for each `[n, dimension]` slice of `members`, with no offset."""
        features = self.lift(members.reshape(-1, members.shape[-1]))
        return self.pool(features.reshape(*members.shape[:2], -1))

    def positions(self, descriptors: Floats) -> Floats:
        """Unit vectors whose cosines say how alike the head finds two faces."""
        if self.network.group_offset:
            return unit(self.lift(descriptors))
        return unit(self._checked(descriptors) - np.array(self.calibration.centre or 0, np.float32))

    def _checked(self, descriptors: Floats) -> Floats:
        if descriptors.shape[1:] != (self.descriptor.dimension,):
            raise InputError(
                f"the model takes descriptors of {self.descriptor.dimension} values, "
                f"not of shape {descriptors.shape[1:]}"
            )
        lengths = np.linalg.norm(descriptors, axis=1, keepdims=True)
        if not (np.isfinite(lengths) & (lengths > 0)).all():
            raise InputError("a descriptor is all zeros, NaN or infinite")
        return np.ascontiguousarray(descriptors / lengths, np.float32)

    @cached_property
    def cohort(self) -> Cohort:
        return ShippedCohort(self.positions) if self.descriptor.is_sface else Cohort()

    @cached_property
    def _lift(self) -> Graph:
        return Graph(self.network.lift)

    @cached_property
    def _pool(self) -> Graph:
        return Graph(self.network.pool)

    @cached_property
    def _query(self) -> Graph | None:
        return None if self.network.query is None else Graph(self.network.query)


def _quantise(real: Floats, bound: int) -> NDArray[np.int8]:
    """Scale each row to one mean magnitude, which also caps its L1 norm, and round."""
    if bound == 1:
        return binarise(real)
    bits = real.shape[1]
    magnitude = min(bound / 3, MAX_QUERY_NORM / bits - 0.51)  # rounding adds at most 0.5
    mean = np.abs(real).mean(axis=1, keepdims=True, dtype=np.float64)
    scaled = real * (magnitude / np.maximum(mean, np.finfo(np.float32).tiny))
    query: NDArray[np.int8] = np.rint(scaled).clip(-bound, bound).astype(np.int8)
    return query


def _file(network: bytes, calibration: Calibration) -> bytes:
    signed = MAGIC + bytes([VERSION]) + msgspec.msgpack.encode(_Contents(network, calibration))
    return signed + hashlib.sha256(signed).digest()


def _body(data: bytes) -> memoryview:
    start = len(MAGIC) + 1
    if not data.startswith(MAGIC) or not start + _DIGEST_BYTES <= len(data) <= MAX_FILE_BYTES:
        raise ModelError("this is not a heagg model file", "`heagg train` writes one")
    if (version := data[len(MAGIC)]) not in (1, VERSION):
        raise ModelError(
            f"the model file has version {version}, and this heagg reads up to {VERSION}",
            "upgrade heagg",
        )
    checked = memoryview(data)[:-_DIGEST_BYTES]
    if hashlib.sha256(checked).digest() != data[-_DIGEST_BYTES:]:
        raise ModelError("the model file is damaged: its checksum does not match", "copy it again")
    return checked[start:]
