"""Test-time adaptation: fitting a trained detector to a camera, from unlabelled photos."""

import copy
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import torch
from numpy.typing import NDArray
from scipy.cluster.vq import kmeans2
from torch import Tensor, nn

from heagg.errors import InputError
from heagg.faces import Progress
from heagg.liveness import Detector
from heagg.liveness.presentations import Presentations
from heagg.training.liveness.network import (
    Judge,
    export_detector,
    odds,
    one_thread,
    texture_of,
    trained_judge,
)
from heagg.training.liveness.training import Balanced
from heagg.training.loop import fit
from heagg.training.optimiser import Schedule

SCHEDULE = Schedule(steps=100, learning_rate=0.002)
FEWEST_OF_A_KIND = 10
# Training puts the two kinds about 6 apart in log-odds; one kind alone splits into halves that
# are seldom 2 apart.
SMALLEST_GAP = 2.5


@dataclass(frozen=True)
class Adaptation:
    """How many photos were judged, and how many of them pass before and after."""

    photos: int
    refused: int
    live_before: int
    live_after: int


class Entropy(nn.Module):
    """The judge's doubt, which only the batch norm's scale and shift may lower."""

    def __init__(self, trained: Judge) -> None:
        super().__init__()
        self.judge = copy.deepcopy(trained)
        self.judge.weigh.requires_grad_(False)

    def forward(self, features: Tensor, _guess: Tensor) -> Tensor:
        logits: Tensor = self.judge(features)
        return torch.mean(nn.functional.softplus(logits) - logits * logits.sigmoid())


class Adapted(nn.Module):
    """Unless `attended`, the lower of both judges' scores, so whatever the trained one rejects
    stays rejected, whoever supplied the photos."""

    def __init__(self, trained: Judge, adapted: Judge, threshold: float, attended: bool) -> None:
        super().__init__()
        self.trained, self.adapted = trained, adapted
        self.threshold, self.attended = threshold, attended

    def forward(self, features: Tensor) -> Tensor:
        score: Tensor = self.adapted(features) + self.threshold
        return score if self.attended else torch.minimum(score, self.trained(features))


@one_thread()
def adapt_detector(
    detector: Detector,
    paths: Sequence[Path],
    *,
    attended: bool = False,
    progress: Progress | None = None,
) -> tuple[Detector, Adaptation]:
    """Adapt the weights that `detector` was trained with; adaptations never pile up."""
    trained, threshold = trained_judge(detector), detector.settings.threshold
    faces = Presentations.listed(paths, ()).map(texture_of, progress)
    adapted = Adapted(trained, adapt_judge(trained, faces.values), threshold, attended)
    passing = (int((odds(judge, faces.values) >= threshold).sum()) for judge in (trained, adapted))
    summary = Adaptation(len(faces), len(faces.refused), *passing)
    return export_detector(adapted, threshold, trained), summary


def adapt_judge(trained: Judge, features: NDArray[np.float32]) -> Judge:
    """Batch statistics would call half of any photos live, so batches draw on both kinds alike."""
    task = Entropy(trained)
    fit(task, Balanced(features, _upper_cluster(odds(trained, features))), SCHEDULE)
    return task.judge


def _upper_cluster(scores: NDArray[np.float32]) -> NDArray[np.bool_]:
    ends = np.array([scores.min(), scores.max()])
    if np.ptp(ends) >= SMALLEST_GAP:
        centres, cluster = kmeans2(scores, ends, iter=30, minit="matrix")
        if np.ptp(centres) >= SMALLEST_GAP and np.bincount(cluster).min() >= FEWEST_OF_A_KIND:
            return np.asarray(cluster == 1)
    raise InputError(
        "the photos do not fall into two distinct kinds, so the detector cannot adapt to them",
        f"give at least {FEWEST_OF_A_KIND} live faces and as many spoofs, all from the one camera",
    )
