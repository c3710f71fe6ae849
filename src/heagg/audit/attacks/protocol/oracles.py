"""A terminal's user, who sees only its scores or only its decisions."""

from bisect import bisect_left
from collections.abc import Iterator

import numpy as np
from numpy.typing import NDArray

from heagg.audit.door import Door
from heagg.audit.findings import Finding, counted
from heagg.audit.lab import Attack, Lab
from heagg.audit.methods.sensing import sensed
from heagg.audit.statistics import bits_guessed

_QUERIES_FOR_EACH_BIT = (7 / 16, 1 / 2, 9 / 16, 5 / 8, 3 / 4, 1)
_FACES_AT_ONCE = 500
_MOST_FACES = 50_000


class Scores(Attack):
    name = "scores"
    section = "Confidentiality"
    attacker = "The scores of an honest terminal, for descriptors of the attacker's choice"
    method = (
        "Random descriptors are shown, until the scores fit one ±1 code. Each score is one linear "
        "equation in its bits. Scores are computed without encryption."
    )

    def run(self, lab: Lab) -> Iterator[Finding]:
        code = Door(lab.model, lab.cohort.enrolled[lab.groups[0]], lab.members).codes[0]
        faces = lab.rng.standard_normal((len(code), lab.model.descriptor.dimension), np.float32)
        queries = np.empty((0, len(code)), np.float32)
        for share in _QUERIES_FOR_EACH_BIT:
            more = lab.model.queries(faces[len(queries) : int(share * len(code))])
            queries = np.concatenate((queries, more))
            scores = queries @ code
            guess = sensed(queries, scores)
            if np.array_equal(queries @ guess, scores):
                break
        yield counted("Queries needed", len(queries), "open")
        yield bits_guessed("Bits of the code", guess, code, "open")


class Decisions(Attack):
    name = "decisions"
    section = "Confidentiality"
    attacker = "Accept or reject alone, for queries of the attacker's choice"
    method = (
        f"Random faces are tried until one is accepted; after {_MOST_FACES:,}, a member's photo "
        "stands in. Its query is worn down to the threshold, where a change of one entry shows "
        "that bit. Decisions are made without encryption."
    )

    def run(self, lab: Lab) -> Iterator[Finding]:
        members = lab.cohort.enrolled[lab.groups[0]]
        door = _Counting(lab.model, members, lab.members)
        lucky = next(filter(door.opens, _random_queries(lab)), None)
        ending = "all rejected" if lucky is None else "until one was accepted"
        yield counted(f"Random faces tried, {ending}", door.queries, "reference")
        door.queries = 0
        query = _worn(door, lab.model.query(members[0]) if lucky is None else lucky, lab.rng)
        code = [not door.opens(_changed(query, place, -1)) for place in range(len(query))]
        yield counted("Queries needed, from one that is accepted", door.queries, "open")
        yield bits_guessed("Bits of the code", code, door.codes[0], "open")


def _worn(door: Door, query: NDArray[np.int8], rng: np.random.Generator) -> NDArray[np.int8]:
    """A query exactly at the threshold, by bisection between an accepted one and zero."""
    units = rng.permutation(np.repeat(np.arange(len(query)), np.abs(query)))

    def part(count: int) -> NDArray[np.int8]:
        return (np.sign(query) * np.bincount(units[:count], minlength=len(query))).astype(np.int8)

    return part(bisect_left(range(len(units)), True, key=lambda count: door.opens(part(count))))


class _Counting(Door):
    queries = 0

    def opens(self, query: NDArray[np.int8], risk: float = 0.0) -> bool:
        self.queries += 1
        return super().opens(query, risk)


def _random_queries(lab: Lab) -> Iterator[NDArray[np.int8]]:
    faces = lab.cohort.population
    centre, covariance = faces.mean(axis=0), np.cov(faces.T)
    for _ in range(_MOST_FACES // _FACES_AT_ONCE):
        drawn = lab.rng.multivariate_normal(centre, covariance, _FACES_AT_ONCE, method="eigh")
        yield from lab.model.queries(drawn.astype(np.float32))


def _changed(query: NDArray[np.int8], place: int, by: int) -> NDArray[np.int8]:
    changed = query.copy()
    changed[place] += by
    return changed
