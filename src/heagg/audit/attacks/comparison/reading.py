"""How much a dishonest terminal learns from its one bit a query."""

from collections.abc import Callable, Iterator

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
_MOST_QUERIES = 1_024
_CHECKED_EVERY = 8
_QUERY_NORM = 20_000  # leaves room for any likely cutoff
_CODES_FOR_EACH_STOLEN = 8


class Reading(Attack):
    name = "reading"
    section = "Confidentiality"
    attacker = "A one-bit terminal that chooses its queries and cutoffs, and a photo of everyone"
    method = (
        "It closes all codes but one, bisects that code's projections on the main directions of "
        "faces' queries, and ranks the gallery by the estimate. A count is that after which the "
        f"ranking stays right, or else {_MOST_QUERIES:,}. Decisions are made without encryption."
    )

    def run(self, lab: Lab) -> Iterator[Finding]:
        def code_of(faces: Floats) -> Floats:
            code: Floats = Door(lab.model, faces, lab.members).codes[0]
            return code

        gallery = lab.model.queries(lab.cohort.other).astype(np.float32)
        known = np.array([*map(code_of, lab.training_groups[: _BASIS_FACES // 4])])
        reader, needed = (
            Reader(gallery[lab.rng.permutation(len(gallery))[:_BASIS_FACES]], known),
            [],
        )
        features = reader.features(gallery)
        for people in lab.groups[: max(2, len(lab.groups) // _CODES_FOR_EACH_STOLEN)]:
            code = code_of(lab.cohort.enrolled[people])
            estimates = reader.read(lambda query, cutoff, code=code: code @ query >= cutoff)  # type: ignore[misc]
            scores = np.array([*estimates])[_CHECKED_EVERY - 1 :: _CHECKED_EVERY] @ features.T
            is_member = np.isin(np.argsort(-scores)[:, : len(people)], people)
            needed.append([_settled(is_member[:, 0]), _settled(is_member.all(axis=1))])
        for measure, counts in zip(
            ("Queries to name one member of a code", "Queries to name all members of a code"),
            np.transpose(needed),
            strict=True,
        ):
            yield Finding(measure, mean(counts), stance="open", unit="number", trials=len(counts))
        yield counted("Queries to read every bit of a code", lab.model.bits, "open")


class Reader:
    """Estimates a code from one-bit answers, given some faces' queries and some known codes."""

    def __init__(self, queries: Floats, codes: Floats) -> None:
        self._centre = queries.mean(axis=0)
        centred = queries - self._centre
        directions = np.linalg.eigh(centred @ centred.T)[1][:, ::-1][:, :_DIRECTIONS].T @ centred
        directions *= _QUERY_NORM / np.abs(directions).sum(axis=1, keepdims=True)
        self._queries = np.rint(directions).clip(-127, 127).astype(np.int8)
        self._means = (codes @ self._queries.T).mean(axis=0)
        self._spreads = (centred @ self._queries.T).std(axis=0)
        self._scale = ((codes @ self._queries.T - self._means) / self._spreads).std()

    def features(self, queries: Floats) -> Floats:
        whitened = (queries - self._centre) @ self._queries.T / self._spreads
        whitened *= np.sqrt(self._spreads)
        unit: Floats = whitened / np.linalg.norm(whitened, axis=1, keepdims=True)
        return unit

    def read(self, reaches: Oracle) -> Iterator[Floats]:
        """Give the estimate after each query, which halves the widest range that is left."""
        middles, widths = np.full(len(self._queries), 0.5), np.full(len(self._queries), 0.5)
        for _ in range(_MOST_QUERIES):
            i = np.argmax(widths * self._spreads)
            cutoff = self._means[i] + self._scale * self._spreads[i] * ndtri(middles[i])
            widths[i] /= 2
            middles[i] += widths[i] if reaches(self._queries[i], round(cutoff)) else -widths[i]
            yield (ndtri(middles) * np.sqrt(self._spreads)).astype(np.float32)


def _settled(is_right: NDArray[np.bool_]) -> int:
    wrong = np.flatnonzero(~is_right)
    return min(_MOST_QUERIES, _CHECKED_EVERY * (2 + int(wrong[-1]) if wrong.size else 1))
