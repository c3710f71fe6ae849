"""Figures with intervals, and exact tests against chance.

Each trial is run on the truth and on a decoy drawn the same way. An attacker who learns nothing
prefers either equally often, so a sign test is exact, whatever the scores' distribution.
"""

from typing import Literal

import numpy as np
from numpy.typing import ArrayLike, NDArray
from scipy import stats

from heagg.audit.findings import Finding, Stance
from heagg.evaluation.metrics import Estimate, bootstrap

_Z = 1.96  # deviations to each side of a 95 % interval
_RESAMPLES = 100
_LINKAGE_BINS = 10


def rate(successes: int | np.integer, trials: int) -> Estimate:
    interval = stats.binomtest(int(successes), int(trials)).proportion_ci()
    return Estimate(float(successes / trials), float(interval.low), float(interval.high))


def mean(values: ArrayLike) -> Estimate:
    numbers = np.asarray(values, np.float64)
    middle, spread = float(numbers.mean()), _Z * float(stats.sem(numbers))
    return Estimate(middle, middle - spread, middle + spread)


def bits_guessed(measure: str, guess: ArrayLike, truth: ArrayLike, stance: Stance) -> Finding:
    """The share of a code's signs that a guess has right."""
    right = (np.asarray(guess) > 0) == (np.asarray(truth) > 0)
    p_value = float(stats.binomtest(int(right.sum()), right.size).pvalue)
    estimate = rate(int(right.sum()), right.size)
    return Finding(measure, estimate, 0.5, stance, p_value=p_value, trials=right.size)


def sign_test(own: ArrayLike, decoy: ArrayLike) -> float:
    """Two-sided, since an attacker can turn a reliably wrong guess round."""
    own, decoy = np.asarray(own), np.asarray(decoy)
    wins, differing = (own > decoy).sum(), (own != decoy).sum()
    return float(stats.binomtest(int(wins), int(differing)).pvalue) if differing else 1.0


def mean_against_decoys(
    measure: str,
    own: ArrayLike,
    decoy: ArrayLike,
    stance: Stance,
    scheme: str | None = None,
    unit: Literal["rate", "number"] = "rate",
) -> Finding:
    """The mean over trials, one to a row. The decoys' mean is the chance level."""
    values, decoys = _by_trial(own), _by_trial(decoy)
    estimate, trials = mean(values), len(values)
    if unit == "rate":  # by the rule of three, for what never happened
        estimate = _share(estimate.value, estimate.high - estimate.value or 3 / trials)
    p_value, chance = sign_test(values, decoys), float(decoys.mean())
    return Finding(measure, estimate, chance, stance, scheme, p_value, unit=unit, trials=trials)


def auc_against_decoys(
    measure: str, own: ArrayLike, decoy: ArrayLike, stance: Stance, scheme: str | None = None
) -> Finding:
    """How well scores tell the truth from decoys. Trials are rows."""
    trial = np.indices(np.shape(own))[0]
    found = bootstrap(lambda roc: {"auc": roc.auc()}, own, decoy, trial, trial, _RESAMPLES)
    p_value = sign_test(_by_trial(own), _by_trial(decoy))
    return Finding(
        measure, found["auc"], 0.5, stance, scheme, p_value, unit="number", trials=np.shape(own)[0]
    )


def linkability(mated: NDArray[np.floating], non_mated: NDArray[np.floating]) -> float:
    """D_sys of ISO/IEC 30136 with equal priors: 0 if the scores are alike, 1 if apart."""
    edges = np.quantile(np.r_[mated, non_mated], np.linspace(0, 1, _LINKAGE_BINS + 1)[1:-1])
    if np.ptp(edges):  # an edge between the two sets, so that a bin cannot straddle a clean gap
        edges = np.sort(np.r_[edges, (non_mated.max() + mated.min()) / 2])
    same, different = (
        np.bincount(np.searchsorted(edges, side), minlength=len(edges) + 1) / len(side)
        for side in (mated, non_mated)
    )
    local = np.divide(same - different, same + different, out=np.zeros_like(same), where=same > 0)
    return float(same @ local.clip(0))


def linkability_estimate(
    mated: NDArray[np.floating], non_mated: NDArray[np.floating], rng: np.random.Generator
) -> tuple[Estimate, float]:
    """D_sys, and what shuffled labels give: sampling noise keeps that above zero."""
    value, pooled = linkability(mated, non_mated), np.r_[mated, non_mated]
    resampled, shuffled = [], []
    for _ in range(_RESAMPLES):
        resampled.append(linkability(*(rng.choice(s, len(s)) for s in (mated, non_mated))))
        rng.shuffle(pooled)
        shuffled.append(linkability(pooled[: len(mated)], pooled[len(mated) :]))
    return _share(value, _Z * float(np.std(resampled))), float(np.mean(shuffled))


def _share(value: float, spread: float) -> Estimate:
    return Estimate(value, max(0, value - spread), min(1, value + spread))


def _by_trial(values: ArrayLike) -> NDArray[np.float64]:
    rows = np.asarray(values, np.float64)
    means: NDArray[np.float64] = rows.reshape(len(rows), -1).mean(axis=1)
    return means
