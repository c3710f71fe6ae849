"""Training a spoof detector on photos that are known to be live or spoofs."""

from dataclasses import dataclass, replace

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor, nn

from heagg.errors import InputError
from heagg.evaluation.spoofs import SpoofRates, choose_threshold, require_skill, spoof_rates
from heagg.faces import Progress
from heagg.liveness import Detector
from heagg.liveness.presentations import Presentations
from heagg.training.liveness.network import Judge, export_detector, odds, one_thread, texture_of
from heagg.training.loop import fit
from heagg.training.optimiser import Schedule

SCHEDULE = Schedule(steps=200, learning_rate=0.02)
FOLDS = 4

_BATCH = 128
_DOUBT, _PENALTY = 0.05, 0.03


class Judging(nn.Module):
    """Cross-entropy. Doubting the labels keeps the two kinds at a known distance in log-odds."""

    def __init__(self) -> None:
        super().__init__()
        self.judge = Judge()

    def forward(self, features: Tensor, is_live: Tensor) -> Tensor:
        target = _DOUBT + (1 - 2 * _DOUBT) * is_live
        loss = nn.functional.binary_cross_entropy_with_logits(self.judge(features), target)
        return loss + _PENALTY * (self.judge.weigh.weight * self.judge.norm.weight).square().sum()


@dataclass(frozen=True)
class Balanced:
    """A source of batches with as many live faces as spoofs, however few of either there are."""

    features: NDArray[np.float32]
    is_live: NDArray[np.bool_]

    def __call__(self, rng: np.random.Generator) -> tuple[Tensor, Tensor]:
        sides = np.flatnonzero(self.is_live), np.flatnonzero(~self.is_live)
        rows = np.concatenate([rng.choice(side, _BATCH // 2) for side in sides])
        return torch.as_tensor(self.features[rows]), torch.as_tensor(self.is_live[rows])


@one_thread()
def train_detector(
    photos: Presentations, schedule: Schedule = SCHEDULE, progress: Progress | None = None
) -> tuple[Detector, SpoofRates]:
    """Give the detector, and the error rates of its recipe on people that it has not seen."""
    _folds(photos)  # refuse before the slow part
    faces = photos.map(texture_of, progress)
    rates = cross_validated(faces, schedule)
    judge, threshold = train_judge(faces, schedule)
    return export_detector(judge, threshold, judge), rates


def train_judge(faces: Presentations, schedule: Schedule = SCHEDULE) -> tuple[Judge, float]:
    task = Judging()
    fit(task, Balanced(faces.values, faces.live), schedule)
    return task.judge, own_threshold(task.judge, faces)


def own_threshold(judge: Judge, faces: Presentations) -> float:
    return choose_threshold(replace(faces, values=odds(judge, faces.values)))


def cross_validated(faces: Presentations, schedule: Schedule) -> SpoofRates:
    fold, margins = _folds(faces), np.empty(len(faces))
    for number in np.unique(fold):
        judge, threshold = train_judge(faces.select(fold != number), schedule)
        margins[fold == number] = odds(judge, faces.values[fold == number]) - threshold
    scored = replace(faces, values=margins)
    require_skill(scored)
    return spoof_rates(scored, 0)


def _folds(faces: Presentations) -> NDArray[np.intp]:
    """Deal people out so that leaving out any fold leaves both live faces and spoofs."""
    live, spoofed = set(faces.person[faces.live]), set(faces.person[~faces.live])
    if min(len(live), len(spoofed)) < 2:
        raise InputError(
            "training needs live photos of two people or more, and spoofs of two or more",
            "give a folder for each person, under the same name in --live and --spoof",
        )
    both = sorted(live & spoofed)
    fold = {name: turn % FOLDS for turn, name in enumerate(both)}
    for others in (live - spoofed, spoofed - live):
        fold |= {name: turn % FOLDS for turn, name in enumerate(sorted(others), len(both))}
    return np.array([fold[name] for name in faces.person])
