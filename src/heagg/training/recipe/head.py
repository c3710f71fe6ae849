"""Training the default head on generated people, some of whom share a poor camera."""

from dataclasses import dataclass

import click
import numpy as np
import torch
from torch import nn

from heagg.codes.network import Floats, unit
from heagg.codes.population import Population
from heagg.training.heads.factory import generated_start_and_source, new_head
from heagg.training.heads.lift import QuadraticLift
from heagg.training.presets import TrainingSettings
from heagg.training.sampling import GeneratedGroups, Groups, into_groups
from heagg.training.stages import Stages, Watcher

_CAMERAS, _SPOILT_SHARE = 4, 0.25  # in one batch
_UNDAMPED = 1.5  # an axis is damped if cameras move faces along it by this many times the mean


@dataclass(frozen=True)
class SpoiltGroups:
    """A source of batches in which a few cameras each add their offset to many people."""

    clean: GeneratedGroups
    offsets: Floats

    def __call__(self, rng: np.random.Generator) -> Groups:
        faces = self.clean.population.generate(self.clean.people, 2, rng)
        spoilt = rng.random(len(faces)) < _SPOILT_SHARE
        faces[spoilt] += rng.choice(rng.choice(self.offsets, _CAMERAS), spoilt.sum())[:, None]
        return into_groups(unit(faces[:, 0]), unit(faces[:, 1]), self.clean.members_per_code)


def train_head(population: Population, offsets: Floats, settings: TrainingSettings) -> nn.Module:
    """As `heagg train` does, but with nobody held out, and damping what cameras change."""
    start, _ = generated_start_and_source(settings, population)
    head, watcher = new_head(settings, start), Watcher(say=lambda _, text: click.echo(text))
    assert isinstance(head, QuadraticLift)
    with torch.no_grad():
        moved = torch.as_tensor(offsets) @ head.projection
        values, vectors = torch.linalg.eigh(moved.T @ moved)
        damping = (values / values.mean() / _UNDAMPED).clamp(min=1) ** -0.5
        head.projection.copy_(head.projection @ (vectors * damping) @ vectors.T)
    clean = GeneratedGroups(population, settings.batch, settings.members_per_code)
    source = SpoiltGroups(clean, offsets)
    Stages(settings, watcher=watcher).train_groups(head, source, None, len(start.descriptors))
    return head
