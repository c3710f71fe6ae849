"""Backups. One is a SQLite store like any other, so it opens through the same migrations."""

import shutil
import tempfile
from collections.abc import Iterable, Iterator
from contextlib import closing, contextmanager
from dataclasses import dataclass, field, replace
from functools import partial
from math import inf
from pathlib import Path
from typing import TYPE_CHECKING

from heagg.admin.group import Group, read_group
from heagg.admin.repository import Repository, next_version
from heagg.client.home import PathLike
from heagg.client.models import Models
from heagg.errors import (
    ConflictError,
    InputError,
    ModelError,
    NotFoundError,
    ProtocolError,
    UnavailableError,
)
from heagg.files import replacing
from heagg.people import clean_names, name_key
from heagg.protocol.directory import Directory
from heagg.protocol.encoding import check_digest, digest
from heagg.protocol.terminal import open_header

if TYPE_CHECKING:
    from heagg.service import Service


@dataclass(frozen=True)
class Restored:
    """What restoring one group changes.

    `returning` were removed since the backup and `lost` joined; None where that is unknown.
    `undone` describes the other changes since then that bear on who gets in.
    """

    group: str
    members: int
    returning: list[str] | None
    lost: list[str] | None
    undone: list[str] = field(default_factory=list)


def back_up(repository: Repository, file: PathLike) -> list[str]:
    path, server, names = Path(file), repository.connection.server, list(repository.versions())
    if path.exists():
        raise InputError(f"{path} exists already", "name another file")
    if not names:
        raise NotFoundError("there is no group to back up")

    copied: set[bytes] = set()  # groups share their model, which is most of a small one

    def copy_group(copy: Service, name: str) -> None:
        header = repository.header(name)
        for expected in header.blobs - copied:
            data = check_digest(server.blob(name, expected), expected, f"the group {name!r}")
            copy.stage(name, data)
        copy.commit(repository.key.sign(header), replaces=0)
        copied.update(header.blobs)

    with replacing(path) as draft, _service(draft) as copy:
        for name in names:
            repository.retry_on_conflict(partial(copy_group, copy, name))
        if (directory := repository.directory()).version:
            copy.publish_directory(repository.key.sign(directory), replaces=digest(b""))
    return names


def restore(
    repository: Repository, file: PathLike, groups: Iterable[str] | None, force: bool
) -> list[Restored]:
    with _opened(Path(file)) as backup:
        held = [listing.name for listing in backup.groups()]
        names = held if groups is None else clean_names(groups)
        if not held or not {*names} <= {*held}:
            raise NotFoundError(f"{file} holds these groups only: {', '.join(held) or 'none'}")
        versions, models, saved = repository.versions(), Models(backup), {}
        for name in names:
            header = open_header(repository.key.public, name, backup.header(name))
            model = models.of(header, repository.key.mask_key(header.epoch))
            saved[name] = read_group(backup, repository.key, header, model)
        plans = [_compare(repository, name, group) for name, group in saved.items()]
        signed = repository.connection.server.directory()
        directory = _directory_to_put_back(repository, signed, backup.directory())
    if not force:
        _refuse_undoing(plans, directory)
    if directory:
        repository.publish(Directory(next_version(directory.version), directory.terminals), signed)
    for name, group in saved.items():
        repository.connection.history.remember({name: group.version})
        # Not retried after a conflict: the removals above were judged against this version.
        repository.write(name, replace(group, stored=None), versions.get(name, 0), None)
    return plans


def _compare(repository: Repository, name: str, saved: Group) -> Restored:
    then = {name_key(member.name): member.name for member in saved.members}
    try:
        current = repository.read(name)
    except NotFoundError, ProtocolError, ModelError, ConflictError:
        # On a server, another administrator may have made a change that this machine never saw.
        connection = repository.connection
        is_latest = not connection.url and connection.history.version(name) == saved.version
        return Restored(name, len(then), *(([], []) if is_latest else (None, None)))
    now = {name_key(member.name): member.name for member in current.members}
    returning = sorted(then[key] for key in then.keys() - now.keys())
    lost = sorted(now[key] for key in now.keys() - then.keys())
    return Restored(name, len(then), returning, lost, _other_changes(saved, current))


def _other_changes(saved: Group, current: Group) -> list[str]:
    """List what else a restore would undo, such as new photos that shut someone out."""
    photos = {name_key(member.name): member.descriptors.tobytes() for member in saved.members}
    changes = [
        f"the change of {member.name}'s photos"
        for member in current.members
        if photos.get(name_key(member.name)) not in (None, member.descriptors.tobytes())
    ]
    then, now = saved.settings, current.settings
    is_undone = {
        "the lower --far": then.far > now.far,
        "the shorter --valid-days": (then.valid_seconds or inf) > (now.valid_seconds or inf),
        "masking": saved.protection == "none" != current.protection,
        "the change of model": saved.model.data != current.model.data,
    }
    return changes + [change for change, holds in is_undone.items() if holds]


def _refuse_undoing(plans: list[Restored], directory: Directory | None) -> None:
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
    if risks:
        raise InputError("\n".join(risks), "pass --force, then make those changes again")


def _directory_to_put_back(repository: Repository, signed: bytes, saved: bytes) -> Directory | None:
    """The newest list of terminals that can be found, or None if the server has it already."""
    try:
        live = repository.open_directory(signed)
    except ProtocolError:
        live = None
    known = map(repository.open_directory, (saved, repository.connection.history.directory()))
    newest = max([live or Directory(), *known], key=lambda directory: directory.version)
    return None if newest is live else newest


@contextmanager
def _opened(path: Path) -> Iterator[Service]:
    """A copy of a backup, since opening an older one migrates it."""
    if not path.is_file():
        raise InputError(f"{path} is not a file")
    with tempfile.TemporaryDirectory(prefix="heagg-") as folder:
        copy = Path(folder, "backup")
        for suffix in ("", "-wal"):  # a copied database may have changes in its log still
            if Path(f"{path}{suffix}").exists():
                shutil.copyfile(f"{path}{suffix}", f"{copy}{suffix}")
        try:
            with _service(copy) as service:
                yield service
        except UnavailableError as error:
            raise UnavailableError(str(error).replace(str(copy), str(path)), error.hint) from None


@contextmanager
def _service(path: Path) -> Iterator[Service]:
    from heagg.service import Service
    from heagg.store import Database

    with closing(Database(path)) as database:
        yield Service(database)
