"""How often a group will turn its own members away."""

from collections import Counter
from dataclasses import dataclass

import numpy as np

from heagg.codes.calibration.record import FORECAST_PHOTOS
from heagg.codes.members import Layout
from heagg.codes.model import Model
from heagg.codes.rule import Rule

_TOLERABLE_RATE = 0.03


@dataclass(frozen=True)
class Forecast:
    """The share of members' visits that will be rejected, and what would lower it."""

    rejection_rate: float
    advice: str | None


def forecast(model: Model, layout: Layout, rule: Rule) -> Forecast:
    """For photos that vary as much as those that the model was calibrated on."""
    cases = Counter(
        (len(code), min(len(member.descriptors), FORECAST_PHOTOS), threshold)
        for code, threshold in zip(layout.codes, rule.thresholds.tolist(), strict=True)
        for member in code
    )
    if not cases:
        return Forecast(0.0, None)
    weights = list(cases.values())
    rate = float(np.average([_rejections(model, *case) for case in cases], weights=weights))
    if rate <= _TOLERABLE_RATE:
        return Forecast(rate, None)
    remedies = []
    if any(photos < FORECAST_PHOTOS for _, photos, _ in cases):
        remedies.append(f"enrol {FORECAST_PHOTOS} different photos of each member")
    if any(fill > 1 for fill, _, _ in cases):
        remedies.append("lower --members-per-code")
    return Forecast(rate, ", or ".join([*remedies, "allow a higher --far"]))


def _rejections(model: Model, fill: int, photos: int, threshold: int) -> float:
    quantiles = model.calibration.around(fill)[-1].member_scores[:photos][-1]
    levels = (np.arange(len(quantiles)) + 0.5) / len(quantiles)
    return float(np.interp(threshold, quantiles, levels, right=1))
