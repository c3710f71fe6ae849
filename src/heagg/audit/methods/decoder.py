"""From a descriptor to a face image."""

import numpy as np
import torch
from numpy.typing import NDArray
from torch.nn import functional

from heagg.codes.network import Floats
from heagg.faces import DescriptorSpec
from heagg.faces.networks.model_files import SFACE, read_model
from heagg.training.backbone.differentiable import Differentiable

Images = NDArray[np.uint8]  # [faces, size, size, RGB], aligned

_COMPONENTS = 600
_RIDGE = 1.0
_RATE, _PRIOR = 0.12, 0.05
_JITTER = 2  # pixels


class Decoder:
    """Eigenfaces. A regression gives their weights, and the network's gradient refines them."""

    def __init__(self, spec: DescriptorSpec, images: Images, descriptors: Floats) -> None:
        self._network = Differentiable(spec.network or read_model(SFACE))
        both_ways = np.concatenate((images, images[:, :, ::-1]))
        pixels = torch.tensor(both_ways, dtype=torch.float32).permute(0, 3, 1, 2)
        self._mean = pixels.mean(dim=0)
        centred = (pixels - self._mean).flatten(1)
        count = min(_COMPONENTS, len(centred) - 1)
        weights = torch.linalg.eigh(centred @ centred.T).eigenvectors[:, -count:]
        weights = weights * len(centred) ** 0.5  # each of unit variance
        self._eigenfaces = weights.T @ centred / len(centred)
        self._centre = torch.tensor(descriptors.mean(axis=0))
        known = (torch.tensor(descriptors) - self._centre).repeat(2, 1)
        gram = known.T @ known + _RIDGE * torch.eye(known.shape[1])
        self._regression = torch.linalg.solve(gram, known.T @ weights)

    def decode(self, descriptors: Floats, steps: int) -> Images:
        wanted = torch.tensor(descriptors)
        weights = ((wanted - self._centre) @ self._regression).requires_grad_()
        optimiser = torch.optim.Adam([weights], _RATE)
        # Jitter, because a terminal aligns the image afresh and never sees these very pixels.
        for shift in torch.randint(-_JITTER, _JITTER + 1, (steps, 2)).tolist():
            described = self._network(self._render(weights).roll(shift, (2, 3)))
            likeness = functional.cosine_similarity(described, wanted)
            loss = (_PRIOR * weights.square().mean(dim=1) - likeness).sum()
            (weights.grad,) = torch.autograd.grad(loss, weights)
            optimiser.step()
        images: Images = self._render(weights.detach()).permute(0, 2, 3, 1).byte().numpy()
        return images

    def _render(self, weights: torch.Tensor) -> torch.Tensor:
        pixels: torch.Tensor = (weights @ self._eigenfaces).view(-1, *self._mean.shape) + self._mean
        return pixels.clamp(0, 255)
