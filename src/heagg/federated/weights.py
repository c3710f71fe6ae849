"""A module's weights as arrays, and as the one vector that is averaged."""

from collections.abc import Callable, Iterable

import numpy as np
import torch
from torch import Tensor, nn

from heagg.federated.plan import Arrays
from heagg.federated.task import Vector


def to_arrays(module: nn.Module) -> Arrays:
    return {name: value.numpy().copy() for name, value in module.state_dict().items()}


def seeded_arrays(make: Callable[[], nn.Module], seed: int) -> Arrays:
    torch.manual_seed(seed)
    return to_arrays(make())


def load_arrays(module: nn.Module, arrays: Arrays) -> None:
    module.load_state_dict({name: torch.tensor(value) for name, value in arrays.items()})


def learnt(module: nn.Module) -> dict[str, Tensor]:
    """What training changes: the parameters, and batch norm's statistics."""
    statistics = {n: b for n, b in module.named_buffers() if n.endswith(("_mean", "_var"))}
    return {n: p for n, p in module.named_parameters() if p.requires_grad} | statistics


def flatten(tensors: Iterable[Tensor]) -> Vector:
    return np.concatenate([[], *(tensor.detach().cpu().numpy().ravel() for tensor in tensors)])


def read_weights(module: nn.Module) -> Vector:
    return flatten(learnt(module).values())


@torch.no_grad()
def write_weights(module: nn.Module, weights: Vector) -> None:
    if not (tensors := learnt(module)):
        return
    parts = torch.split(torch.tensor(weights), [tensor.numel() for tensor in tensors.values()])
    for (name, tensor), part in zip(tensors.items(), parts, strict=True):
        tensor.copy_(part.view(tensor.shape))
        if name.endswith("running_var"):
            tensor.abs_()  # noise can push a variance below zero
