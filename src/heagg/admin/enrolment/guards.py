"""Enrolments that are probably mistakes, and are refused before anything is saved."""

import os
from collections.abc import Sequence
from pathlib import Path

from heagg.admin.enrolment.changes import Change
from heagg.admin.group import Group
from heagg.admin.repository import Repository
from heagg.codes import forecast
from heagg.errors import InputError, ModelError
from heagg.people import name_key

_RUINOUS = 0.5  # the share of members' photos rejected
_USUAL_DROP, _USUAL_DROP_SHARE = 5, 0.1  # more removals than both need a confirmation


def refuse_mismatch(repository: Repository, name: str, draft: Group, old: Group | None) -> None:
    if old is None:
        if (Path(name).suffix and os.path.isfile(name)) or name.endswith("/"):  # noqa: PTH113
            raise InputError(f"{name} is a path, and no group", "give the group's name first")
        for other in repository.versions():
            if other != name and name_key(other) == name_key(name):
                raise InputError(f"there is already a group spelt {other!r}", "use that spelling")
    elif draft.model.network_hash != old.model.network_hash:
        raise ModelError(
            f"the group {name!r} was built with another network than this model's",
            "leave out --model, or rebuild the group with `heagg migrate`",
        )


def refuse_misplaced_expiry(name: str, draft: Group, old: Group, changes: Sequence[Change]) -> None:
    """Refuse an expiry for the whole group that seems to be meant for its newcomers."""
    is_new = draft.settings.valid_seconds not in (None, old.settings.valid_seconds)
    if is_new and any(change.adds for change in changes):
        raise InputError(
            f"--valid-days would make {name!r} expire for all of its members",
            "give a newcomer an end date with --until, or set --valid-days while adding nobody",
        )


def refuse_lockout(name: str, draft: Group, old: Group, rejection_rate: float | None) -> None:
    """Refuse newcomers who would make a working group reject most of its members."""
    if (rejection_rate or 0) <= _RUINOUS or not (old.members and draft.is_set_up_as(old)):
        return
    if (forecast(old.model, old.layout, old.fit_rule()).rejection_rate or 0) < _RUINOUS / 2:
        raise InputError(
            f"with these members, {name!r} would reject {rejection_rate:.0%} of members' photos",
            "for one person's photos give their folder's parent; for a poor camera raise --far",
        )


def unconfirmed_drop(changes: Sequence[Change], members: int, allowed: float | None) -> int:
    """Count the removals among these changes, if they are more than is `allowed` or usual."""
    if allowed is None:
        all_but_one = max(members - 1, 1)
        allowed = min(max(_USUAL_DROP, _USUAL_DROP_SHARE * members), all_but_one)
    drop = sum(change.removes for change in changes)
    return drop if drop > allowed else 0
