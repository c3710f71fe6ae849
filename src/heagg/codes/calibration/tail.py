"""The far tail of strangers' scores, which no group has enough faces to show directly."""

import math
from statistics import NormalDist

import numpy as np
from numpy.typing import NDArray

from heagg.codes.calibration.record import Likeness, Response

# Some photos show more of their camera's offset than others, and those resemble all members.
_OFFSET_VARIATION = 0.3
_REACH = 9.0  # in standard deviations, beyond which the chance is below 10⁻¹⁸


def threshold(response: Response, likeness: Likeness, chance: float) -> float:
    """The inner product with one code that a stranger exceeds with probability `chance`."""
    from scipy.special import ndtr

    scores, weights = _noiseless_scores(response, likeness)
    low, high = scores.min() - _REACH * response.noise, scores.max() + _REACH * response.noise
    for _ in range(14):
        middle = (low + high) / 2
        if weights @ ndtr((scores - middle) / response.noise) > chance:
            low = middle
        else:
            high = middle
    return float(high)


def moments(response: Response, likeness: Likeness) -> NormalDist:
    """The mean and deviation of strangers' inner products with one code."""
    scores, weights = _noiseless_scores(response, likeness)
    mean = float(weights @ scores)
    return NormalDist(mean, math.sqrt(weights @ (scores - mean) ** 2 + response.noise**2))


def along_sum(fill: int, likeness: Likeness) -> NormalDist:
    """The distribution of a stranger's component along the sum of a code's members."""
    mean = likeness.mean * math.sqrt(fill / (1 + (fill - 1) * max(0.0, likeness.mean)))
    together = math.sqrt(1 - 1 / fill) * _OFFSET_VARIATION * mean
    return NormalDist(mean, math.hypot(likeness.deviation, together))


def _noiseless_scores(
    response: Response, likeness: Likeness
) -> tuple[NDArray[np.float64], NDArray[np.float64]]:
    """Scores and their probabilities, on a grid over u (normal) and r (chi-distributed)."""
    freedom, along = response.fill - 1, along_sum(response.fill, likeness)
    z = np.linspace(-_REACH, _REACH, 145)[:, None]
    radius = (np.arange(64) + 0.5) / 64 * (math.sqrt(freedom) + _REACH) if freedom else np.ones(1)
    weights = np.exp((freedom - 1) * np.log(radius) - (z**2 + radius**2) / 2)
    u, r = along.mean + along.stdev * z, likeness.deviation * radius * (freedom > 0)
    scores = response.constant + response.linear * u + response.along * u**2
    return (scores + response.across * r**2).ravel(), (weights / weights.sum()).ravel()
