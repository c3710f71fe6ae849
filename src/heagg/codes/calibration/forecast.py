"""How often a group will turn its own members away."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from msgspec.structs import replace

from heagg.codes.badges import badge_cosine
from heagg.codes.calibration.record import FORECAST_PHOTOS, MAX_MEMBERS_PER_CODE, Response
from heagg.codes.members import Layout, Member, templates
from heagg.codes.model import Model
from heagg.codes.offset import Offset
from heagg.codes.rule import Rule

_TOLERABLE_RATE = 0.03
_MOST_PEOPLE, _FEWEST_PEOPLE = 1024, 20
_LEVELS = (np.arange(200) + 0.5) / 200


@dataclass(frozen=True)
class Forecast:
    """The share of members' visits that will be rejected, and what would lower it.

    A model that was fitted without labels knows no rate.
    """

    rejection_rate: float | None
    advice: str | None


def forecast(model: Model, layout: Layout, rule: Rule) -> Forecast:
    """Estimate the false-reject rate, for photos that vary as much as the calibration's did."""
    if not all(response.member_scores for response in model.calibration.responses):
        return Forecast(None, None)
    cases = Counter(
        (len(code), min(len(member.descriptors), FORECAST_PHOTOS), threshold)
        for code, threshold in zip(layout.codes, rule.thresholds.tolist(), strict=True)
        for member in code
    )
    if not cases:
        return Forecast(0.0, None)
    has_badges = bool(layout.codes[0][0].details.badge)
    rates = [_rejections(model, *case, has_badges) for case in cases]
    rate = float(np.average(rates, weights=list(cases.values())))
    if rate <= _TOLERABLE_RATE:
        return Forecast(rate, None)
    remedies = []
    if any(photos < FORECAST_PHOTOS for _, photos, _ in cases):
        remedies.append(f"enrol {FORECAST_PHOTOS} different photos of each member")
    if any(fill > 1 for fill, _, _ in cases):
        remedies.append("lower --members-per-code")
    return Forecast(rate, ", or ".join([*remedies, "allow a higher --far"]))


def _rejections(model: Model, fill: int, photos: int, cutoff: int, has_badges: bool) -> float:
    response = model.calibration.around(fill)[-1]
    quantiles = response.member_scores[:photos][-1]
    if has_badges:
        cutoff = int(response.constant + response.signal(badge_cosine(cutoff, fill, model.bits)))
    levels = (np.arange(len(quantiles)) + 0.5) / len(quantiles)
    return float(np.interp(cutoff, quantiles, levels, right=1))


class GenuineTrials:
    """Measures members' scores. Each is enrolled with their first photos, and shows their last."""

    def __init__(self, model: Model, people: Sequence[Member], offset: Offset) -> None:
        returning = [each for each in people if len(each.descriptors) > 1][:_MOST_PEOPLE]
        self._model, self._trials = model, []
        for photos in range(1, FORECAST_PHOTOS + 1):
            albums = [each.descriptors for each in returning if len(each.descriptors) > photos]
            if len(albums) >= min(len(returning), _FEWEST_PEOPLE):
                enrolled = templates([Member("", album[:photos]) for album in albums])
                queries = model.queries(np.array([album[-1] for album in albums]))
                self._trials.append((offset.remove(model.lift(enrolled)), queries))
        # Random descriptors complete the last code.
        shape = (MAX_MEMBERS_PER_CODE, model.descriptor.dimension)
        self._padding = model.lift(np.random.default_rng(0).standard_normal(shape, np.float32))

    def added_to(self, responses: Sequence[Response]) -> list[Response]:
        return [replace(each, member_scores=self._quantiles(each.fill)) for each in responses]

    def _quantiles(self, fill: int) -> list[list[float]]:
        """For one enrolled photo, two and three, as far as enough people have them."""
        result = []
        for enrolled, queries in self._trials:
            features = np.concatenate([enrolled, self._padding[: -len(enrolled) % fill]])
            codes = self._model.pool(features.reshape(-1, fill, features.shape[1]))
            scores = (codes[np.arange(len(queries)) // fill] * queries).sum(axis=1, dtype=int)
            result.append(np.quantile(scores, _LEVELS).round().tolist())
        return result
