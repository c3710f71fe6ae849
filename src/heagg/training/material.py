"""Reading what a run trains on. Under `torchrun` the leader prepares it and all then read it."""

import hashlib
from collections.abc import Iterable
from pathlib import Path

import numpy as np

from heagg.errors import InputError
from heagg.faces import DEFAULT_DESCRIPTOR, Describer, DescriptorSet, DescriptorSpec, load_people
from heagg.people.sheets import LIST_SUFFIXES
from heagg.training.backbone.crops import Crops, labelled_photos, stamp
from heagg.training.hardware import Hardware
from heagg.training.stages import Watcher


def holds_photos(data: Path) -> bool:
    return data.is_dir() or data.suffix.lower() in LIST_SUFFIXES


def fingerprint(data: Path) -> str:
    """Changes whenever the data does, so that nothing cached from other data is used."""
    if holds_photos(data):
        return digest([(stamp(photo), person) for photo, person in labelled_photos(data)])
    with data.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()


def digest(value: object) -> str:
    return hashlib.sha256(repr(value).encode()).hexdigest()[:12]


def read_descriptors(
    data: Path, spec: DescriptorSpec | None, cache: Path, hardware: Hardware, watcher: Watcher
) -> DescriptorSet:
    """The people outside the test part. Photos are described once, for all runs in `cache`."""
    if holds_photos(data):
        spec = spec or DEFAULT_DESCRIPTOR
        photos, data = data, cache / f"descriptors-{digest((fingerprint(data), spec.sha256))}.npz"
        if hardware.leads and not data.exists():
            with watcher.bar("photo") as progress:
                described = load_people(photos, Describer(spec), progress)
            report_skipped(described.skipped, watcher)
            cache.mkdir(parents=True, exist_ok=True)
            described.save(data)
        hardware.wait_for_all()
    return load_people(data, Describer(spec) if spec else None).without_test_part()


def require_variety(data: Path, people: DescriptorSet) -> None:
    """A head starts from how one person's descriptors differ."""
    _, first, person = np.unique(people.person, return_index=True, return_inverse=True)
    faces = people.descriptors
    if faces.shape[1] < 2 or (faces == faces[first[person]]).all():
        raise InputError(
            f"{data}: nobody has two different descriptors of two values or more",
            "give each person photos that are not copies of one another",
        )


def read_crops(data: Path, size: int, cache: Path, hardware: Hardware, watcher: Watcher) -> Crops:
    crops = Crops.plan(data, cache / "crops", size)
    if hardware.leads:
        with watcher.bar("photo") as progress:
            report_skipped(crops.align(progress), watcher)
    hardware.wait_for_all()
    return crops.aligned()


def report_skipped(errors: Iterable[InputError], watcher: Watcher) -> None:
    for error in errors:
        watcher.say("skipped", str(error))
