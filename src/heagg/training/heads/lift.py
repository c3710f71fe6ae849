"""The default head: a code is the signs of a quadratic form that is large near its members."""

from collections.abc import Callable

import torch
from torch import Tensor, nn
from torch.nn import functional

from heagg.training.heads.frame import Frame
from heagg.training.heads.hashing import unit_rms

_LINEAR_SHARE = 0.15  # of the energy
_ORTHOGONALISING_STEPS = 3
# The softness of the sign and the length of each step. A third step would gain under 1 %.
_CODE_STEPS, _QUERY_STEPS = ((0.38, 0.97), (0.08, 0.42)), ((0.09, 0.82), (0.03, 0.52))
# The energy of a borderline query in products with a member, over that in all other products.
_NEAR_MEMBERS = 0.63
_STEEPNESS = 8.0


class QuadraticLift(nn.Module):
    """With cⱼ for a query's cosine to member j, an inner product follows Σcⱼ² and a little Σcⱼ.

    Squaring suppresses the other members of a code. Taking signs adds an error that is alike in
    all directions, but only the part along the other vector disturbs an inner product. So in
    evaluation mode, values near zero change sign to move the error to where it matters least.
    """

    group_offset = True

    def __init__(self, dimension: int = 128, bits: int = 8192) -> None:
        super().__init__()
        self.dimension, self.bits = dimension, bits
        width = max(2, dimension - 1)
        self.frame = Frame(width, bits)
        self.projection = nn.Parameter(nn.init.orthogonal_(torch.empty(dimension, width)))
        self.centring = nn.Parameter(torch.tensor(0.2))

    @torch.no_grad()
    def initialise(self, descriptors: Tensor, variation: Tensor | None = None) -> None:
        """Drop the direction that all faces share.

        Given the covariance of one person's photos, also damp what varies most between those.
        """
        dimension, width = self.projection.shape
        shared = functional.normalize(descriptors.mean(dim=0), dim=0)
        across = torch.eye(dimension) - torch.outer(shared, shared)
        spread = descriptors.T @ descriptors / len(descriptors) + torch.eye(dimension) / dimension
        if variation is not None:
            values, vectors = torch.linalg.eigh(variation * dimension / variation.trace())
            across = across @ (vectors * (values + 0.1) ** -0.25) @ vectors.T
        strongest = torch.linalg.eigh(across.T @ spread @ across).eigenvectors[:, -width:]
        self.projection.copy_(across @ strongest @ nn.init.orthogonal_(torch.empty(width, width)))

    def lift(self, descriptors: Tensor) -> Tensor:
        return functional.normalize(descriptors @ self.projection, dim=-1)

    def pool(self, features: Tensor) -> Tensor:
        members = _orthogonalised(functional.normalize(features, dim=-1))
        mean = members.mean(dim=1, keepdim=True)
        # A member's visit resembles one member; a stranger who resembles them all should not gain.
        real = self._forms(members - self.centring.sigmoid() * mean, mean)
        fill = members.square().sum(dim=(1, 2), keepdim=True)
        worth = (1 - fill / (_NEAR_MEMBERS * self.frame.bands)).clamp(min=0)

        def harmful(error: Tensor) -> Tensor:
            near = _involving(members, self.frame.gather(error))
            return self._linear_part(error) + worth * self.frame.spread(near)

        return self._refined(real, harmful, _CODE_STEPS)

    def query(self, descriptors: Tensor) -> Tensor:
        faces = self.lift(descriptors)[:, None]
        return self._refined(self._forms(faces, faces), self._linear_part, _QUERY_STEPS)

    def _forms(self, squared: Tensor, linear: Tensor) -> Tensor:
        products = self.frame.spread(squared.mT @ squared)
        products = unit_rms(products.flatten(1)).view_as(products)
        direction = unit_rms(self.frame.spread_vectors(linear[:, 0]))
        real: Tensor = (1 - _LINEAR_SHARE) ** 0.5 * products + _LINEAR_SHARE**0.5 * direction
        return real

    def _linear_part(self, error: Tensor) -> Tensor:
        """The more rows there are, the more of the other vector's energy each column mean has."""
        worth = max(0.0, 1 - (1 - _LINEAR_SHARE) / (_LINEAR_SHARE * self.frame.rows))
        return worth * error.mean(dim=1, keepdim=True)

    def _refined(
        self,
        real: Tensor,
        harmful: Callable[[Tensor], Tensor],
        steps: tuple[tuple[float, float], ...],
    ) -> Tensor:
        """`real`, with signs whose error has less of its `harmful` part."""
        if not self.training:
            moved = real
            for softness, length in steps:
                signs = (moved / softness).clamp(-1, 1)
                error = signs - real * (signs * real).mean(dim=(1, 2), keepdim=True)
                moved = moved - length * harmful(error)
            # The magnitudes stay, for a query of integers, and nothing jumps as a value passes 0.
            real = (_STEEPNESS * moved).clamp(-real.abs(), real.abs())
        return real.flatten(1)[:, : self.bits]


def _involving(members: Tensor, matrices: Tensor) -> Tensor:
    """The part of each symmetric matrix that is made of products with an orthonormal member."""
    rows = members @ matrices
    half = members.mT @ (rows - 0.5 * (rows @ members.mT) @ members)
    return half + half.mT


def _orthogonalised(members: Tensor) -> Tensor:
    """Newton–Schulz steps towards the nearest orthonormal rows. They need no inverse, so
    identical members, or more members than dimensions, do no harm."""
    for _ in range(_ORTHOGONALISING_STEPS):
        gram = members @ members.mT
        bound = (gram @ gram).square().sum(dim=(1, 2), keepdim=True) ** 0.25  # ≥ top eigenvalue
        scale = (bound / 2).clamp(min=1)
        members = (1.5 * members - 0.5 * gram @ members / scale) / scale.sqrt()
    return members
