"""FedFace (Aggarwal et al., 2021): each site is one person, and has no one else's face."""

from copy import replace
from functools import cache, partial
from pathlib import Path
from typing import Annotated, Literal

import numpy as np
import torch
from msgspec import Meta
from numpy.typing import ArrayLike
from torch import Tensor, nn
from torch.nn import functional

from heagg.codes import Model
from heagg.errors import InputError
from heagg.faces import DEFAULT_DESCRIPTOR, DescriptorSet
from heagg.federated.averaging import average, round_step
from heagg.federated.plan import Arrays, Count, Positive, Step
from heagg.federated.task import Product, Program, Say, Seat, Task, Vector
from heagg.federated.tasks.heads import new_head
from heagg.federated.tasks.people import generated, read_people
from heagg.federated.tasks.rotation import secret_rotation
from heagg.federated.tasks.verdict import Trained, model_file
from heagg.federated.weights import load_arrays, seeded_arrays
from heagg.training.heads.lift import QuadraticLift

_MOST_PHOTOS, _GENERATED_PEOPLE = 64, 400
_FASTEST_SPREADOUT = 0.1  # a faster step would throw a close pair past the margin
_BIOMETRIC = (
    "This file is biometric data: its participants' face templates can be read from it. "
    "Give it only to those who may hold their photos; a terminal needs --trust-with-faces."
)


class PositiveOnly(nn.Module):
    """max(0, m − wᵀf(x))², where f is the head's lift and w is this person's class vector."""

    def __init__(self, head: QuadraticLift, vector: Tensor, margin: float = 0.9) -> None:
        super().__init__()
        self.head, self.vector, self.margin = head, nn.Parameter(vector), margin

    def forward(self, faces: Tensor) -> Tensor:
        cosines = self.head.lift(faces) @ functional.normalize(self.vector, dim=0)
        return (self.margin - cosines).relu().square().mean()


def repelled(vectors: Vector, others: Vector, overlap: Vector, rate: float) -> Vector:
    moved = vectors - rate * 4 * overlap @ others
    return np.asarray(moved / np.linalg.norm(moved, axis=-1, keepdims=True).clip(1e-12))


def spread_out(vectors: Vector, margin: float, rate: float) -> Vector:
    """One step down Σ max(0, margin − d(w, w′))² over all pairs, with d = 1 − cosine."""
    overlap = (margin - 1 + vectors @ vectors.T).clip(0)
    np.fill_diagonal(overlap, 0)
    return repelled(vectors, vectors, overlap, rate)


