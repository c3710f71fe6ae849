"""FedPAD: FedAvg of a spoof detector, across centres that keep their photos."""

from dataclasses import replace
from pathlib import Path

import numpy as np

from heagg.errors import InputError
from heagg.evaluation.spoofs import require_skill
from heagg.federated.averaging import Averaged, Trainer, adam_trainer
from heagg.federated.plan import Arrays, Count, Positive, Step
from heagg.federated.task import Product, Program, Say, Seat, Task, Vector
from heagg.liveness.presentations import Presentations
from heagg.training.liveness.network import (
    FEATURES,
    Judge,
    export_detector,
    odds,
    one_thread,
    texture_of,
)
from heagg.training.liveness.training import (
    SCHEDULE,
    Balanced,
    Judging,
    cross_validated,
    own_threshold,
)

_CONTRAST = Step("the sites' contrasts", FEATURES, bound=1.001)
_THRESHOLD = Step("the threshold", 1, bound=1024)
_OPPOSED = -0.5  # in cosines; sites that only meet different attacks are near 0
_LABELS = "check that every site has live faces in live and spoofs in spoof, a folder a person"


class Pad(Averaged):
    allows_privacy = False  # the sites' thresholds are added too

    class Options(Task.Options, frozen=True):
        steps: Count = SCHEDULE.steps // Averaged.rounds  # at each site, in each round
        learning_rate: Positive = SCHEDULE.learning_rate

    def module(self) -> Judging:
        return Judging()

    @one_thread()
    def load(self, path: Path, say: Say) -> Presentations:
        live, spoof = path / "live", path / "spoof"
        if not (live.is_dir() and spoof.is_dir()):
            raise InputError(f"{path} lacks the folders live and spoof, with a folder a person")
        faces = Presentations.listed([live], [spoof]).map(texture_of)
        for _, error in faces.refused:
            say("skipped", error)
        try:  # on unseen people, since a judge can learn a few photos by heart
            cross_validated(faces, SCHEDULE)
        except InputError as error:
            raise InputError(f"{path}: {error}", _LABELS) from None
        return faces

    def examples(self, data: Presentations) -> int:
        return len(data)

    def trainer(self, module: Judging, seat: Seat, data: Presentations) -> Trainer:
        steps, rate = self.options.steps, self.options.learning_rate
        batches = Balanced(data.values, data.live)
        return one_thread()(adam_trainer(module, seat, batches, steps, rate))

    def steps(self, start: Arrays) -> list[Step]:
        return [_CONTRAST, *super().steps(start), _THRESHOLD]

    def run(self, seat: Seat, data: Presentations) -> Program[tuple[Judge, float]]:
        name, own = self.plan.sites[seat.number], _contrast(data)
        contrasts = yield lambda: own
        # Swapped folders agree with themselves, and a judge can learn them by heart.
        if own @ contrasts.values - (seat.number in contrasts.sites) < _OPPOSED:
            raise InputError(f"{name}: its spoofs look like the other sites' live faces", _LABELS)
        judge = (yield from super().run(seat, data)).judge
        try:
            require_skill(replace(data, values=odds(judge, data.values)))
        except InputError as error:
            raise InputError(f"{name}: {error}", _LABELS) from None
        thresholds = yield lambda: [own_threshold(judge, data)]
        return judge, float(thresholds.values[0] / len(thresholds.sites))

    def product(self, trained: tuple[Judge, float], data: Presentations) -> Product:
        judge, threshold = trained
        note = "Measure it on other people with `heagg liveness evaluate`."
        return Product(
            export_detector(judge, threshold, judge).data, {"threshold": threshold}, (note,)
        )


def _contrast(faces: Presentations) -> Vector:
    """The direction from a site's spoofs to its live faces, in each feature's deviations."""
    gap = faces.values[faces.live].mean(axis=0) - faces.values[~faces.live].mean(axis=0)
    gap = gap / faces.values.std(axis=0).clip(1e-9)
    return np.asarray(gap / np.linalg.norm(gap).clip(1e-9), float)


TASK = Pad
