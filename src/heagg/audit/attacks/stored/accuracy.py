"""What each scheme costs in accuracy."""

from collections.abc import Iterator

import numpy as np

from heagg.audit.findings import Finding
from heagg.audit.lab import Attack, Lab
from heagg.evaluation.metrics import Roc, bootstrap
from heagg.evaluation.table import percent

_VISITORS = 600
_RATES = (0.01, 0.001)
_RESAMPLES = 40


class Accuracy(Attack):
    name = "accuracy"
    section = "Accuracy"
    attacker = "Nobody attacks"
    method = (
        "Each member visits their own code with another photo, and the other test people visit as "
        "strangers. TAR is the share of members accepted at the best threshold for a given FAR."
    )

    def run(self, lab: Lab) -> Iterator[Finding]:
        visitors = np.union1d(lab.groups, lab.rng.permutation(lab.cohort.strangers)[:_VISITORS])
        is_member = (lab.groups[..., None] == visitors).any(axis=1)
        people = np.broadcast_to(visitors, is_member.shape)
        for scheme in lab.schemes:
            scores = scheme.scores(lab.cohort.enrolled[lab.groups], lab.cohort.other[visitors])
            sides = [each[side] for each in (scores, people) for side in (is_member, ~is_member)]
            found = bootstrap(_rates, sides[0], sides[1], sides[2], sides[3], _RESAMPLES)
            for (measure, estimate), far in zip(found.items(), _RATES, strict=True):
                yield Finding(measure, estimate, far, scheme=scheme.name, trials=lab.groups.size)


def _rates(curve: Roc) -> dict[str, float]:
    return {f"TAR at FAR {percent(far)}": curve.tar_at_far(far) for far in _RATES}
