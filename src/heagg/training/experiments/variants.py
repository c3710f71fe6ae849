"""The heads that are compared, and the one search that tunes them all."""

from dataclasses import dataclass, replace
from functools import cache
from typing import Any

import torch
from torch import nn

from heagg.faces import DescriptorSet
from heagg.training.experiments.scoring import Scorer, Scores, head_scorer
from heagg.training.heads.factory import new_head, start_and_source
from heagg.training.loop import fit
from heagg.training.losses import LOSSES
from heagg.training.paper import paper_head
from heagg.training.presets import PAPER_HEADS, choose_settings
from heagg.training.sampling import hold_out
from heagg.training.tasks import Membership

_POOLING_CHOICES: dict[str, dict[str, tuple[float, ...]]] = {
    "gem": {"power": (1.0, 2.0, 3.0)},
    "netvlad": {"sharpness": (14.0, 20.0, 28.0)},
}
_BATCH = 256
# For a head with a random start. The paper's heads start from k-means, and need lower rates.
_RATES_FROM_SCRATCH = (1e-4, 1e-3, 3e-3, 1e-2)
_CHOICES: dict[str, tuple[float, ...]] = {
    "learning_rate": (3e-5, 1e-4, 3e-4, 1e-3),
    "slope": (10.0, 30.0),
    "generated": (1.0, 0.5),
}


@dataclass(frozen=True)
class Variant:
    pooling: str = "netvlad"  # or any other head that `heagg train` takes
    loss: str = "wmw"
    bits: int = 1024
    members_per_code: int = 4
    binary: bool = True
    # The rest is where the search starts.
    sharpness: float = 20.0
    power: float = 3.0
    learning_rate: float = 1e-4
    slope: float = 10.0
    generated: float = 1.0

    def train(self, people: DescriptorSet, steps: int) -> Scorer:
        settings = choose_settings(
            head=self.pooling,
            bits=self.bits,
            batch=_BATCH,
            members_per_code=self.members_per_code,
            generated=self.generated,
            learning_rate=self.learning_rate,
            steps=steps,
        )
        start, source = start_and_source(settings, people)
        torch.manual_seed(settings.schedule.seed)
        head: nn.Module
        if self.pooling in PAPER_HEADS:
            head = paper_head(
                start.descriptors,
                self.pooling,
                self.bits,
                sharpness=self.sharpness,
                power=self.power,
            )
        else:
            head = new_head(settings, start)
        loss = LOSSES[self.loss](self.slope)
        task = Membership(head, loss, penalty=settings.penalty, binary=self.binary)
        fit(task, source, settings.schedule)
        return head_scorer(head, self.binary)

    def tuned(self, people: DescriptorSet, steps: int) -> Variant:
        """Try each setting in turn, training on one half of `people` and judging on the other."""
        rows = hold_out(people.person, 0.5, 2 * self.members_per_code, seed=0)
        training, judging = people.select(~rows), people.select(rows)

        @cache
        def merit(variant: Variant) -> float:
            scorer = variant.train(training, steps)
            curve = Scores.draw(scorer, judging, self.members_per_code).curve()
            return curve.tar_at_far(0.01) + curve.tar_at_far(0.001)

        best, choices = self, _POOLING_CHOICES.get(self.pooling, {}) | _CHOICES
        if self.pooling not in PAPER_HEADS:
            choices["learning_rate"] = _RATES_FROM_SCRATCH
        for name, values in choices.items():
            changes: list[dict[str, Any]] = [{name: value} for value in values]
            best = max((replace(best, **change) for change in changes), key=merit)
        return best

    def widened(self, bits: int) -> Variant:
        """Give this variant with more bits, and a rate that shrinks as the matrix's entries do."""
        rate = self.learning_rate * (self.bits / bits) ** 0.5
        return replace(self, bits=bits, learning_rate=rate)
