"""The paper's head: pooling, a reducing layer, batch norm and L2 normalisation."""

import numpy as np
import torch
from numpy.typing import NDArray
from scipy.cluster.vq import kmeans2
from torch import Tensor, nn
from torch.nn import functional

from heagg.training.heads.hashing import unit_rms


class SumPooling(nn.Module):
    """Like every pooling here, it splits into `lift` for each face and `pool` for the group."""

    def __init__(self, dimension: int) -> None:
        super().__init__()
        self.width = dimension

    def lift(self, descriptors: Tensor) -> Tensor:
        return descriptors

    def pool(self, features: Tensor) -> Tensor:
        return features.sum(dim=1)


class GemPooling(SumPooling):
    """The generalised mean, with a learnt power. It keeps signs, as descriptors have them."""

    def __init__(self, dimension: int, power: float = 3.0) -> None:
        super().__init__(dimension)
        self.power = nn.Parameter(torch.tensor(float(power)))

    def lift(self, descriptors: Tensor) -> Tensor:
        return _signed_power(descriptors, self.power)

    def pool(self, features: Tensor) -> Tensor:
        return _signed_power(features.mean(dim=1), 1 / self.power)


class NetVlad(SumPooling):
    """Equation 1: residuals from K centres, each weighted by a soft assignment."""

    def __init__(self, centres: Tensor, sharpness: float) -> None:
        super().__init__(centres.numel())
        self.centres = nn.Parameter(centres.clone())
        # These make the assignment a softmax of −sharpness·‖x − c‖², as in VLAD.
        self.weight = nn.Parameter(2 * sharpness * centres)
        self.bias = nn.Parameter(-sharpness * centres.square().sum(dim=1))

    def lift(self, descriptors: Tensor) -> Tensor:
        assignment = functional.linear(descriptors, self.weight, self.bias).softmax(dim=-1)
        return (assignment[..., None] * (descriptors[..., None, :] - self.centres)).flatten(-2)


class PaperHead(nn.Module):
    def __init__(self, pooling: SumPooling, dimension: int, bits: int) -> None:
        super().__init__()
        self.pooling, self.dimension, self.bits = pooling, dimension, bits
        self.reduce = nn.Linear(pooling.width, bits, bias=False)  # batch norm has the bias
        nn.init.orthogonal_(self.reduce.weight)
        self.norm = nn.BatchNorm1d(bits)

    def lift(self, descriptors: Tensor) -> Tensor:
        return self.pooling.lift(descriptors)

    def pool(self, features: Tensor) -> Tensor:
        pooled = functional.normalize(self.pooling.pool(features), dim=-1)
        return unit_rms(self.norm(self.reduce(pooled)))


class EoaHead(SumPooling):
    """The paper's baseline, embedding of aggregation: a sum and its sign, with nothing to learn."""

    def __init__(self, dimension: int) -> None:
        super().__init__(dimension)
        self.dimension = self.bits = dimension


def paper_head(
    descriptors: NDArray[np.float32],
    pooling: str = "netvlad",
    bits: int = 1024,
    *,
    clusters: int = 8,
    sharpness: float = 20.0,
    power: float = 3.0,
) -> PaperHead:
    """An untrained head, with NetVLAD started from k-means on `descriptors`.

    Like any module's, its start is drawn from PyTorch's generator.
    """
    dimension = descriptors.shape[1]
    if pooling == "netvlad":
        rng = np.random.default_rng(int(torch.randint(2**31, ())))
        centres, _ = kmeans2(descriptors, clusters, iter=20, minit="++", seed=rng)
        layer: SumPooling = NetVlad(torch.as_tensor(centres, dtype=torch.float32), sharpness)
    else:
        layer = GemPooling(dimension, power) if pooling == "gem" else SumPooling(dimension)
    return PaperHead(layer, dimension, bits)


def _signed_power(values: Tensor, power: Tensor) -> Tensor:
    return values.sign() * values.abs().clamp(min=1e-12).pow(power)  # a root is steep at zero
