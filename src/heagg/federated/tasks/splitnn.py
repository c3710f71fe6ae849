"""SplitNN (Gupta and Raskar, 2018): sites run AggNet up to a cut, and the server runs the rest.

In each step all sites send a batch's activations and get their gradients back. They then add up
the gradients of their own half, so the step is that of the uncut network on all their batches.
"""

import math
from functools import cached_property

import numpy as np
import torch
from numpy.typing import ArrayLike
from torch import Tensor, nn

from heagg.errors import InputError, ProtocolError
from heagg.faces import DescriptorSet
from heagg.federated.plan import Arrays, Step
from heagg.federated.task import Program, Seat, Vector
from heagg.federated.tasks.aggnet import AggNet
from heagg.federated.tasks.cut import Cut, Disguise, activations, halves, rejoin, upper_loss
from heagg.federated.tasks.heads import MEMBERS_PER_CODE
from heagg.federated.tasks.people import generated
from heagg.federated.tasks.rotation import secret_rotation, secret_shuffle
from heagg.federated.weights import flatten, learnt, read_weights, write_weights
from heagg.training.sampling import Groups, into_groups
from heagg.training.tasks import Membership

_HANDOVER = Step("the server's half", 1, served=True)
_BOUND = 1024.0


class SplitNN(AggNet):
    class Options(AggNet.Options, frozen=True):
        batch: int = 64
        cut: Cut = "lift"
        hide: bool = True

        def __post_init__(self) -> None:
            super().__post_init__()
            if self.batch < 2 * MEMBERS_PER_CODE or self.batch % MEMBERS_PER_CODE:
                raise ValueError(f"a batch is two or more whole groups of {MEMBERS_PER_CODE}")
            if self.cut == "pooling" and self.head in ("shipped", "lift"):
                raise ValueError("this head can be cut at lift or code")
            if (self.head, self.cut, self.hide) == ("gem", "lift", True):
                raise ValueError("GeM cannot pool hidden features; cut it at pooling")

    allows_privacy = False

    def training_steps(self, start: Arrays) -> list[Step]:
        lower, _ = self.halves(start)
        sent, summed = self._shape(lower).numel(), len(read_weights(lower)) + 1
        return [
            step
            for number in range(1, self._iterations + 1)
            for step in (
                Step(f"activations {number}", sent, _BOUND, served=True),
                Step(f"gradients {number}", summed),
            )
        ] + [_HANDOVER]

    def training(self, seat: Seat, data: DescriptorSet) -> Program[Membership]:
        if (people := self.examples(data)) < self.options.batch:
            raise InputError(
                f"a batch has {self.options.batch} people, and this site can train on {people}",
                "add people, or found the federation with a smaller --set batch=N",
            )
        lower, upper = self.halves(seat.start)
        groups, state = self.groups(data), Arrays()
        shape = self._shape(lower)
        disguise, rotation = self.disguise(seat, shape[1])
        for number in range(self._iterations):
            before, batch = read_weights(lower), groups(seat.rng(number))

            def forward(batch: Groups = batch, before: Vector = before) -> Tensor:
                write_weights(lower, before)  # batch norm must not count a batch twice
                lower.zero_grad()
                return disguise(activations(lower.head, self.options.cut, batch))

            at_cut = (yield lambda: forward().detach()).values
            if len(at_cut) not in (0, shape.numel()):
                raise ProtocolError("the server's gradient has the wrong shape")

            def backward(at_cut: Vector = at_cut, before: Vector = before) -> Vector:
                if not len(at_cut):  # this site's activations came too late
                    return np.zeros(len(before) + 1)
                if (rows := forward()).requires_grad:
                    torch.autograd.backward(rows, torch.tensor(at_cut).float().view(shape))
                return np.append(findings(lower, before), 1)

            total = (yield backward).values
            self._descend(lower, state, before, total[:-1] / max(1, total[-1]))
        if len(weights := (yield lambda: [0]).values) != len(read_weights(upper)):
            raise ProtocolError("the server's half has the wrong shape")
        write_weights(upper, weights)
        rejoin(lower, upper, self.started(seat.start), rotation)
        return lower.eval()

    def serve(self, step: Step, state: Arrays, sent: dict[int, Vector]) -> dict[int, ArrayLike]:
        if not hasattr(self, "_upper"):
            start = {name: array for name, array in state.items() if "." in name}
            _, self._upper = self.halves(start)
        before = state.setdefault("weights", read_weights(self._upper))
        if step == _HANDOVER:
            return dict.fromkeys(range(len(self.plan.sites)), before)
        is_member, answers, found = self._example.is_member, dict[int, ArrayLike](), []
        groups, people = is_member.shape
        count = (people if self.options.cut == "lift" else groups) + people
        for site, values in sent.items():
            write_weights(self._upper, before)
            self._upper.zero_grad()
            rows = torch.tensor(values).float().view(count, -1).requires_grad_()
            torch.autograd.backward(upper_loss(self._upper, rows, is_member))
            assert rows.grad is not None
            if rows.grad.isfinite().all():
                answers[site] = rows.grad.numpy().ravel()
                found.append(findings(self._upper, before))
        if found:
            self._descend(self._upper, state, before, np.mean(found, axis=0))
            state["weights"] = read_weights(self._upper)
        return answers

    def halves(self, start: Arrays) -> tuple[Membership, Membership]:
        return halves(self.started(start), self.options.cut, self._example)

    def disguise(self, seat: Seat, width: int) -> tuple[Disguise, Tensor | None]:
        """What a site does to its activations, and the rotation that this leaves in the server."""
        if not self.options.hide:
            return nn.Identity(), None
        if self.options.cut == "code":
            order, signs = map(torch.tensor, secret_shuffle(seat, width))
            return lambda rows: rows[:, order] * signs.float(), None
        rotation = torch.tensor(secret_rotation(seat, width)).float()
        return lambda rows: rows @ rotation, rotation

    def _descend(self, half: nn.Module, state: Arrays, before: Vector, found: Vector) -> None:
        """Adam's step along a cosine, with its moments in `state`, and the new statistics."""
        if not len(before):
            return
        is_weight = flatten(torch.full_like(t, t.requires_grad) for t in learnt(half).values())
        weights = torch.tensor(before + found * (1 - is_weight))
        weights.grad = torch.tensor(found * is_weight)
        moments = {"step": np.zeros(()), "exp_avg": 0 * before, "exp_avg_sq": 0 * before}
        moments = {name: state.setdefault(name, zero) for name, zero in moments.items()}
        decay = (1 + math.cos(math.pi * moments["step"] / self._iterations)) / 2
        rule = torch.optim.Adam([weights], self.options.learning_rate * decay)
        rule.state[weights] = {name: torch.from_numpy(array) for name, array in moments.items()}
        rule.step()
        write_weights(half, weights.numpy())

    @torch.no_grad()
    def _shape(self, lower: Membership) -> torch.Size:
        shape = activations(lower.eval().head, self.options.cut, self._example).shape
        lower.train()
        return shape

    @cached_property
    def _example(self) -> Groups:
        faces = generated(self.options.batch, 2).descriptors
        return into_groups(faces[::2], faces[1::2], MEMBERS_PER_CODE)

    @property
    def _iterations(self) -> int:
        return int(self.plan.rounds * self.options.steps)


def findings(half: nn.Module, before: Vector) -> Vector:
    """After a backward pass: each parameter's gradient, and each statistic's change."""
    tensors = learnt(half).values()
    gradients = flatten(torch.zeros_like(t) if t.grad is None else t.grad for t in tensors)
    return gradients + (read_weights(half) - before)


TASK = SplitNN
