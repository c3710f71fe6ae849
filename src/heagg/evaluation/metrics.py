"""Error rates from arrays of scores, with intervals over identities.

A genuine score is a member's against their own code, and an impostor score is a stranger's.
A score at or above the threshold is accepted.
"""

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from heagg.errors import InputError

Floats = NDArray[np.float64]


@dataclass(frozen=True, eq=False)
class Roc:
    """True- and false-accept rates at falling thresholds, from infinity to the lowest score."""

    thresholds: Floats
    tar: Floats
    far: Floats

    def auc(self) -> float:
        """The chance that a genuine score beats an impostor's; a tie counts half."""
        return float(np.trapezoid(self.tar, self.far))

    def tar_at_far(self, far: float) -> float:
        """The best true-accept rate of a threshold that lets in at most `far` of impostors."""
        return float(self.tar[self._last_within(far)])

    def threshold_at_far(self, far: float) -> float:
        return float(self.thresholds[self._last_within(far)])

    def rates_at(self, threshold: float = 0.5) -> tuple[float, float]:
        """The true- and false-accept rates of one threshold."""
        point = np.count_nonzero(self.thresholds >= threshold) - 1
        return float(self.tar[point]), float(self.far[point])

    def accuracy(self, threshold: float = 0.5) -> float:
        """The share of right decisions if members and strangers come equally often."""
        tar, far = self.rates_at(threshold)
        return (tar + 1 - far) / 2

    def _last_within(self, far: float) -> int:
        return int(np.searchsorted(self.far, far, side="right")) - 1


@dataclass(frozen=True)
class Estimate:
    """A measured value and its 95 % interval."""

    value: float
    low: float
    high: float

    def __format__(self, spec: str) -> str:
        return f"{self.value:{spec}} ({self.low:{spec}}-{self.high:{spec}})"


def roc(genuine: ArrayLike, impostor: ArrayLike) -> Roc:
    sides = [np.sort(genuine, axis=None), np.sort(impostor, axis=None)]
    thresholds = _thresholds(sides)
    accepted = (len(side) - side.searchsorted(thresholds[1:]) for side in sides)
    tar, far = (np.append(0, counts / counts[-1]) for counts in accepted)
    return Roc(thresholds, tar, far)


def auc(genuine: ArrayLike, impostor: ArrayLike) -> float:
    return roc(genuine, impostor).auc()


def tar_at_far(genuine: ArrayLike, impostor: ArrayLike, far: float) -> float:
    return roc(genuine, impostor).tar_at_far(far)


def accuracy(genuine: ArrayLike, impostor: ArrayLike, threshold: float = 0.5) -> float:
    return roc(genuine, impostor).accuracy(threshold)


def bootstrap(
    statistics: Callable[[Roc], Mapping[str, float]],
    genuine: ArrayLike,
    impostor: ArrayLike,
    genuine_people: ArrayLike,
    impostor_people: ArrayLike,
    resamples: int = 200,
    seed: int = 0,
) -> dict[str, Estimate]:
    """Give each statistic with a percentile interval, from redrawing people, not scores.

    One person's scores move together, so counting them as independent would give intervals
    that are too narrow. The `people` arrays label whose photo gave each score.
    """
    from scipy.sparse import csr_array

    sides = [np.ravel(genuine), np.ravel(impostor)]
    thresholds = _thresholds(sides)
    ranks = [len(thresholds) - 1 - thresholds[::-1].searchsorted(side) for side in sides]
    labels = [np.ravel(genuine_people), np.ravel(impostor_people)]
    people = np.union1d(*labels)
    tallies = [  # how often each person got each score
        csr_array(
            (np.ones(len(rank)), (rank, np.searchsorted(people, label))),
            shape=(len(thresholds), len(people)),
        )
        for rank, label in zip(ranks, labels, strict=True)
    ]

    rng = np.random.default_rng(seed)
    samples: list[Mapping[str, float]] = []
    while len(samples) < resamples:
        drawn = np.bincount(rng.integers(len(people), size=len(people)), minlength=len(people))
        counts = [tally @ drawn for tally in tallies]
        if all(side.any() for side in counts):
            samples.append(statistics(_curve(thresholds, *counts)))
    measured = statistics(_curve(thresholds, *(tally.sum(axis=1) for tally in tallies)))
    return {
        name: Estimate(value, *np.quantile([s[name] for s in samples], (0.025, 0.975)).tolist())
        for name, value in measured.items()
    }


def _thresholds(sides: list[NDArray[Any]]) -> Floats:
    """Infinity, and then every score once, falling."""
    if not all(side.size for side in sides):
        raise InputError("error rates need both genuine and impostor scores")
    rising = np.union1d(*sides)
    if np.isnan(rising).any():
        raise InputError("a score is NaN")
    return np.concatenate(([np.inf], rising[::-1]), dtype=float)


def _curve(thresholds: Floats, *counts: NDArray[Any]) -> Roc:
    tar, far = (side.cumsum() / side.sum() for side in counts)
    return Roc(thresholds, tar, far)
