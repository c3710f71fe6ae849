"""`heagg train`: from photos or descriptors to a calibrated model file."""

import json
from dataclasses import asdict, dataclass, replace
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray
from torch import nn

from heagg.errors import InputError
from heagg.faces import DEFAULT_DESCRIPTOR, DescriptorSet, DescriptorSpec
from heagg.files import write_atomically
from heagg.training import material
from heagg.training.backbone.descriptor import export_backbone, read_descriptor, with_same_person
from heagg.training.export import export_model
from heagg.training.hardware import CPU, Hardware
from heagg.training.heads.external import source_hash
from heagg.training.heads.factory import new_head, real_groups, start_and_source
from heagg.training.journal import Epoch
from heagg.training.presets import NAMED_WEIGHTS, TrainingSettings
from heagg.training.sampling import held_for_judging
from heagg.training.stages import Stages, Watcher

_FEW_HELD = 200
_PHOTOS_TO_CALIBRATE = 5  # of each held-out person


@dataclass(frozen=True)
class Report:
    model: str
    network: str
    bits: int
    run: str
    training_people: int
    held_out_people: int
    stages: dict[str, list[Epoch]]


@dataclass(frozen=True)
class _Trained:
    head: nn.Module
    descriptor: DescriptorSpec
    training_people: int
    held: DescriptorSet


def train(
    data: Path,
    output: Path,
    settings: TrainingSettings,
    *,
    descriptor: Path | None = None,
    runs: Path | None = None,
    hardware: Hardware = CPU,
    watcher: Watcher | None = None,
) -> Report | None:
    """Train, or go on training, and write `output`. Only `torchrun`'s leader gets a report."""
    watcher = watcher if watcher and hardware.leads else Watcher()
    if settings.backbone and not material.holds_photos(data):
        watcher.say("note", f"{data} holds no photos, so only the head is trained")
        settings = replace(settings, backbone=None)
    if settings.backbone and descriptor:
        raise InputError("a backbone replaces the descriptor network", "pass --no-backbone")
    spec = read_descriptor(descriptor) if descriptor else None
    runs = runs or output.with_name(f"{output.name}.runs")
    # Whatever could change the outcome names the folder, so only the same run is ever resumed.
    identity = {
        **asdict(settings),
        "data": material.fingerprint(data),
        "descriptor": spec and spec.sha256,
        "head_source": source_hash(settings.head) if ":" in settings.head else None,
    }
    if settings.backbone and ":" in settings.backbone:
        identity["backbone_source"] = source_hash(settings.backbone)
    if settings.weights not in NAMED_WEIGHTS:
        identity["weights"] = material.fingerprint(Path(settings.weights))
    folder = runs / f"run-{material.digest(identity)}"
    stages = Stages(settings, folder, hardware, watcher)
    if hardware.leads:
        folder.mkdir(parents=True, exist_ok=True)
        write_atomically(folder / "settings.json", json.dumps(identity, indent=2).encode())
    if settings.backbone:
        trained = _from_photos(stages, data, runs)
    else:
        trained = _from_descriptors(stages, data, spec, runs)
    if trained is None:
        return None
    model = export_model(trained.head, trained.held, trained.descriptor, settings.query_bound)
    write_atomically(output, model.data)
    if (held := _count(trained.held.person)) < _FEW_HELD:
        watcher.say("warning", f"calibrated on only {held} people; run `heagg calibrate` on more")
    network, trainees = model.network_hash.hex(), trained.training_people
    return Report(str(output), network, model.bits, str(folder), trainees, held, stages.histories)


def _from_descriptors(
    stages: Stages, data: Path, spec: DescriptorSpec | None, cache: Path
) -> _Trained | None:
    settings = stages.settings
    people = material.read_descriptors(data, spec, cache, stages.hardware, stages.watcher)
    rows = _held_rows(data, people.person, settings)
    training, held = people.select(~rows), people.select(rows)
    material.require_variety(data, training)
    spec = spec or replace(
        DEFAULT_DESCRIPTOR, sha256=people.descriptor_sha256, dimension=people.descriptors.shape[1]
    )
    if spec != DEFAULT_DESCRIPTOR:
        spec = with_same_person(spec, held)
        if spec.network is None:
            stages.watcher.say("warning", "without --descriptor, this model takes only .npy files")
    start, source = start_and_source(settings, training)
    head = new_head(settings, start)
    if ":" in settings.head and stages.hardware.leads:
        export_model(head, held, spec)  # a head that cannot be exported should fail now
    stages.train_groups(head, source, real_groups(settings, held), len(training))
    return _Trained(head, spec, _count(training.person), held) if stages.hardware.leads else None


def _from_photos(stages: Stages, data: Path, cache: Path) -> _Trained | None:
    from heagg.training.backbone.end_to_end import train_end_to_end  # torchvision is slow to load

    settings = stages.settings
    crops = material.read_crops(data, settings.size, cache, stages.hardware, stages.watcher)
    rows = _held_rows(data, crops.person, settings)
    training, held = crops.select(~rows), crops.select(rows)
    backbone, head = train_end_to_end(stages, training, held)
    if not stages.hardware.leads:
        return None
    spec = export_backbone(backbone, settings.size)
    _, person = np.unique(held.person, return_inverse=True)
    some = [np.flatnonzero(person == p)[:_PHOTOS_TO_CALIBRATE] for p in range(person.max() + 1)]
    with stages.watcher.bar("photo") as progress:
        people = held.select(np.concatenate(some)).describe(spec, progress)
    return _Trained(head, with_same_person(spec, people), _count(training.person), people)


def _held_rows(data: Path, person: NDArray[Any], settings: TrainingSettings) -> NDArray[np.bool_]:
    """The people who steer the learning rate and calibrate the model, and are not trained on."""
    try:
        return held_for_judging(person, settings.schedule.seed, 2 * settings.members_per_code)
    except InputError as error:
        raise InputError(f"{data}: {error}", error.hint) from None


def _count(person: NDArray[Any]) -> int:
    return len(np.unique(person))