class FedFace(Task):
    """Averages the sites' heads, and spreads their class vectors out.

    Under differential privacy no class vector leaves its site, since it is a template. Each site
    then spreads its own out from generated people, and sends only noised updates.
    """

    allows_privacy = leaks_through_product = True

    class Options(Task.Options, frozen=True):
        head: Literal["shipped", "lift"] = "shipped"
        steps: Count = 1  # at each site, in each round
        learning_rate: Positive = 3.0
        class_vectors: Literal["mean", "random"] = "mean"
        spreadout: Annotated[float, Meta(ge=0, le=1e6)] = 10.0  # the server's rate, times the sites
        margin: Annotated[float, Meta(gt=0, le=2)] = 0.9
        hide: bool = True
        guard: bool = True

    def start(self) -> Arrays:
        return seeded_arrays(partial(new_head, self.options.head), self.plan.seed)

    def steps(self, start: Arrays) -> list[Step]:
        head, steps = self.started(start), []
        for number in range(self.plan.rounds):
            steps.append(round_step(self.plan, head, number))
            if not self.plan.privacy:
                steps.append(Step(f"spreadout {number + 1}", head.projection.shape[1], 1.001, True))
        return steps

    def load(self, path: Path, say: Say) -> DescriptorSet:
        return read_people(path, say)

    def split(self, data: DescriptorSet, sites: int) -> list[DescriptorSet]:
        """The people with the most photos."""
        names, photos = np.unique(data.person, return_counts=True)
        if (enough := np.count_nonzero(photos > 1)) < sites:
            raise InputError(f"only {enough:,} people have two photos or more", "lower --sites")
        return [
            data.select(data.person == n) for n in names[np.argsort(-photos, stable=True)][:sites]
        ]

    def run(self, seat: Seat, data: DescriptorSet) -> Program[Trained]:
        faces, head = _one_person(data), self.started(seat.start)
        width = head.projection.shape[1]
        if self.options.class_vectors == "mean":
            vector = head.lift(faces).detach().mean(dim=0)
        else:
            vector = torch.tensor(seat.rng().standard_normal(width), dtype=torch.float32)
        loss = PositiveOnly(head, functional.normalize(vector, dim=0))
        rotation = secret_rotation(seat, width) if self.options.hide else np.eye(width)

        def class_vector() -> Vector:
            return np.asarray(functional.normalize(loss.vector.detach(), dim=0).numpy() @ rotation)

        for _ in range(self.plan.rounds):
            # Every person weighs the same, so no site has to say how many photos it has.
            yield from average(self.plan, head, partial(self._train, loss, faces), 1.0)
            if self.plan.privacy:
                self._spread_from_generated(loss)
            elif len(spread := (yield class_vector).values) == width:
                loss.vector.data = torch.tensor(spread @ rotation.T, dtype=torch.float32)
        guards = self.options.guard and self.options.head == "shipped"
        return Trained(head, self.started(seat.start) if guards else None)

    def serve(self, step: Step, state: Arrays, sent: dict[int, Vector]) -> dict[int, ArrayLike]:
        """Spread the class vectors out. An absent site's last vector still repels the others."""
        vectors = state.setdefault("class vectors", np.zeros((len(self.plan.sites), step.size)))
        vectors[list(sent)] = list(sent.values())
        known = np.flatnonzero(vectors.any(axis=1))
        rate = min(_FASTEST_SPREADOUT, self.options.spreadout / len(self.plan.sites))
        vectors[known] = spread_out(vectors[known], self.options.margin, rate)
        return dict(zip(known.tolist(), vectors[known], strict=True))

    def product(self, trained: Trained, data: DescriptorSet) -> Product:
        file = model_file(trained, self.options.head)
        leaks = file.figures["trained"] and not self.plan.is_private
        if leaks:
            model = Model(file.data)
            model = Model.assemble(replace(model.network, holds_templates=True), model.calibration)
            figures = file.figures | {"network": model.network_hash.hex()}
            file = Product(model.data, figures, (*file.notes, _BIOMETRIC))
        return replace(file, figures=file.figures | {"biometric": leaks})

    def started(self, start: Arrays) -> QuadraticLift:
        head = QuadraticLift().requires_grad_(False)
        load_arrays(head, start)
        head.projection.requires_grad_()
        return head

    @torch.no_grad()
    def _spread_from_generated(self, loss: PositiveOnly) -> None:
        own, others = functional.normalize(loss.vector, dim=0), loss.head.lift(_generated_faces())
        overlap = (self.options.margin - 1 + others @ own).relu()
        rate = self.options.spreadout / _GENERATED_PEOPLE
        loss.vector.copy_(
            torch.tensor(repelled(own.numpy(), others.numpy(), overlap.numpy(), rate))
        )

    def _train(self, loss: PositiveOnly, faces: Tensor) -> None:
        """Plain descent: momentum would outlast the weights that it was gathered on."""
        rule = torch.optim.SGD([loss.head.projection, loss.vector], self.options.learning_rate)
        for _ in range(self.options.steps):
            rule.zero_grad()
            loss(faces).backward()
            rule.step()


@cache
def _generated_faces() -> Tensor:
    return torch.tensor(generated(_GENERATED_PEOPLE, 1).descriptors)


def _one_person(data: DescriptorSet) -> Tensor:
    faces = data.descriptors[:: -(-len(data) // _MOST_PHOTOS) or 1]
    cosines = (faces @ faces.T)[np.triu_indices(len(faces), 1)]
    is_mixed = len(np.unique(data.person)) > 1  # as the files of a flat folder are
    if not len(cosines) or (is_mixed and np.median(cosines) < DEFAULT_DESCRIPTOR.same_person):
        raise InputError("a FedFace site needs two photos or more, all of one person")
    return torch.tensor(faces)


TASK = FedFace
