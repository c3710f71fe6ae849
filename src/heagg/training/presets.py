"""Everything that decides the outcome of `heagg train`, and the two named sets of it.

This loads no PyTorch, so a mistake is refused at once.
"""

import math
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

from heagg.codes.network import MAX_BITS
from heagg.errors import InputError
from heagg.training.schedule import Schedule

PAPER_HEADS = ("netvlad", "sum", "gem")
# torchvision's ResNets, each with the hub's copy of ImageNet weights that fit it.
RESNETS = {
    "resnet18": "timm/resnet18.a1_in1k",
    "resnet34": "timm/resnet34.a1_in1k",
    "resnet50": "timm/resnet50.a1_in1k",
    "resnet101": "timm/resnet101.a1_in1k",
    "resnet152": "timm/resnet152.a1_in1k",
    "resnext50_32x4d": "timm/resnext50_32x4d.a1_in1k",
    "resnext101_32x8d": "timm/resnext101_32x8d.tv2_in1k",
    "resnext101_64x4d": "timm/resnext101_64x4d.tv_in1k",
    "wide_resnet50_2": "timm/wide_resnet50_2.tv2_in1k",
    "wide_resnet101_2": "timm/wide_resnet101_2.tv2_in1k",
}
NAMED_WEIGHTS = ("imagenet", "random")

_PASSES, _FEWEST_EPOCHS = 20, 4
_FEWEST_GROUP_STEPS = 120  # at the paper's rate, fewer change the loss less than its noise does


@dataclass(frozen=True)
class TrainingSettings:
    head: str  # lift, one of PAPER_HEADS, or module:Class
    loss: str
    schedule: Schedule
    batch: int  # people in each process's batch
    bits: int | None = None  # None leaves it to the head
    binary: bool = True
    penalty: float = 0.0
    members_per_code: int = 4
    generated: float = 0.0  # the share of batches made of generated identities
    query_bound: int = 1
    backbone: str | None = None  # a torchvision ResNet, or module:Class
    weights: str = "imagenet"
    size: int = 224
    pretrain_steps: int | None = None  # None makes it _PASSES over the photos
    pretrain_learning_rate: float = 0.01
    steps_follow_data: bool = False  # likewise, in place of the schedule's own steps

    def group_schedule(self, photos: int) -> Schedule:
        if self.steps_follow_data:
            return self._lasting(max(self._passes(photos), _FEWEST_GROUP_STEPS))
        return self._lasting(self.schedule.steps)

    def pretraining_schedule(self, photos: int) -> Schedule:
        steps = self._passes(photos) if self.pretrain_steps is None else self.pretrain_steps
        return replace(self._lasting(steps), learning_rate=self.pretrain_learning_rate)

    def _passes(self, photos: int) -> int:
        return _PASSES * math.ceil(photos / (2 * self.batch))

    def _lasting(self, steps: int) -> Schedule:
        """Even a short run has enough epochs to show a curve."""
        epoch = min(self.schedule.steps_per_epoch, math.ceil(steps / _FEWEST_EPOCHS))
        return replace(self.schedule, steps=steps, steps_per_epoch=max(1, epoch))


PRESETS = {
    "default": TrainingSettings("lift", "tail", Schedule(300, 1e-4), batch=512, generated=1),
    "paper": TrainingSettings(
        "netvlad",
        "wmw",
        Schedule(0, 1e-3, "sgd", weight_decay=1e-3, steps_per_epoch=500),
        batch=64,
        penalty=1e-3,
        backbone="resnet50",
        steps_follow_data=True,
    ),
}

# A faster rate spoils the reducing layer's orthogonal start; docs/experiments.md has the search.
_PAPER_HEAD_ON_DESCRIPTORS: dict[str, Any] = {
    "loss": "wmw",
    "learning_rate": 1e-4,
    "penalty": 1e-3,
    "batch": 256,
}


def choose_settings(preset: str = "default", **changes: Any) -> TrainingSettings:
    """A preset with changes to its fields or its schedule's. None changes nothing."""
    settings = PRESETS[preset]
    changes = {name: value for name, value in changes.items() if value is not None}
    if preset == "default" and changes.get("head") in PAPER_HEADS:
        changes = _PAPER_HEAD_ON_DESCRIPTORS | changes
    if preset == "default" and ":" in changes.get("head", ""):
        changes.setdefault("learning_rate", 1e-3)  # the lift's rate suits only a fitted start
    if "steps" in changes:
        changes["steps_follow_data"] = False
    if changes.pop("no_backbone", False):
        changes["backbone"] = None
    if changes.get("backbone"):
        changes.setdefault("generated", 0.0)
    timing = {name: changes.pop(name) for name in vars(settings.schedule) if name in changes}
    settings = replace(settings, schedule=replace(settings.schedule, **timing), **changes)
    if settings.head not in ("lift", *PAPER_HEADS) and ":" not in settings.head:
        raise InputError(
            f"there is no head named {settings.head}",
            f"choose lift, {', '.join(PAPER_HEADS)}, or your own as module:Class",
        )
    if (backbone := settings.backbone) and backbone not in RESNETS and ":" not in backbone:
        raise InputError(
            f"there is no backbone named {backbone}",
            f"choose {', '.join(RESNETS)}, or your own as module:Class",
        )
    if (settings.bits or 0) > MAX_BITS:
        raise InputError(f"a code has at most {MAX_BITS:,} bits")
    if settings.weights not in NAMED_WEIGHTS and not Path(settings.weights).is_file():
        raise InputError(
            f"there is no file {settings.weights}",
            "--weights takes imagenet, random, or a safetensors file",
        )
    if settings.backbone and settings.generated:
        raise InputError("generated identities have no photos to train a backbone on")
    return settings
