"""FedAvg of a generator, across sites that keep their pairs of faces (Mei, Guo and Patel, 2022)."""

from pathlib import Path

import numpy as np

from heagg.errors import InputError
from heagg.faces.pairs import Pairs, read_pairs
from heagg.federated.averaging import Averaged, Trainer, adam_trainer
from heagg.federated.plan import Count, Positive
from heagg.federated.task import Product, Say, Seat, Task
from heagg.training.hardware import best_hardware
from heagg.training.synthesis.network import Recipe, Synthesis, batches_of

_ALONE, _ROUNDS = Recipe(), 40


class FederatedSynthesis(Averaged):
    rounds = _ROUNDS

    class Options(Task.Options, frozen=True):
        steps: Count = _ALONE.steps // _ROUNDS  # at each site, in each round
        batch: Count = _ALONE.batch
        learning_rate: Positive = _ALONE.learning_rate
        identity: Positive = _ALONE.identity

    def module(self) -> Synthesis:
        return Synthesis(self.options.identity)

    def load(self, path: Path, say: Say) -> Pairs:
        pairs = read_pairs(path)
        for error in pairs.skipped:
            say("skipped", str(error))
        return pairs.whole()

    def split(self, data: Pairs, sites: int) -> list[Pairs]:
        names, person = np.unique(data.person, return_inverse=True)
        if len(names) < sites:
            raise InputError(f"{len(names):,} people cannot fill {sites:,} sites", "lower --sites")
        return [data.select(person % sites == number) for number in range(sites)]

    def examples(self, data: Pairs) -> int:
        return len(data)

    def trainer(self, module: Synthesis, seat: Seat, data: Pairs) -> Trainer:
        batches, steps = batches_of(data, self.options.batch), self.options.steps
        return adam_trainer(
            module, seat, batches, steps, self.options.learning_rate, best_hardware()
        )

    def product(self, trained: Synthesis, data: Pairs) -> Product:
        note = "Measure it on other people with `heagg synthesis evaluate`."
        seen = () if self.plan.privacy else data.source  # their hashes would tell who took part
        return Product(trained.exported(seen), notes=(note,))


TASK = FederatedSynthesis
