"""Fitting a model to another network's descriptors, with a forecast where labels allow one."""

import numpy as np

from heagg.codes import Model, fit_model
from heagg.errors import InputError
from heagg.evaluation.results import Evaluation, evaluate
from heagg.evaluation.split import held_out, with_test_part
from heagg.evaluation.trials import Protocol
from heagg.faces import DescriptorSet, DescriptorSpec, Progress

_FEWEST_REPEATED = 20  # people with two photos, for a measurement to mean anything
_FEWEST_TO_HALVE = 500  # people
# Of a normal tail's scale. A few hundred people give under 1.3; past this, most are rejected.
_HEAVIEST_TAIL = 1.55


def fit_and_measure(
    people: DescriptorSet, spec: DescriptorSpec, protocol: Protocol, progress: Progress | None
) -> tuple[Model, Evaluation | None]:
    """Fit to everyone outside the test part, and measure on it.

    With no test part, a large set is halved for the measurement alone.
    """
    model = trial = _fit(people, spec)
    if people.test is None and len(set(people.person)) >= _FEWEST_TO_HALVE and _repeated(people):
        people = with_test_part(people)
        trial = _fit(people, spec)
    if _repeated(test := held_out(people)) < _FEWEST_REPEATED:
        return model, None
    return model, evaluate(trial, test, protocol, progress)


def _fit(people: DescriptorSet, spec: DescriptorSpec) -> Model:
    people = people.without_test_part()
    model = fit_model(people.raw, spec, people.person if _repeated(people) else None)
    if model.calibration.tail.scale > _HEAVIEST_TAIL * model.calibration.tail.deviation:
        raise InputError(
            "many of these faces are too alike to be different people",
            "give one each of a few hundred people, or say who is who with --labels or subfolders",
        )
    return model


def _repeated(people: DescriptorSet) -> int:
    return int((np.unique(people.person, return_counts=True)[1] > 1).sum())
