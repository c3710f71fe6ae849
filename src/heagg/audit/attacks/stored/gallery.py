"""Naming the members of a stored code."""

import math
from collections.abc import Iterator, Sequence

import numpy as np

from heagg.audit.findings import Finding
from heagg.audit.lab import Attack, Lab
from heagg.audit.schemes.base import Scheme, best_products
from heagg.audit.statistics import auc_against_decoys, mean_against_decoys
from heagg.codes.network import Floats, unit

_WIDER_LIST = 50
_PEOPLE_AT_ONCE = 6_000  # bounds the memory, and is enough to have the whole gallery's mean


class Gallery(Attack):
    name = "gallery"
    section = "Irreversibility"
    attacker = "A stored code, and another photo of everyone"
    method = (
        "Everyone in the data is ranked against the code. The AUC is for the question whether one "
        "given person is a member."
    )

    def run(self, lab: Lab) -> Iterator[Finding]:
        for scheme in lab.schemes:
            scores = gallery_scores(lab, scheme)
            own, decoy = (np.take_along_axis(scores, who, 1) for who in (lab.groups, lab.decoys))
            ranks = [(scores[:, None] >= side[..., None]).sum(axis=2) for side in (own, decoy)]
            for top in (lab.members, _WIDER_LIST):
                measure, found = f"Members in the top {top}", [rank <= top for rank in ranks]
                yield mean_against_decoys(measure, found[0], found[1], scheme.stance, scheme.name)
            yield auc_against_decoys("Membership, AUC", own, decoy, scheme.stance, scheme.name)


def gallery_scores(lab: Lab, scheme: Scheme) -> Floats:
    """[groups, people], less what the whole gallery has in common."""
    return lab.part_of(_scores, scheme)


def _scores(lab: Lab, schemes: Sequence[Scheme]) -> list[Floats]:
    rows = unit(np.concatenate([lab.stolen(scheme) for scheme in schemes], dtype=np.float32))
    parts = np.array_split(lab.cohort.other, math.ceil(len(lab.cohort.other) / _PEOPLE_AT_ONCE))
    scores = [best_products(rows, unit(_centred(schemes[0].features(part)))) for part in parts]
    return np.split(np.hstack(scores), len(schemes))


def _centred(features: Floats) -> Floats:
    return np.asarray(features - features.mean(axis=0))
