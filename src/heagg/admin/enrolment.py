"""Adding members to a group."""

import os
from dataclasses import dataclass
from functools import cache, partial
from pathlib import Path

from heagg.admin.drafts import Options, rearranged
from heagg.admin.group import Group
from heagg.admin.members import People, describe_people, list_people, merge
from heagg.admin.repository import Repository
from heagg.codes import find_confusions, forecast
from heagg.errors import BadFilesError, InputError, ModelError
from heagg.faces import Progress
from heagg.people import name_key

_RUINOUS = 0.5  # the share of members' photos rejected


@dataclass(frozen=True)
class Enrolment:
    """What changed, or in a dry run what would. `skipped` names the inputs that were left out."""

    group: str
    added: list[str]
    updated: list[str]
    removed: list[str]
    members: int
    codes: int
    far: float
    rejection_rate: float
    advice: str | None
    skipped: list[str]
    warnings: list[str]


def enrol(
    repository: Repository,
    name: str,
    people: People,
    options: Options,
    progress: Progress | None,
    *,
    replace: bool,
    sync: bool,
    skip_bad: bool,
    dry_run: bool,
) -> Enrolment:
    listed = list_people(people)
    describe = cache(partial(describe_people, listed=listed, progress=progress))  # once, if raced

    def attempt() -> Enrolment:
        old = repository.find(name)
        draft = options.applied(old)
        _refuse_mismatch(repository, name, draft, old)
        arriving, errors = describe(draft.model.descriptor)
        if errors and not (skip_bad and arriving):
            raise BadFilesError(errors, _hint(errors, can_skip=bool(arriving)))
        everyone, added, updated = merge(draft.members, arriving, replace)
        # Whoever is listed stays, even if none of their new photos can be used.
        absent = everyone.keys() - map(name_key, listed) if sync else ()
        removed = sorted(everyone.pop(key).name for key in absent)
        members = list(everyone.values())
        is_changed = added or updated or removed or not (old and draft.is_set_up_as(old))
        if is_changed:
            draft = rearranged(draft, members, old)
        rule = draft.fit_rule()
        expected = forecast(draft.model, draft.layout, rule)
        warnings = find_confusions(draft.model, members, {*added, *updated})
        if added and expected.rejection_rate > _RUINOUS and old and draft.is_set_up_as(old):
            _refuse_lockout(name, old, expected.rejection_rate, warnings)
        if (is_changed or draft.settings.valid_seconds) and not dry_run:
            repository.write(name, draft, draft.version, old, rule, progress)
        return Enrolment(
            group=name,
            added=added,
            updated=updated,
            removed=removed,
            members=len(members),
            codes=len(draft.layout.codes),
            far=draft.settings.far,
            rejection_rate=expected.rejection_rate,
            advice=expected.advice,
            skipped=[str(error) for error in errors],
            warnings=warnings,
        )

    return repository.retry_on_conflict(attempt)


def _refuse_mismatch(repository: Repository, name: str, draft: Group, old: Group | None) -> None:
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


def _refuse_lockout(name: str, old: Group, rejection_rate: float, warnings: list[str]) -> None:
    """Refuse newcomers who would make a working group reject most of its members."""
    if (
        old.members
        and forecast(old.model, old.layout, old.fit_rule()).rejection_rate < _RUINOUS / 2
    ):
        cause = f"with these members, {name!r} would reject {rejection_rate:.0%} of members' photos"
        raise InputError(
            "\n".join((cause, *warnings)),
            "for one person's photos give their folder's parent; for a poor camera raise --far",
        )


def _hint(errors: list[InputError], can_skip: bool) -> str:
    fix = errors[0].hint if len(errors) == 1 and errors[0].hint else "fix or remove what is named"
    return f"{fix}, or pass --skip-bad to enrol the rest" if can_skip else fix
