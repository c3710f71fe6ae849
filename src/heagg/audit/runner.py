"""Setting up an audit, and running its attacks."""

import secrets
import time
from collections import Counter
from collections.abc import Collection, Sequence
from importlib.util import find_spec
from pathlib import Path

import numpy as np

from heagg.audit.attacks import ATTACKS
from heagg.audit.deployment import deploy
from heagg.audit.findings import Finding
from heagg.audit.lab import FULL, Attack, Effort, Extra, Lab, Note, Picture
from heagg.audit.results import Audit, Result
from heagg.audit.schemes import heagg_schemes, reference_schemes
from heagg.audit.schemes.base import Scheme
from heagg.audit.subjects import Subjects
from heagg.codes import Model
from heagg.errors import InputError
from heagg.faces import DEFAULT_DESCRIPTOR, DescriptorSet, Progress

_PACKAGES: dict[Extra, tuple[str, ...]] = {
    "train": ("torch",),
    "federated": ("torch", "flwr", "opacus"),
}


def run_audit(
    model: Model | None = None,
    people: DescriptorSet | None = None,
    *,
    effort: Effort = FULL,
    members_per_code: int = 4,
    photos: Path | None = None,
    extra: Sequence[Attack | Scheme] = (),
    only: Collection[str] = (),
    seed: int | None = None,
    progress: Progress | None = None,
) -> Audit:
    """Attack `model` on `people`, or on generated ones. `seed` fixes the draws, never a key."""
    model, seed = model or Model.default(), secrets.randbits(32) if seed is None else seed
    attacks = _chosen([*ATTACKS, *(each for each in extra if isinstance(each, Attack))], only)
    attacks, notes = _runnable(attacks, effort)
    added = [each for each in extra if isinstance(each, Scheme)]
    _refuse_other_descriptors(model, people, added)
    rng = np.random.default_rng(seed)
    cohort = (
        Subjects.generated(rng) if people is None else Subjects.of(people, members_per_code, rng)
    )

    with deploy(model) as deployment:
        references = reference_schemes(model, cohort.population, rng)
        schemes = [*references, *added, *heagg_schemes(deployment)]
        _refuse_namesakes([scheme.name for scheme in schemes], "schemes")
        lab, results = Lab(model, cohort, effort, rng, members_per_code, schemes, photos), []
        for done, attack in enumerate(attacks):
            if progress:
                progress(done, len(attacks))
            # So that an attack draws the same people, whichever others run.
            lab.rng = np.random.default_rng([seed, *attack.name.encode()])
            result, left_out = _run(attack, lab)
            results.append(result)
            notes += left_out
    ran = tuple(result for result in results if result.findings or result.pictures)
    if not ran:
        raise InputError("none of these attacks gave a result", " ".join(notes) or None)
    return Audit(
        network_sha256=model.network_hash.hex(),
        bits=model.bits,
        members_per_code=members_per_code,
        people=len(cohort.enrolled),
        is_generated=people is None,
        seed=seed,
        notes=tuple(notes),
        results=ran,
    )


def _runnable(attacks: list[Attack], effort: Effort) -> tuple[list[Attack], list[str]]:
    notes = []
    for extra, packages in _PACKAGES.items():
        names = ", ".join(attack.name for attack in attacks if attack.needs == extra)
        if not names or (effort.uses_extras and all(map(find_spec, packages))):
            continue
        install = f'In a clone of heagg, pip install ".[{extra}]".'
        remedy = install if effort.uses_extras else "Run the audit without --quick."
        notes.append(f"Left out: {names}. {remedy}")
        attacks = [attack for attack in attacks if attack.needs != extra]
    return attacks, notes


def _run(attack: Attack, lab: Lab) -> tuple[Result, list[str]]:
    start = time.process_time()
    found = list(attack.run(lab))
    if strays := [each for each in found if not isinstance(each, Finding | Picture | Note)]:
        raise InputError(f"the attack {attack.name} gave {strays[0]!r:.60}, which is no Finding")
    findings = tuple(each for each in found if isinstance(each, Finding))
    pictures = tuple(each for each in found if isinstance(each, Picture))
    notes = [each.text for each in found if isinstance(each, Note)]
    return Result(attack, findings, pictures, time.process_time() - start), notes


def _refuse_other_descriptors(
    model: Model, people: DescriptorSet | None, schemes: list[Scheme]
) -> None:
    """A head reads another network's descriptors as noise, which looks like perfect privacy."""
    wanted = model.descriptor.sha256
    if (DEFAULT_DESCRIPTOR.sha256 if people is None else people.descriptor_sha256) != wanted:
        raise InputError(
            "this model has another descriptor network than "
            + ("generated people" if people is None else "this descriptor set"),
            "give the audit photos, or a set from `heagg embed --model`",
        )
    for scheme in schemes:
        if scheme.model and scheme.model.descriptor.sha256 != wanted:
            raise InputError(
                f"{scheme.name!r} has another descriptor network than the audited model",
                "audit it by itself, with --model",
            )


def _chosen(attacks: list[Attack], only: Collection[str]) -> list[Attack]:
    names = [attack.name for attack in attacks]
    _refuse_namesakes(names, "attacks")
    if unknown := [name for name in only if name not in names]:
        raise InputError(f"there is no attack named {unknown[0]}", f"choose {', '.join(names)}")
    return [attack for attack in attacks if not only or attack.name in only]


def _refuse_namesakes(names: list[str], kind: str) -> None:
    if twice := [name for name, count in Counter(names).items() if count > 1]:
        raise InputError(f"two {kind} are named {twice[0]}", "rename one")
