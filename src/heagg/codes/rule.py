"""The decision that a terminal makes from its inner products."""

import math
import struct
from dataclasses import dataclass

import numpy as np
from numpy.typing import ArrayLike, NDArray

from heagg.errors import ProtocolError

CLOSED = 32_760  # a cutoff that no inner product reaches

_HEADS = {1: struct.Struct("<BIH"), 2: struct.Struct("<BIHf")}  # version, bits, scale, growth
_USUAL_GROWTH = 5.0  # for a rule of version 1, which states none
_THRESHOLD = np.dtype("<i2")


@dataclass(frozen=True, eq=False)
class Probe:
    """A face at a terminal: the query to encrypt, and what it adds to cosine thresholds."""

    query: NDArray[np.int8]
    risk: float | NDArray[np.float32] = 0.0
    stretch: float = 1.0  # on every cutoff, from the calibration of a face's source


@dataclass(frozen=True)
class Outcome:
    """A rule's verdict on one query.

    `score` is at least 0.5 exactly when accepted; `inner_product` is the best code's.
    """

    accepted: bool
    score: float
    inner_product: int


@dataclass(frozen=True, eq=False)
class Rule:
    """A threshold for each code. The score's odds grow by e for each `scale` above it.

    A probe raises every threshold by the share `growth` × its risk. Version 1 had no growth.
    """

    bits: int
    scale: int
    thresholds: NDArray[np.int16]
    growth: float | None = None

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Rule) and self.to_bytes() == other.to_bytes()

    def __hash__(self) -> int:
        return hash(self.to_bytes())

    def to_bytes(self) -> bytes:
        if self.growth is None:
            head = _HEADS[1].pack(1, self.bits, self.scale)
        else:
            head = _HEADS[2].pack(2, self.bits, self.scale, self.growth)
        return head + self.thresholds.astype(_THRESHOLD).tobytes()

    @classmethod
    def from_bytes(cls, data: bytes) -> Rule:
        if not (head := _HEADS.get(int.from_bytes(data[:1]))):
            raise ProtocolError("the group's decision rule has an unknown version", "upgrade heagg")
        if len(data) < head.size or (len(data) - head.size) % _THRESHOLD.itemsize:
            raise ProtocolError(f"a decision rule cannot have {len(data)} bytes")
        _, bits, scale, *growth = head.unpack_from(data)
        thresholds = np.frombuffer(bytes(data), _THRESHOLD, offset=head.size)
        is_growth_sound = all(0 <= each < math.inf for each in growth)
        if not (bits and scale and is_growth_sound) or (thresholds < 1).any():
            raise ProtocolError("the group's decision rule is malformed")
        return cls(bits, scale, thresholds, *growth)

    def cutoffs(self, probe: Probe) -> NDArray[np.int64]:
        """The least inner product with each code that accepts `probe`, from 1 to `CLOSED`."""
        if probe.query.shape[-1:] != (self.bits,):
            raise ProtocolError(f"the rule is for {self.bits} bits, not {probe.query.size}")
        growth = _USUAL_GROWTH if self.growth is None else self.growth
        factor = (1 + growth * np.asarray(probe.risk, np.float64)) * probe.stretch
        return np.ceil(self.thresholds * factor).clip(1, CLOSED).astype(np.int64)

    def decide(self, inner_products: ArrayLike, cutoffs: NDArray[np.int64]) -> Outcome:
        """Accept if any code's inner product reaches its cutoff."""
        products = np.asarray(inner_products, np.int64)
        if products.shape != cutoffs.shape:
            raise ProtocolError(f"the rule is for {len(cutoffs)} codes, not {products.size}")
        if not products.size:
            return Outcome(False, 0.0, 0)
        margins = products - cutoffs
        best = int(margins.argmax())
        margin = int(margins[best])
        score = (1 + math.tanh(margin / self.scale / 2)) / 2
        return Outcome(margin >= 0, score, int(products[best]))
