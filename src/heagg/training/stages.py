"""The stages of training: from settings and people to trained networks."""

from collections.abc import Callable
from contextlib import AbstractContextManager, nullcontext
from dataclasses import dataclass, field
from pathlib import Path

from torch import nn

from heagg.faces import Progress
from heagg.training.hardware import CPU, Hardware
from heagg.training.journal import Epoch
from heagg.training.loop import fit
from heagg.training.losses import LOSSES
from heagg.training.presets import TrainingSettings
from heagg.training.sampling import Source
from heagg.training.schedule import Schedule
from heagg.training.tasks import Membership


@dataclass(frozen=True)
class Watcher:
    """Who is told how a run goes. `bar(unit)` gives a `progress(done, total)` callback."""

    bar: Callable[[str], AbstractContextManager[Progress]] = lambda _: nullcontext(lambda *_: None)
    say: Callable[[str, str], None] = lambda kind, text: None


@dataclass
class Stages:
    """Runs each stage in a subfolder of its own, and keeps their histories."""

    settings: TrainingSettings
    folder: Path | None = None
    hardware: Hardware = CPU
    watcher: Watcher = field(default_factory=Watcher)
    histories: dict[str, list[Epoch]] = field(default_factory=dict)

    def run(
        self, name: str, task: nn.Module, source: Source, schedule: Schedule, held: Source | None
    ) -> None:
        with self.watcher.bar("step") as progress:
            self.histories[name] = fit(
                task,
                source,
                schedule,
                validation=held,
                folder=self.folder and self.folder / name,
                hardware=self.hardware,
                progress=progress,
                report=lambda epoch: self.watcher.say(name, _describe(epoch, schedule)),
            )

    def train_groups(
        self,
        head: nn.Module,
        source: Source,
        held: Source | None,
        photos: int,
        backbone: nn.Module | None = None,
    ) -> None:
        chosen = self.settings
        loss = LOSSES[chosen.loss]()
        task = Membership(
            head, loss, penalty=chosen.penalty, binary=chosen.binary, backbone=backbone
        )
        self.run("groups", task, source, chosen.group_schedule(photos), held)


def _describe(epoch: Epoch, schedule: Schedule) -> str:
    losses = {"loss": epoch.loss, "held-out loss": epoch.validation_loss}
    parts = [f"{name} {value:.4g}" for name, value in losses.items() if value is not None]
    return ", ".join([f"step {epoch.step:,} of {schedule.steps:,}", *parts])
