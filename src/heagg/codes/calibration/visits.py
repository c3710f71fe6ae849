"""The scores of people who come back, from which rejections are forecast."""

from collections.abc import Sequence

import numpy as np

from heagg.codes.calibration.record import FORECAST_PHOTOS, MAX_MEMBERS_PER_CODE
from heagg.codes.members import Member, templates
from heagg.codes.model import Model
from heagg.codes.offset import Offset

_MOST_PEOPLE, _FEWEST_PEOPLE = 1024, 20
_LEVELS = (np.arange(200) + 0.5) / 200


class Visits:
    """Each person is enrolled with their first photos, and visits with their last."""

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

    def quantiles(self, fill: int) -> list[list[float]]:
        """For one enrolled photo, two and three, as far as enough people have them."""
        result = []
        for enrolled, queries in self._trials:
            features = np.concatenate([enrolled, self._padding[: -len(enrolled) % fill]])
            codes = self._model.pool(features.reshape(-1, fill, features.shape[1]))
            scores = (codes[np.arange(len(queries)) // fill] * queries).sum(axis=1, dtype=int)
            result.append(np.quantile(scores, _LEVELS).round().tolist())
        return result
