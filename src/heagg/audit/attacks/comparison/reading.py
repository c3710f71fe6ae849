"""How much a dishonest terminal learns from its one bit a query."""

from collections.abc import Callable, Iterator
from functools import partial
from itertools import count, islice

import numpy as np
from numpy.typing import NDArray
from scipy.special import ndtri

from heagg.audit.door import Door
from heagg.audit.findings import Finding, counted
from heagg.audit.lab import Attack, Lab
from heagg.audit.statistics import mean
from heagg.codes.network import Floats

type Oracle = Callable[[NDArray[np.int8], int], bool]  # does the code's score reach this cutoff?

_DIRECTIONS = 256
_BASIS_FACES = 1_000
_KNOWN_CODES = 100
_QUERY_NORM = 20_000  # leaves room for any likely cutoff
_TRIAL_EVERY = 3
_TRIAL_DEVIATIONS = 3.5  # of a stranger's score, so that a trial accepts few of them
_CHECKPOINTS = (256, 512, 1_024)


class Reading(Attack):
    name = "reading"
    section = "Confidentiality"
    attacker = "A one-bit terminal that chooses its queries and cutoffs, and a photo of everyone"
    method = (
        "It closes all codes but one, and bisects that code's projections on the main directions "
        "of faces' queries. In between, it tries the photo that best fits its estimate. A member "
        "is named when that trial accepts them. Decisions are made without encryption."
    )

    def run(self, lab: Lab) -> Iterator[Finding]:
        def code_of(faces: Floats) -> Floats:
            code: Floats = Door(lab.model, faces, lab.members).codes[0]
            return code

        known = np.array([*map(code_of, lab.training_groups[:_KNOWN_CODES])])
        reader, most = Reader(lab.model.queries(lab.cohort.other), known), _CHECKPOINTS[-1]
        named_at = []
        for people in lab.groups[: max(2, len(lab.groups) // 4)]:
            oracle = partial(_reaches, code_of(lab.cohort.enrolled[people]))
            names = [*islice(reader.read(oracle), most)]
            named_at.append([names.index(each) + 1 if each in names else np.inf for each in people])
        first, measure = np.min(named_at, axis=1).clip(max=most), "Queries to name one member"
        yield Finding(measure, mean(first), stance="open", unit="number", trials=len(first))
        for queries in _CHECKPOINTS:
            named = mean(np.less_equal(named_at, queries).mean(axis=1))
            measure = f"Members named in {queries:,} queries for each code"
            yield Finding(measure, named, stance="open", trials=len(named_at))
        yield counted("Queries to read every bit of a code, one by one", lab.model.bits, "open")


class Reader:
    """Looks for a code's members among a gallery's queries, given some codes of other people."""

    def __init__(self, gallery: NDArray[np.int8], codes: Floats) -> None:
        self._gallery, centred = gallery, gallery - gallery.mean(axis=0, dtype=np.float32)
        sample = centred[:: max(1, len(gallery) // _BASIS_FACES)]
        directions = np.linalg.eigh(sample @ sample.T)[1][:, ::-1][:, :_DIRECTIONS].T @ sample
        directions *= _QUERY_NORM / np.abs(directions).sum(axis=1, keepdims=True)
        self._queries = np.rint(directions).clip(-127, 127).astype(np.int8)
        projections, known = centred @ self._queries.T, codes @ self._queries.T
        self._spreads, self._means = projections.std(axis=0), known.mean(axis=0)
        self._scale = ((known - self._means) / self._spreads).std()
        self._features = (projections / np.linalg.norm(projections, axis=1, keepdims=True)).T.copy()
        scores = codes @ gallery.T
        self._trial_cutoff = round(scores.mean() + _TRIAL_DEVIATIONS * scores.std())

    def read(self, reaches: Oracle) -> Iterator[int | None]:
        """Give, for each query, the person whom it named."""
        middles, widths = np.full(len(self._queries), 0.5), np.full(len(self._queries), 0.5)
        fits = np.zeros(len(self._gallery))
        for number in count(1):
            if number % _TRIAL_EVERY == 0:
                suspect = int(fits.argmax())
                fits[suspect] = -np.inf
                yield suspect if reaches(self._gallery[suspect], self._trial_cutoff) else None
                continue
            i = np.argmax(widths * self._spreads)  # the widest range that is left
            before, widths[i] = ndtri(middles[i]), widths[i] / 2
            cutoff = round(self._means[i] + self._scale * self._spreads[i] * before)
            middles[i] += widths[i] if reaches(self._queries[i], cutoff) else -widths[i]
            fits += (ndtri(middles[i]) - before) * self._spreads[i] * self._features[i]
            yield None


def _reaches(code: Floats, query: NDArray[np.int8], cutoff: int) -> bool:
    return bool(code @ query >= cutoff)
