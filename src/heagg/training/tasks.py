"""What is minimised. A task is a module that takes a batch and returns its loss."""

from typing import Any

import torch
from torch import Tensor, nn

from heagg.training.heads.hashing import cubic_penalty, greedy_sign, unit_rms


def real_codes(head: Any, members: Tensor, queries: Tensor) -> tuple[Tensor, Tensor]:
    """The outputs of a head before the sign, for `[groups, n, d]` and `[queries, d]`."""
    pooled = head.pool(head.lift(members))
    if hasattr(head, "query"):
        return pooled, head.query(queries)
    return pooled, head.pool(head.lift(queries[:, None]))


def similarity(codes: Tensor, queries: Tensor, *, binary: bool) -> Tensor:
    """Inner products divided by the code length, with the hash layer or without it."""
    codes, queries = map(greedy_sign if binary else unit_rms, (codes, queries))
    return codes @ queries.T / codes.shape[-1]


class Membership(nn.Module):
    """AggNet as it is trained: (backbone,) head, hash layer, inner products, loss."""

    def __init__(
        self,
        head: nn.Module,
        loss: nn.Module,
        *,
        penalty: float = 0.0,
        binary: bool = True,
        backbone: nn.Module | None = None,
    ) -> None:
        super().__init__()
        self.head, self.loss, self.backbone = head, loss, backbone
        self.penalty, self.binary = penalty, binary

    def forward(self, members: Tensor, queries: Tensor, is_member: Tensor) -> Tensor:
        if self.backbone is not None:
            described = self.backbone(torch.cat([members.flatten(0, 1), queries]))
            members = described[: -len(queries)].unflatten(0, members.shape[:2])
            queries = described[-len(queries) :]
        # Half precision would flip signs and round the inner products, and saves nothing here.
        with torch.autocast(members.device.type, enabled=False):
            real = real_codes(self.head, members.float(), queries.float())
            loss: Tensor = self.loss(similarity(*real, binary=self.binary), is_member)
            if self.binary and self.penalty:
                loss = loss + self.penalty * cubic_penalty(torch.cat(real))
        return loss


class Identification(nn.Module):
    """Softmax pre-training of a backbone: name the person in each crop."""

    # Descriptors have unit length, and logits within ±1 could never be confident.
    _SCALE = 16.0

    def __init__(self, backbone: nn.Module, dimension: int, people: int) -> None:
        super().__init__()
        self.backbone, self.classifier = backbone, nn.Linear(dimension, people)

    def forward(self, crops: Tensor, person: Tensor) -> Tensor:
        logits = self.classifier(self._SCALE * self.backbone(crops))
        return nn.functional.cross_entropy(logits, person)
