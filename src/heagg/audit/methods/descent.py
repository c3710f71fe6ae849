"""Members from a stored code, by gradients through the network."""

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional

from heagg.audit.methods.prior import turned
from heagg.codes import Model
from heagg.codes.network import Floats
from heagg.training.backbone.differentiable import Differentiable

_BATCH = 50
_SHARPNESS = (2.0, 10.0)  # of the likelihood of a bit, from the first step to the last
_STRIDE = (0.1, 0.01)
_MOMENTUM = 0.8
_SAME_FIT = 0.03  # the share of bits that a turn may cost, and still count as a symmetry


def optimised(model: Model, codes: Floats, start: Floats, population: Floats, steps: int) -> Floats:
    """Move the guesses until they give the codes' signs, then turn them if that keeps the fit."""
    lift, pool = Differentiable(model.network.lift), Differentiable(model.network.pool)
    spread = torch.tensor(np.cov(population.T), dtype=torch.float32)
    schedule = np.c_[np.geomspace(*_SHARPNESS, steps), np.geomspace(*_STRIDE, steps)].tolist()

    def descend(signs: Tensor, faces: Tensor) -> Tensor:
        velocity = torch.zeros_like(faces)
        for sharpness, stride in schedule:
            faces = faces.detach().requires_grad_()
            real = pool(lift(faces.flatten(0, 1)).view(*faces.shape[:2], -1))
            margins = signs * functional.normalize(real, dim=-1) * model.bits**0.5
            (slope,) = torch.autograd.grad(functional.softplus(-sharpness * margins).sum(), faces)
            # Not Adam, which would wander off in the directions that the network ignores.
            velocity = _MOMENTUM * velocity + functional.normalize(
                (slope @ spread).flatten(1)
            ).view_as(faces)
            faces = functional.normalize(faces - stride * velocity, dim=-1)
        return faces.detach()

    batches = (
        torch.split(torch.tensor(each), _BATCH)
        for each in (np.sign(codes).astype(np.float32), start)
    )
    guesses = torch.cat(list(map(descend, *batches, strict=True))).numpy()
    likelier = turned(guesses, population)
    before, after = ((model.codes(each) * codes > 0).mean() for each in (guesses, likelier))
    return likelier if before - after < _SAME_FIT else guesses
