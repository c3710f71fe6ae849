"""Putting groups back, after saying whom that lets in."""

from collections.abc import Iterable
from contextlib import nullcontext
from dataclasses import dataclass, replace
from math import inf
from pathlib import Path

import msgspec

from heagg.admin.backup import open_backup
from heagg.admin.drafts import rearranged
from heagg.admin.group import Group, read_group
from heagg.admin.kept_out import KeptOut, with_kept_out
from heagg.admin.repository import Repository
from heagg.admin.tokens import Tokens
from heagg.client.home import PathLike
from heagg.client.models import Models
from heagg.errors import (
    ConflictError,
    InputError,
    ModelError,
    NotFoundError,
    ProtocolError,
    RollbackError,
)
from heagg.people import clean_names, name_key
from heagg.protocol.directory import Directory, TerminalEntry
from heagg.protocol.lineage import ChainPosition, start_chain
from heagg.protocol.terminal import open_header


@dataclass(frozen=True)
class Restored:
    """What restoring one group changes.

    `returning` were removed since the backup and `lost` joined; None where that is unknown.
    `undone` describes the other changes since then that bear on who gets in.
    `kept_out` stay removed, since this machine saw their removal and the store has lost it.
    `revoked` names the terminals and tokens that a rollback may have brought back.
    """

    group: str
    members: int
    returning: list[str] | None
    lost: list[str] | None
    undone: list[str]
    kept_out: list[str]
    revoked: list[str]


def restore(
    repository: Repository, file: PathLike | None, groups: Iterable[str] | None, force: bool
) -> list[Restored]:
    """Restore groups from a backup or, with no file, from the store as it stands."""
    connection, versions = repository.connection, repository.versions()
    saved, saved_directory = _read(repository, file, groups)
    found = {name: _current(repository, name) for name in saved} if file else {}
    current = {name: group for name, group in found.items() if isinstance(group, Group)}
    signed = connection.server.directory()
    directory, dropped = _directory_to_put_back(repository, signed, saved_directory)
    is_rolled_back = (
        not file
        or bool(signed and directory)
        or any(isinstance(each, RollbackError) for each in found.values())
    )
    tokens = Tokens(connection)
    doubtful = tokens.others() if is_rolled_back else tokens.revived()
    revoked = [*(f"terminal {name}" for name in dropped), *(f"token {name}" for name in doubtful)]
    drafts = {name: _draft(repository, name, saved[name], current.get(name)) for name in saved}
    plans = [
        _compare(name, saved[name], drafts[name], current.get(name), revoked) for name in saved
    ]
    if not force:
        unsure = directory or repository.open_directory(signed if is_rolled_back else b"")
        _refuse_undoing(plans, unsure.terminals, revoked)

    # In this order, so that a restore that is cut short still finds the rollback when repeated.
    for name in doubtful:
        tokens.revoke(name)
    if directory:
        repository.publish(directory, signed)
    for name, draft in drafts.items():
        # Not retried after a conflict: the removals above were judged against this version.
        replaces = draft.version if name in current else versions.get(name, 0)
        repository.write(name, draft, replaces, None, overrule=name not in current)
    return plans


def _read(
    repository: Repository, file: PathLike | None, groups: Iterable[str] | None
) -> tuple[dict[str, Group], bytes]:
    """Give the groups of a backup, and its signed list of terminals."""
    connection, key = repository.connection, repository.key
    opened = open_backup(connection.home, Path(file)) if file else nullcontext(connection.server)
    with opened as backup:
        held = [listing.name for listing in backup.groups()]
        names = held if groups is None else clean_names(groups)
        if not held or not {*names} <= {*held}:
            source = file or "the store"
            raise NotFoundError(f"{source} holds these groups only: {', '.join(held) or 'none'}")
        models, saved = Models(backup), {}
        for name in names:
            header = open_header(key.public, name, backup.header(name))
            saved[name] = read_group(
                backup, key, header, models.of(header, key.mask_key(header.epoch))
            )
        return saved, backup.directory()


def _current(repository: Repository, name: str) -> Group | Exception:
    try:
        return repository.read(name)
    except (NotFoundError, ProtocolError, ModelError, ConflictError) as error:
        return error


def _draft(repository: Repository, name: str, saved: Group, current: Group | None) -> Group:
    """Give the saved group, which also keeps out of lists whoever was erased since.

    Its members among those come back only over a readable group, where a refusal names them.
    """
    history, own = repository.connection.history, saved.settings.kept_out
    if current:
        later = current.settings.kept_out - own
    else:
        is_up_to_date = saved.stored and history.seen(name).leads_to(saved.stored)
        later = frozenset() if is_up_to_date else history.kept_out(name) - own
    kept_out = KeptOut(repository.key, with_kept_out(saved, later))
    if current:
        later = later.difference(*map(kept_out.matching_member, saved.members))
        return replace(with_kept_out(saved, own | later), stored=current.stored)
    draft = with_kept_out(saved, own | later)
    staying = [member for member in saved.members if not kept_out.matching_member(member)]
    return draft if staying == saved.members else rearranged(draft, staying, saved)


