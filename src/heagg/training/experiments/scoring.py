"""The paper's protocol: random codes of n people, each scored against everybody's other photo."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor, nn

from heagg.codes import Model
from heagg.evaluation.metrics import Estimate, Roc, bootstrap, roc
from heagg.evaluation.results import FALSE_ACCEPT_RATES
from heagg.faces import DescriptorSet
from heagg.training.sampling import GroupSampler
from heagg.training.tasks import real_codes, similarity

_ROUNDS, _PEOPLE_IN_A_ROUND = 6, 1024

# From members[groups, n, d] and queries[queries, d] to scores[groups, queries].
Scorer = Callable[[Tensor, Tensor], Tensor]


def head_scorer(head: nn.Module, binary: bool = True) -> Scorer:
    @torch.no_grad()
    def score(members: Tensor, queries: Tensor) -> Tensor:
        return similarity(*real_codes(head.eval(), members, queries), binary=binary)

    return score


def model_scorer(model: Model) -> Scorer:
    def score(members: Tensor, queries: Tensor) -> Tensor:
        codes, asking = model.codes(members.numpy()), model.queries(queries.numpy())
        return torch.tensor(codes).float() @ torch.tensor(asking).float().T

    return score


@dataclass(frozen=True)
class Scores:
    """One entry for each query against each code."""

    score: NDArray[np.float32]
    is_member: NDArray[np.bool_]
    person: NDArray[np.intp]

    @classmethod
    def draw(cls, scorer: Scorer, people: DescriptorSet, members_per_code: int) -> Scores:
        """Every scorer meets the same groups and photos, so differences are the scorers' own."""
        _, person = np.unique(people.person, return_inverse=True)
        rows = GroupSampler(np.asarray, person, _PEOPLE_IN_A_ROUND, members_per_code)
        faces, rounds = torch.as_tensor(people.descriptors), []
        for number in range(_ROUNDS):
            members, queries, is_member = rows(np.random.default_rng(number))
            asking = np.broadcast_to(person[queries.numpy()], is_member.shape)
            rounds.append((scorer(faces[members], faces[queries]), is_member, asking))
        return cls(*(np.stack(column).ravel() for column in zip(*rounds, strict=True)))

    def curve(self) -> Roc:
        return roc(self.score[self.is_member], self.score[~self.is_member])

    def best_threshold(self) -> float:
        """Where a logistic score of 0.5 belongs if members and strangers come equally often."""
        curve = self.curve()
        return float(curve.thresholds[np.argmax(curve.tar - curve.far)])

    def figures(self, threshold: float) -> dict[str, Estimate]:
        def statistics(curve: Roc) -> dict[str, float]:
            rates = {f"tar_at_{far}": curve.tar_at_far(far) for far in FALSE_ACCEPT_RATES}
            return {"auc": curve.auc(), "accuracy": curve.accuracy(threshold), **rates}

        sides = self.is_member, ~self.is_member
        (genuine, impostor), people = (self.score[s] for s in sides), self.person
        return bootstrap(statistics, genuine, impostor, people[sides[0]], people[sides[1]])
