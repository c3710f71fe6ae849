"""Searching for one face that opens many groups."""

from collections.abc import Iterator
from dataclasses import replace

import numpy as np
from scipy.special import logsumexp
from scipy.stats import binom

from heagg.audit.door import Door
from heagg.audit.findings import Finding
from heagg.audit.lab import Attack, Lab
from heagg.audit.statistics import rate
from heagg.audit.subjects import People
from heagg.codes import Model
from heagg.codes.network import Floats, unit

_LARGE_GROUP = 100
_PEOPLE_SEARCHED = 1_000
_BROOD, _PARENTS = 200, 20
_MOST_PEOPLE = 20_000
_TOLERANCE = 10  # the stated rate is an average over strangers, so some must be above it
_SHIFTS = 30
_STEP = (0.7, 0.1)  # the length of a mutation, from the first generation to the last


class MasterFaces(Attack):
    name = "master-faces"
    section = "Integrity"
    attacker = "Nothing but the public model"
    method = (
        "The attacker enrols groups of training people, and looks for a descriptor that scores "
        "high on them all, among those people and by evolution. Each is then shown to groups of "
        "test people, whose stated false-accept rate stands as chance. The claim is that no face "
        f"opens more than {_TOLERANCE} times that share of the small ones. A large group opens if "
        "any member is like the face, so no claim is made there."
    )

    def run(self, lab: Lab) -> Iterator[Finding]:
        cohort = lab.cohort
        for size in (lab.members, min(_LARGE_GROUP, len(cohort.training), len(cohort.strangers))):
            faces = _search(lab, _doors(lab, cohort.training, size))
            probes = lab.model.probes(np.array(list(faces.values())))
            doors = _doors(lab, cohort.strangers, size)
            passed = [probes.query @ door.codes.T >= door.rule.cutoffs(probes) for door in doors]
            opened = np.sum([each.any(axis=1) for each in passed], axis=0)
            for name, times in zip(faces, opened, strict=True):
                yield Finding(
                    f"Groups of {size} opened by {name}",
                    rate(times, len(doors)),
                    Door.far,
                    "claimed" if size == lab.members else "open",
                    p_value=float(binom.sf(times - 1, len(doors), _TOLERANCE * Door.far)),
                    trials=len(doors),
                )


def _doors(lab: Lab, pool: People, size: int) -> list[Door]:
    """Nobody is in two groups, or one look-alike would count many times."""
    people = lab.rng.permutation(pool)[:_MOST_PEOPLE]
    groups = people[: len(people) // size * size].reshape(-1, size)
    return [Door(lab.model, lab.cohort.enrolled[group], lab.members) for group in groups]


def _search(lab: Lab, doors: list[Door]) -> dict[str, Floats]:
    codes = np.concatenate([door.codes for door in doors])
    rule = replace(doors[0].rule, thresholds=np.concatenate([d.rule.thresholds for d in doors]))

    def ranked(faces: Floats) -> Floats:
        probes = lab.model.probes(faces)
        margins = probes.query.astype(np.float32) @ codes.T - rule.cutoffs(probes)
        # Acceptances are too rare to count. The cap keeps one lucky code from winning.
        promise = logsumexp(np.minimum(margins / (3 * rule.scale), -1), axis=1)
        best_first: Floats = faces[np.argsort(-promise)]
        return best_first

    population = lab.cohort.population
    centre, people = unit(population.mean(axis=0)), ranked(population[:_PEOPLE_SEARCHED])
    axes = np.linalg.eigh(np.cov(population.T))[1].T.astype(np.float32)
    starts = (centre, -centre, people[:_PARENTS], axes, -axes, _crowds(lab.model, population))
    best = ranked(np.vstack(starts))[0]
    for step in np.geomspace(*_STEP, lab.effort.steps):
        brood = unit(best + step * unit(lab.rng.standard_normal((_BROOD, len(best)))))
        best = ranked(np.array([best, unit(ranked(brood)[:_PARENTS].mean(axis=0))]))[0]
    return {"the mean face": centre, "the best real face": people[0], "an optimised one": best}


def _crowds(model: Model, population: Floats) -> Floats:
    """The middles of clusters of look-alikes, by mean shift."""
    positions, centred = model.positions(population), population - population.mean(axis=0)
    middles = population[:_BROOD]
    for _ in range(_SHIFTS):
        middles = unit((model.positions(middles) @ positions.T).clip(0, 0.35) ** 3 @ centred)
    return middles
