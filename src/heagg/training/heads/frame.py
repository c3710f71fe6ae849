"""A quadratic form and a linear one, spread evenly over a grid of bits."""

import torch
from torch import Tensor, nn
from torch.nn import functional


class Frame(nn.Module):
    """An isometry from symmetric matrices, less their diagonals, and vectors to `[rows, columns]`.

    A vector is the same in every row, and a matrix sums to zero down every column, so the two
    never mix. Rotating makes the values nearly normal, which loses least to the sign. A grid that
    is too small for all pairs of coordinates takes as many as fit.
    """

    pairs: Tensor
    places: Tensor
    signs: Tensor
    down: Tensor
    across: Tensor

    def __init__(self, width: int, bits: int) -> None:
        super().__init__()
        self.width, self.rows = width, max(2, -(-bits // (width + 1)))
        # Band k pairs each coordinate with the k-th after it.
        self.bands = max(1, min(self.rows - 1, (width - 1) // 2))
        left = torch.arange(width)
        right = (left + torch.arange(1, self.bands + 1)[:, None]) % width
        pairs, mirrored = (left * width + right).flatten(), (right * width + left).flatten()
        places = torch.full([width * width], len(pairs))  # past the end, where `gather` puts zero
        places[pairs] = places[mirrored] = torch.arange(len(pairs))
        mixing = torch.randn(self.rows, self.bands).double()  # nearly singular, once centred
        self.register_buffer("pairs", pairs.int())
        self.register_buffer("places", places.int())
        self.register_buffer("signs", torch.randint(2, right.shape) * 2.0 - 1)
        self.register_buffer(
            "down", torch.linalg.qr(mixing - mixing.mean(dim=0)).Q.float().contiguous()
        )
        self.register_buffer("across", nn.init.orthogonal_(torch.empty(width, width + 1)))

    def spread(self, matrices: Tensor) -> Tensor:
        bands = matrices.flatten(1).index_select(1, self.pairs).view(-1, *self.signs.shape)
        return self.down @ ((bands * self.signs) @ self.across)

    def gather(self, grids: Tensor) -> Tensor:
        """The matrices that `spread` takes nearest to `grids`."""
        bands = (self.down.T @ grids @ self.across.T * self.signs).flatten(1)
        entries = functional.pad(bands, (0, 1)).index_select(1, self.places)
        return entries.view(-1, self.width, self.width)

    def spread_vectors(self, vectors: Tensor) -> Tensor:
        """One row, which stands for all."""
        return (vectors @ self.across)[:, None]
