"""A terminal's answer, and what it cost."""

import time
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field

import numpy as np
from numpy.typing import NDArray

from heagg.codes import Probe
from heagg.protocol.terminal import OpenGroup


@dataclass(frozen=True)
class Decision:
    """The answer for one face and one group, with what it cost.

    `score` is at least 0.5 exactly when `accepted`. `inner_product` is the best code's. For a
    `spoof` no query was sent, so the score and the inner product are 0. A terminal that learns
    only yes or no has None for both, and no `inner_products`.
    """

    group: str
    accepted: bool
    score: float | None
    inner_product: int | None
    bits: int
    codes: int
    timings_ms: dict[str, float]
    bytes: dict[str, int]
    inner_products: NDArray[np.int64] = field(repr=False, compare=False)
    spoof: bool = False

    def __bool__(self) -> bool:
        """Be true only if accepted, so that `if terminal.verify(...)` is safe."""
        return self.accepted


class Matches(list[Decision]):
    """The decisions that accept. For a spoof there is none, and `spoof` is true.

    `expired` names the groups that were not asked, because they have expired.
    """

    def __init__(self, decisions: Sequence[Decision] = (), expired: Sequence[str] = ()) -> None:
        super().__init__(decision for decision in decisions if decision.accepted)
        self.spoof = any(decision.spoof for decision in decisions)
        self.expired = list(expired)


class CostMeter:
    """Adds up the time and the bytes of one verification, over all its round trips."""

    def __init__(self) -> None:
        self._timings_ms = dict.fromkeys(("face", "encrypt", "server", "decrypt"), 0.0)
        self._bytes = {"up": 0, "down": 0}

    @contextmanager
    def timing(self, stage: str) -> Iterator[None]:
        start = time.perf_counter()
        yield
        self._timings_ms[stage] += 1000 * (time.perf_counter() - start)

    def count(self, up: int, down: int) -> None:
        self._bytes["up"] += up
        self._bytes["down"] += down

    def decision(self, group: OpenGroup, probe: Probe, scores: NDArray[np.int64]) -> Decision:
        header, outcome = group.header, group.rule.decide(scores, group.cutoffs(probe))
        return Decision(
            header.name,
            outcome.accepted,
            outcome.score,
            outcome.inner_product,
            header.bits,
            header.codes,
            dict(self._timings_ms),
            dict(self._bytes),
            scores,
        )

    def without_scores(self, group: OpenGroup, accepted: bool, spoof: bool = False) -> Decision:
        header, no_scores = group.header, np.empty(0, np.int64)
        score, product = (None, None) if group.one_bit else (0.0, 0)
        sizes, costs = (header.bits, header.codes), (dict(self._timings_ms), dict(self._bytes))
        return Decision(header.name, accepted, score, product, *sizes, *costs, no_scores, spoof)
