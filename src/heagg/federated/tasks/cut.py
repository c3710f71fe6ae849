"""AggNet cut in two: the layers that a site runs, and those that the server runs."""

import copy
from collections.abc import Callable
from typing import Any, Literal

import torch
from torch import Tensor, nn

from heagg.federated.weights import learnt
from heagg.training.paper import PaperHead, SumPooling
from heagg.training.sampling import Groups
from heagg.training.tasks import Membership, real_codes

# The site's last layer: each face's features, their pooling, or the code before its sign.
Cut = Literal["lift", "pooling", "code"]
Disguise = Callable[[Tensor], Tensor]


def activations(head: Any, cut: Cut, batch: Groups) -> Tensor:
    """A row for each enrolled face or group, and then one for each query."""
    if cut == "lift":
        return torch.cat([head.lift(batch.members.flatten(0, 1)), head.lift(batch.queries)])
    pooled = real_codes(head.pooling if cut == "pooling" else head, batch.members, batch.queries)
    return torch.cat(pooled)


def upper_loss(upper: Membership, rows: Tensor, is_member: Tensor) -> Tensor:
    groups, queries = is_member.shape
    members = rows[:-queries].view(groups, -1, rows.shape[1])
    loss: Tensor = upper(members, rows[-queries:], is_member)
    return loss


def halves(network: Membership, cut: Cut, example: Groups) -> tuple[Membership, Membership]:
    """Two copies, each of which trains only the parameters on its own side of the cut."""
    lower, upper = copy.deepcopy(network).train(), copy.deepcopy(network).train()
    probe = copy.deepcopy(lower)
    if (rows := activations(probe.head, cut, example)).requires_grad:
        torch.autograd.backward(rows.sum())
    for probed, low, high in zip(*(m.parameters() for m in (probe, lower, upper)), strict=True):
        (high if probed.grad is not None else low).requires_grad_(False)
    if cut == "code":
        upper.head = SumPooling(rows.shape[1])  # of one row, which is that row
    elif cut == "pooling":
        upper.head.pooling = SumPooling(rows.shape[1])
    else:
        upper.head.lift = nn.Identity().forward  # type: ignore[assignment]
    return lower, upper


@torch.no_grad()
def rejoin(
    lower: Membership, upper: Membership, start: Membership, rotation: Tensor | None
) -> None:
    """Add to `lower` what the server has learnt, on activations that `rotation` has turned."""
    whole, before = lower.state_dict(), start.state_dict()
    for name, tensor in learnt(upper).items():
        whole[name] += tensor - before[name]
    # The default head's upper half is the same in every direction, and so needs no such turn.
    if rotation is not None and isinstance(lower.head, PaperHead):
        lower.head.reduce.weight.copy_(lower.head.reduce.weight @ rotation.T)
