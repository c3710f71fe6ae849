"""FedAvg of any module, with or without differential privacy."""

from abc import abstractmethod
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from functools import partial
from typing import Any

import numpy as np
from torch import Tensor, nn

from heagg.errors import InputError
from heagg.federated.plan import Arrays, Plan, Step
from heagg.federated.privacy import clipped, gaussian
from heagg.federated.task import Program, Seat, Task, Vector
from heagg.federated.weights import load_arrays, read_weights, seeded_arrays, write_weights
from heagg.he.sums.format import LARGEST_SUM
from heagg.training.hardware import CPU, Hardware
from heagg.training.optimiser import Optimiser, Schedule

Trainer = Callable[[int], None]  # trains the module in place, for the round of that number

_LARGEST_CHANGE = 16.0  # of one weight in one round; more is divergence
_NOISE_REACH = 10  # deviations
_CENSUS = Step("the count of examples", 1, bound=2.0**24)


def round_step(plan: Plan, module: nn.Module, number: int) -> Step:
    bound = _LARGEST_CHANGE
    if plan.privacy and plan.privacy.clip:
        bound = max(1.0, plan.privacy.clip + _NOISE_REACH * plan.privacy.noise)
    if bound > LARGEST_SUM // len(plan.sites):  # a site's share of 1 would be rounded to 0
        raise InputError("this noise is too large to add up", "raise --epsilon, or lower --clip")
    return Step(f"round {number + 1}", len(read_weights(module)) + 1, bound)


def average(
    plan: Plan, module: nn.Module, train: Callable[[], None], share: float
) -> Program[None]:
    """One round: leave `module` at the mean of the sites' trained weights, by their `share`."""
    before, privacy = read_weights(module), plan.privacy
    origin = 0 if privacy and privacy.kind == "nbafl" else before  # NbAFL clips whole weights

    def update() -> Vector:
        with _proximal(module, privacy.proximal if privacy and privacy.kind == "nbafl" else 0):
            train()
        change = read_weights(module) - origin
        if privacy and privacy.clip:
            # Even declining to send would tell something about the data.
            change = change if np.isfinite(change).all() else before - origin
            change = clipped(change, privacy.clip) + privacy.noise * gaussian(len(change))
        return np.append(share * change, share)

    total = (yield update).values
    # The shares are added too, so that the mean is right whoever has dropped out.
    write_weights(module, origin + total[:-1] / total[-1])


def adam_trainer(
    module: nn.Module,
    seat: Seat,
    batches: Callable[[np.random.Generator], Any],
    steps: int,
    learning_rate: float,
    hardware: Hardware = CPU,
) -> Trainer:
    """So many steps a round, on one schedule for the whole run. `module` gives a batch's loss."""
    optimiser = Optimiser(module, Schedule(seat.plan.rounds * steps, learning_rate), hardware)

    def train(number: int) -> None:
        for step in range(steps):
            optimiser.step(batches(seat.rng(number, step)))

    return train


class Averaged(Task):
    """A task that gives a module, a way to train it on one site's data, and an end product."""

    allows_privacy = True

    @abstractmethod
    def module(self) -> nn.Module:
        """A new module. The first one made gives the weights that all sites start from."""

    @abstractmethod
    def examples(self, data: Any) -> int:
        """The site's weight in the mean."""

    @abstractmethod
    def trainer(self, module: Any, seat: Seat, data: Any) -> Trainer: ...

    def start(self) -> Arrays:
        return seeded_arrays(self.module, self.plan.seed)

    def started(self, start: Arrays) -> Any:
        module = self.module()
        load_arrays(module, start)
        return module

    def steps(self, start: Arrays) -> list[Step]:
        module = self.started(start)
        rounds = [round_step(self.plan, module, number) for number in range(self.plan.rounds)]
        return rounds if self.plan.privacy else [_CENSUS, *rounds]

    def run(self, seat: Seat, data: Any) -> Program[Any]:
        module, examples, share = self.started(seat.start), self.examples(data), 1.0
        trainer = self.trainer(module, seat, data)

        def train(number: int) -> None:
            nonlocal trainer
            trainer(number)
            if not np.isfinite(read_weights(module)).all():
                trainer = self.trainer(module, seat, data)  # its momentum is spoilt too

        if not self.plan.privacy:  # which hides a site's size too, so all weigh the same
            share = min(1.0, examples / (yield lambda: [examples]).values[0])
        elif examples < (least := self.plan.privacy.least_examples or 0):
            raise InputError(
                f"the noise suits {least:,} examples or more; this site has {examples:,}"
            )
        for number in range(self.plan.rounds):
            yield from average(self.plan, module, partial(train, number), share)
        return module.eval()


@contextmanager
def _proximal(module: nn.Module, strength: float) -> Iterator[None]:
    """Add the gradient of strength/2 · ‖w − w₀‖² to whatever is minimised meanwhile."""

    def pulled(weight: Tensor, anchor: Tensor, gradient: Tensor) -> Tensor:
        return gradient + strength * (weight.detach() - anchor)

    with ExitStack() as hooks:
        for weight in module.parameters():
            if strength and weight.requires_grad:
                hook = partial(pulled, weight, weight.detach().clone())
                hooks.enter_context(weight.register_hook(hook))  # type: ignore[no-untyped-call]
        yield
