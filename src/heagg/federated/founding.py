"""From a user's choices to a federation."""

import math
from collections.abc import Mapping, Sequence
from typing import Any

import msgspec
from msgspec.structs import replace

from heagg.errors import InputError
from heagg.federated.plan import Federation, Plan
from heagg.federated.task import task_class


def found(
    sites: Sequence[str],
    task: str = "aggnet",
    *,
    rounds: int | None = None,
    quorum: int | None = None,
    encrypted: bool = True,
    privacy: Mapping[str, Any] | None = None,
    seed: int = 0,
    options: Mapping[str, Any] | None = None,
    trust_sites: bool = False,
) -> Federation:
    """Settle every default, so that a later release runs the same plan."""
    choices = {
        "task": task,
        "sites": sites,
        "rounds": 1 if rounds is None else rounds,
        "quorum": max(2, math.ceil(2 * len(sites) / 3)) if quorum is None else quorum,
        "encrypted": encrypted,
        "privacy": privacy,
        "seed": seed,
        "options": options or {},
        "trust_sites": trust_sites,
    }
    try:
        plan = msgspec.convert(choices, Plan)
    except msgspec.ValidationError as error:
        raise InputError(f"this federation cannot be made: {error}") from None
    kind = task_class(task)  # only now, as it may load PyTorch
    if privacy and not kind.allows_privacy:
        raise InputError(
            f"the task {task} sends more than updates, so no ε can be stated for it",
            "it is only for sites that trust each other with their faces: pass --trust-sites",
        )
    chosen = kind(plan := replace(plan, rounds=rounds or kind.rounds))
    plan, start = replace(plan, options=msgspec.to_builtins(chosen.options)), chosen.start()
    if plan.privacy:
        from heagg.federated.privacy import settled
        from heagg.federated.weights import read_weights

        weights = read_weights(chosen.started(start))
        plan = replace(plan, privacy=settled(plan, plan.privacy, weights))
    return Federation(plan, kind(plan).steps(start), start)
