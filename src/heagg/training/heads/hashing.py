"""Greedy hashing (Su et al., 2018): signs on the way forward, the identity on the way back."""

import torch
from torch import Tensor


def greedy_sign(real: Tensor) -> Tensor:
    """Give ±1, with +1 for zero, and hand the gradient to `real` unchanged."""
    signs = torch.where(real.detach() >= 0, 1.0, -1.0)
    return signs + (real - real.detach())  # the bracket is exactly zero, so signs stay exact


def cubic_penalty(real: Tensor) -> Tensor:
    """The mean of |h − sign(h)|³. A mean, so that one weight suits every code length."""
    return (real.abs() - 1).abs().pow(3).mean()


def unit_rms(real: Tensor) -> Tensor:
    """L2-normalise to the length of a ±1 code, which the cubic penalty can then reach."""
    length: float = real.shape[-1] ** 0.5
    return length * torch.nn.functional.normalize(real, dim=-1)
