"""Telling whether two stored codes have a person in common."""

from collections.abc import Iterator
from itertools import product

import numpy as np
from numpy.typing import NDArray

from heagg.audit.findings import Finding
from heagg.audit.lab import Attack, Lab
from heagg.audit.methods.likeness import likeness
from heagg.audit.schemes.base import Records, Scheme
from heagg.audit.statistics import linkability_estimate, sign_test
from heagg.audit.subjects import People

LIMIT = 0.05
# With these, sampling noise alone takes D_sys past the limit less than once in two million.
_PAIRS_FOR_A_CLAIM = 1_500
_NON_MATED_EACH = 3


class Linking(Attack):
    name = "linking"
    section = "Unlinkability"
    attacker = "Two stored codes"
    method = (
        "Two records are compared by their cosine and their share of equal entries. D_sys (ISO/IEC "
        "30136) is 0 if mated pairs look like pairs with nobody in common, and 1 if they never do; "
        f"the default must stay under {LIMIT}. Chance is D_sys with the labels shuffled."
    )

    def run(self, lab: Lab) -> Iterator[Finding]:
        enrolled, other = lab.cohort.enrolled, lab.cohort.other
        for scheme in lab.schemes:
            groups = _groups(lab, scheme)
            joined, whole, left = scheme.versions(
                [enrolled[groups[:, :-1]], enrolled[groups], enrolled[groups[:, 1:]]]
            )
            overlapping = np.array(
                [[own[0], *lab.rng.choice(lab.others(own), len(own) - 1, False)] for own in groups]
            )
            for measure, second, people in (
                ("One member in common", scheme.store(other[overlapping]), overlapping),
                ("Enrolled again, new photos", scheme.store(other[groups]), groups),
                ("Before and after a join", joined, groups),
                ("Before and after a leave", left, groups),
            ):
                yield _link(lab, scheme, measure, whole, second, _shared(groups, people))


class Renewal(Attack):
    name = "renewal"
    section = "Renewability"
    attacker = "A stored code, and its replacement from the same photos"
    method = "As for linking. A scheme is renewable if the new record has nothing of the old one."

    def run(self, lab: Lab) -> Iterator[Finding]:
        for scheme in lab.schemes:
            groups = _groups(lab, scheme)
            old, new = (scheme.store(lab.cohort.enrolled[groups]) for _ in range(2))
            yield _link(lab, scheme, "Old and new record", old, new, _shared(groups, groups))


def _groups(lab: Lab, scheme: Scheme) -> People:
    pairs = _PAIRS_FOR_A_CLAIM if scheme.stance == "claimed" else lab.effort.pairs
    return lab.draw(lab.cohort.victims, pairs)


def _shared(first: People, second: People) -> NDArray[np.intp]:
    """How many people each group of `first` has in common with each of `second`."""
    counts = np.zeros((len(first), len(second)), np.intp)
    for one, other in product(first.T, second.T):
        counts += one[:, None] == other
    return counts


def _link(
    lab: Lab, scheme: Scheme, measure: str, first: Records, second: Records, shared: People
) -> Finding:
    apart = np.argpartition(shared + lab.rng.random(shared.shape), _NON_MATED_EACH, axis=1)
    mated = likeness(first, second)
    non_mated = np.array([likeness(first, second[rows]) for rows in apart.T[:_NON_MATED_EACH]])
    estimate, chance = linkability_estimate(mated, non_mated.ravel(), lab.rng)
    return Finding(
        f"{measure}, D_sys",
        estimate,
        chance,
        scheme.stance,
        scheme.name,
        sign_test(mated, non_mated[0]),
        LIMIT,
        unit="number",
        trials=len(mated),
    )
