"""Putting groups back, after saying whom that lets in."""

from collections.abc import Iterable
from contextlib import nullcontext
from dataclasses import dataclass, field, replace
from math import inf
from pathlib import Path

import msgspec

from heagg.admin.backup import open_backup
from heagg.admin.group import Group, read_group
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
from heagg.protocol.directory import Directory
from heagg.protocol.lineage import Seen, start_chain
from heagg.protocol.terminal import open_header


@dataclass(frozen=True)
class Restored:
    """What restoring one group changes.

    `returning` were removed since the backup and `lost` joined; None where that is unknown.
    `undone` describes the other changes since then that bear on who gets in.
    `revoked` names the terminals and tokens that a rollback may have brought back.
    """

    group: str
    members: int
    returning: list[str] | None
    lost: list[str] | None
    undone: list[str] = field(default_factory=list)
    revoked: list[str] = field(default_factory=list)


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
    plans = [_compare(name, group, current.get(name), revoked) for name, group in saved.items()]
    if not force:
        _refuse_undoing(plans, directory, revoked)

    # In this order, so that a restore that is cut short still finds the rollback when repeated.
    for name in doubtful:
        tokens.revoke(name)
    if directory:
        repository.publish(directory, signed)
    for name, group in saved.items():
        # Not retried after a conflict: the removals above were judged against this version.
        if live := current.get(name):
            kept_out = group.settings.kept_out | live.settings.kept_out
            settings = msgspec.structs.replace(group.settings, kept_out=kept_out)
            draft = replace(group, settings=settings, stored=live.stored)
            repository.write(name, draft, live.version, None)
        else:
            repository.write(name, group, versions.get(name, 0), None, overrule=True)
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


def _compare(name: str, saved: Group, current: Group | None, revoked: list[str]) -> Restored:
    if current is None:  # another administrator may have made changes that this one never saw
        return Restored(name, len(saved.members), None, None, [], revoked)
    then, now = ({name_key(m.name): m.name for m in each.members} for each in (saved, current))
    returning = sorted(then[key] for key in then.keys() - now.keys())
    lost = sorted(now[key] for key in now.keys() - then.keys())
    return Restored(name, len(then), returning, lost, _other_changes(saved, current), revoked)


def _other_changes(saved: Group, current: Group) -> list[str]:
    """List what else a restore would undo, such as new photos that shut someone out."""
    earlier, changes = {name_key(member.name): member for member in saved.members}, []
    for member in current.members:
        old = earlier.get(name_key(member.name), member)
        if old.descriptors.tobytes() != member.descriptors.tobytes():
            changes.append(f"the change of {member.name}'s photos")
        if old.details.schedule != member.details.schedule:
            changes.append(f"the change of {member.name}'s dates or hours")
    then, now = saved.settings, current.settings
    is_undone = {
        "the lower --far": then.far > now.far,
        "the shorter --valid-days": (then.valid_seconds or inf) > (now.valid_seconds or inf),
        "masking": saved.protection == "none" != current.protection,
        "the change of model": saved.model.data != current.model.data,
    }
    return changes + [change for change, holds in is_undone.items() if holds]


def _refuse_undoing(plans: list[Restored], directory: Directory | None, revoked: list[str]) -> None:
    risks = []
    for plan in plans:
        if plan.returning is None:
            risks.append(f"{plan.group!r}: who was removed since this backup cannot be known")
        elif plan.returning:
            risks.append(f"{plan.group!r}: this would let back in {', '.join(plan.returning)}")
        if plan.lost:
            risks.append(f"{plan.group!r}: this would drop {', '.join(plan.lost)}")
        if plan.undone:
            risks.append(f"{plan.group!r}: this would undo {', '.join(plan.undone)}")
    if directory and directory.terminals:
        names = ", ".join(entry.name for entry in directory.terminals)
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
    heads = [a for a in known if not any(b is not a and Seen.of(a).leads_to(b) for b in known)]
    if heads == live:
        return None, []
    scopes = [{t.public_key: set(t.groups) for t in head.terminals} for head in heads]
    kept = tuple(
        msgspec.structs.replace(terminal, groups=tuple(sorted(shared)))
        for terminal in heads[0].terminals
        if (shared := set.intersection(*(each.get(terminal.public_key, set()) for each in scopes)))
    )
    dropped = {t.name for head in heads for t in head.terminals} - {t.name for t in kept}
    version, lineage = start_chain(*map(Seen.of, known))
    return Directory(version, kept, lineage), sorted(dropped)
