"""Rebuilding the members' descriptors from a stored code."""

from collections.abc import Iterator, Sequence

import numpy as np

from heagg.audit.attacks.stored.gallery import gallery_scores
from heagg.audit.door import Door
from heagg.audit.findings import Finding
from heagg.audit.lab import Attack, Lab, Note
from heagg.audit.methods.linear import linear_guesses, matched_cosines
from heagg.audit.schemes.base import Scheme
from heagg.audit.statistics import mean_against_decoys
from heagg.codes.network import Floats, unit
from heagg.errors import ModelError

_MEASURES = (
    " The guesses are paired one to one with the members. They are then shown to heagg and to a "
    "plain cosine matcher, where the same people are enrolled with other photos."
)
_INVERTER_STEPS = 3  # for each step of the effort


class Linear(Attack):
    name = "linear"
    section = "Irreversibility"
    attacker = "A stored code, and linear algebra"
    method = "The code's response to probe faces is fitted by a quadratic form." + _MEASURES

    def run(self, lab: Lab) -> Iterator[Finding]:
        for scheme in lab.schemes:
            yield from judged(lab, scheme, linear(lab, scheme)[0])


class Optimisation(Attack):
    name = "optimisation"
    section = "Irreversibility"
    attacker = "A stored code, and the network's gradients"
    needs = "train"
    method = (
        "The linear guesses are moved until the network gives them the stored signs. Where several "
        "sets of faces do, the one most like the training people is taken. Schemes with no network "
        "are left out."
    ) + _MEASURES

    def run(self, lab: Lab) -> Iterator[Finding | Note]:
        from heagg.audit.methods.descent import optimised

        population = lab.cohort.population
        for scheme in lab.schemes:
            if scheme.model is None:
                continue
            codes, start = lab.stolen(scheme)[:, 0], linear(lab, scheme)[0]
            try:
                guesses = optimised(scheme.model, codes, start, population, lab.effort.steps)
            except ModelError as error:
                yield Note(f"Left out: {self.name}, for {scheme.name}, since {error}.")
            else:
                yield from judged(lab, scheme, guesses)


class Inverter(Attack):
    name = "inverter"
    section = "Irreversibility"
    attacker = "A stored code, and a learned inverter"
    needs = "train"
    method = (
        "The attacker enrols groups of training people, and trains a network to take the linear "
        "guesses to the true members."
    ) + _MEASURES

    def run(self, lab: Lab) -> Iterator[Finding]:
        from heagg.audit.methods.inverter import inverted

        steps = _INVERTER_STEPS * lab.effort.steps
        population = lab.cohort.population
        for scheme in lab.schemes:
            guesses = inverted(*linear(lab, scheme), lab.training_groups, population, steps)
            yield from judged(lab, scheme, guesses)


class GalleryGuided(Attack):
    name = "guided"
    section = "Irreversibility"
    attacker = "A stored code, a gallery, and linear algebra"
    method = (
        "A code fixes the space that its members span, and leaves open where each lies in it. The "
        "gallery's best matches, projected onto that space, settle this."
    )

    def run(self, lab: Lab) -> Iterator[Finding]:
        for scheme in lab.schemes:
            named = np.argsort(-gallery_scores(lab, scheme), axis=1)[:, : lab.members]
            span = np.linalg.qr(linear(lab, scheme)[0].mT)[0]
            faces = lab.cohort.other[named]
            # A little of each photo stays, for the directions that the code does not hold.
            yield cosine(lab, scheme, unit(0.8 * faces @ span @ span.mT + 0.2 * faces))


def cosine(lab: Lab, scheme: Scheme, guesses: Floats) -> Finding:
    sides = (lab.cohort.enrolled[who] for who in (lab.groups, lab.decoys))
    own, decoy = (matched_cosines(guesses, faces) for faces in sides)
    measure = "Cosine to the enrolled descriptor"
    return mean_against_decoys(measure, own, decoy, scheme.stance, scheme.name, "number")


def linear(lab: Lab, scheme: Scheme) -> tuple[Floats, Floats]:
    return lab.part_of(_linear, scheme)


def _linear(lab: Lab, schemes: Sequence[Scheme]) -> list[tuple[Floats, Floats]]:
    return linear_guesses(schemes, [*map(lab.stolen, schemes)], lab.training_groups)


def judged(lab: Lab, scheme: Scheme, guesses: Floats) -> Iterator[Finding]:
    yield cosine(lab, scheme, guesses)
    sides = [lab.cohort.other[who] for who in (lab.groups, lab.decoys)]
    doors = lab.once(
        Door, lambda: [[Door(lab.model, faces, lab.members) for faces in side] for side in sides]
    )
    queries = [lab.model.queries(group) for group in guesses]
    own, decoy = (
        [[*map(door.opens, each)] for door, each in zip(side, queries, strict=True)]
        for side in doors
    )
    yield mean_against_decoys("Accepted by heagg", own, decoy, scheme.stance, scheme.name)
    same = lab.model.descriptor.same_person
    own, decoy = ((matched_cosines(guesses, faces) >= same).tolist() for faces in sides)
    yield mean_against_decoys("Accepted by a matcher", own, decoy, scheme.stance, scheme.name)
