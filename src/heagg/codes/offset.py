"""The direction that a group's members share, which is taken out of its codes.

Faces from one camera or population share an offset. A code that kept it would respond to every
stranger from the same source, and need a higher threshold.
"""

from dataclasses import dataclass

import numpy as np

from heagg.codes.network import Floats
from heagg.errors import ProtocolError

_VERSION = b"\x01"


@dataclass(frozen=True, eq=False)
class Offset:
    """A direction that is taken out of members' features.

    The squared length of `direction` is the share of it that is taken out. A `lasting` offset is
    blurred, so it may be kept after a member has left.
    """

    direction: Floats | None = None
    lasting: bool = False

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Offset) and self.to_bytes() == other.to_bytes()

    def __hash__(self) -> int:
        return hash(self.to_bytes())

    @property
    def strength(self) -> float:
        return 0.0 if self.direction is None else float(self.direction @ self.direction)

    def remove(self, features: Floats) -> Floats:
        if self.direction is None:
            return features
        if features.shape[-1:] != self.direction.shape:
            raise ProtocolError("the group's offset was made for another network")
        return np.asarray(features - (features @ self.direction)[..., None] * self.direction)

    def to_bytes(self) -> bytes:
        if self.direction is None:
            return _VERSION
        return _VERSION + bytes([self.lasting]) + self.direction.astype("<f4").tobytes()

    @classmethod
    def from_bytes(cls, state: bytes) -> Offset:
        if state == _VERSION:
            return cls()
        if not state.startswith(_VERSION):
            raise ProtocolError("the group's layout has an unknown version", "upgrade heagg")
        if state[1] <= 1 and len(state) > 2 and len(state) % 4 == 2:
            direction = np.frombuffer(state, "<f4", offset=2)
            if (np.abs(direction) <= 1).all():
                return cls(direction, bool(state[1]))
        raise ProtocolError("the group's layout is malformed")
