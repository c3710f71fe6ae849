"""One person's stay at a door, from stepping up to leaving."""

from collections.abc import Sequence, Set
from dataclasses import dataclass, field

import numpy as np

from heagg.door.events import Outcome
from heagg.errors import Flaw
from heagg.faces.vectors import Descriptor

FRAMES = 3  # always all of them, or the number of queries would tell the server the decision
# Below this cosine two frames show different people. One person's frames are far more alike.
_SAME_PERSON = 0.3


def decide(frames: Sequence[Set[str]]) -> bool:
    """Given the groups that accepted each frame: did one accept the last frame and another?

    The last frame must pass, so an attempt lets in no more strangers than one photo does.
    Any frame, or a majority, would let in more. docs/door.md has the argument.
    """
    *earlier, last = frames
    return any(last & each for each in earlier)


@dataclass
class Visitor:
    """The state of one visit.

    `frames` is None until an attempt is under way, and `outcome` until it has ended.
    """

    badge: str | None = None
    frames: list[set[str]] | None = None
    outcome: Outcome | None = None
    active: float = 0  # when the attempt last moved on, or ended
    advised: set[Flaw] = field(default_factory=set)
    _faces: list[Descriptor] = field(default_factory=list, repr=False)
    _doubts: int = 0

    def remember(self, face: Descriptor) -> None:
        self._faces = [*self._faces[1 - FRAMES :], face / np.linalg.norm(face)]

    def is_like(self, face: Descriptor) -> bool:
        cosines = (float(each @ face / np.linalg.norm(face)) for each in self._faces)
        return max(cosines, default=1) >= _SAME_PERSON

    def is_replaced_by(self, face: Descriptor) -> bool:
        """Whether someone else has filled two frames in a row. One could be just a poor frame."""
        self._doubts = 0 if self.is_like(face) else self._doubts + 1
        return self._doubts >= 2