def _compare(
    name: str, saved: Group, draft: Group, current: Group | None, revoked: list[str]
) -> Restored:
    if current is None:  # another administrator may have made changes that this one never saw
        return Restored(name, len(draft.members), None, None, [], _absent(saved, draft), revoked)
    returning, lost = _absent(saved, current), _absent(current, saved)
    undone = _other_changes(saved, current)
    return Restored(name, len(draft.members), returning, lost, undone, [], revoked)


def _absent(group: Group, other: Group) -> list[str]:
    """Name the members of a group who are not in another."""
    present = {name_key(member.name) for member in other.members}
    return sorted(member.name for member in group.members if name_key(member.name) not in present)


def _other_changes(saved: Group, current: Group) -> list[str]:
    """List what else a restore would undo, such as new photos that shut someone out."""
    earlier, changes = {name_key(member.name): member for member in saved.members}, []
    for member in current.members:
        old = earlier.get(name_key(member.name), member)
        kept = member.with_details(since=old.details.since, photo_hashes=old.details.photo_hashes)
        if old.descriptors.tobytes() != member.descriptors.tobytes():
            changes.append(f"the change of {member.name}'s photos")
        if old.details != kept.details:
            changes.append(f"the change of {member.name}'s badge, dates, hours or other details")
    then, now = saved.settings, current.settings
    is_undone = {
        "the lower --far": then.far > now.far,
        "the shorter --valid-days": (then.valid_seconds or inf) > (now.valid_seconds or inf),
        "the change of time zone": then.time_zone not in ("", now.time_zone),
        "the need for a badge": now.takes_badges and not then.takes_badges,
        "masking": saved.protection == "none" != current.protection,
        "the change of model": saved.model.data != current.model.data,
    }
    return changes + [change for change, holds in is_undone.items() if holds]


def _refuse_undoing(
    plans: list[Restored], terminals: tuple[TerminalEntry, ...], revoked: list[str]
) -> None:
    risks = []
    for plan in plans:
        if plan.returning is None:
            risks.append(
                f"{plan.group!r}: the removals and other changes since then cannot be known"
            )
        elif plan.returning:
            risks.append(f"{plan.group!r}: this would let back in {', '.join(plan.returning)}")
        if plan.kept_out:
            risks.append(f"{plan.group!r}: these stay removed: {', '.join(plan.kept_out)}")
        if plan.lost:
            risks.append(f"{plan.group!r}: this would drop {', '.join(plan.lost)}")
        if plan.undone:
            risks.append(f"{plan.group!r}: this would undo {', '.join(plan.undone)}")
    if names := ", ".join(entry.name for entry in terminals):
        risks.append(f"these terminals come back, even if revoked from another machine: {names}")
    if revoked:
        risks.append(f"the store was rolled back, so this would revoke: {', '.join(revoked)}")
    if risks:
        raise InputError("\n".join(risks), "pass --force, then make those changes again")


def _directory_to_put_back(
    repository: Repository, signed: bytes, saved: bytes
) -> tuple[Directory | None, list[str]]:
    """Give the latest list of terminals, or None if the server has it, and the names it drops.

    Lists on different branches may each hold a revocation, so only what all allow is kept.
    """
    try:
        live = [repository.open_directory(signed)]
    except ProtocolError:
        live = []
    others = map(repository.open_directory, (saved, repository.connection.history.directory()))
    known = {each.version: each for each in (*others, *live)}.values()
    heads = [
        a for a in known if not any(b is not a and ChainPosition.of(a).leads_to(b) for b in known)
    ]
    if heads == live:
        return None, []
    lists = [{terminal.public_key: terminal for terminal in head.terminals} for head in heads]
    shared = [[each[key] for each in lists] for key in lists[0] if all(key in e for e in lists)]
    kept = tuple(terminal for terminal in map(_strictest, shared) if terminal.groups)
    dropped = {t.name for head in heads for t in head.terminals} - {t.name for t in kept}
    version, lineage = start_chain(*map(ChainPosition.of, known))
    return Directory(version, kept, lineage), sorted(dropped)


def _strictest(entries: list[TerminalEntry]) -> TerminalEntry:
    """Give a terminal no more than each of its entries does."""
    return msgspec.structs.replace(
        entries[0],
        groups=tuple(g for g in entries[0].groups if all(g in each.groups for each in entries)),
        budget=min(each.budget for each in entries),
        daily_budget=min(filter(None, (each.daily_budget for each in entries)), default=None),
        trusted_with_faces=all(each.trusted_with_faces for each in entries),
        one_bit=any(each.one_bit for each in entries),
    )
