"""A new head, and the descriptors that it starts from and trains on."""

from typing import NamedTuple

import numpy as np
import torch
from numpy.typing import NDArray
from torch import nn

from heagg.codes.population import Population
from heagg.faces import DescriptorSet
from heagg.training.heads.external import external_head
from heagg.training.heads.lift import QuadraticLift
from heagg.training.paper import paper_head
from heagg.training.presets import PAPER_HEADS, TrainingSettings
from heagg.training.sampling import GeneratedGroups, GroupSampler, Mixture, Source

# The lift needs a precise covariance; k-means would only get slower.
_FACES_FOR_LIFT, _FACES_FOR_OTHERS = 200_000, 20_000


class Start(NamedTuple):
    descriptors: NDArray[np.float32]
    variation: NDArray[np.float32] | None = None  # the covariance of one person's photos


def new_head(settings: TrainingSettings, start: Start) -> nn.Module:
    torch.manual_seed(settings.schedule.seed)
    bits = {"bits": settings.bits} if settings.bits else {}
    if settings.head in PAPER_HEADS:
        return paper_head(start.descriptors, settings.head, **bits)
    if settings.head != "lift":
        return external_head(settings.head, start.descriptors, settings.bits)
    head = QuadraticLift(start.descriptors.shape[1], **bits)
    head.initialise(*(torch.as_tensor(array) for array in start if array is not None))
    return head


def real_groups(settings: TrainingSettings, people: DescriptorSet) -> Source:
    return GroupSampler.of(people, settings.batch, settings.members_per_code)


def start_and_source(settings: TrainingSettings, people: DescriptorSet) -> tuple[Start, Source]:
    real = real_groups(settings, people)  # even if it is not used, it refuses too small a batch
    population = Population.fit(people.descriptors, people.person)
    if settings.generated == 1:
        return generated_start_and_source(settings, population)
    generated = GeneratedGroups(population, settings.batch, settings.members_per_code)
    start = Start(people.descriptors, _variation(population))
    return start, Mixture(generated, real, settings.generated)


def generated_start_and_source(
    settings: TrainingSettings, population: Population
) -> tuple[Start, Source]:
    """With these, a head never sees a real face."""
    count = _FACES_FOR_LIFT if settings.head == "lift" else _FACES_FOR_OTHERS
    faces = population.generate(count, 1, np.random.default_rng(settings.schedule.seed))
    generated = GeneratedGroups(population, settings.batch, settings.members_per_code)
    return Start(faces[:, 0], _variation(population)), generated


def _variation(population: Population) -> NDArray[np.float32]:
    return np.asarray(population.within.T @ population.within)
