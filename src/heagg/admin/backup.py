"""Backups. One is a SQLite store like any other, so it opens through the same migrations."""

import shutil
from collections.abc import Iterator
from contextlib import closing, contextmanager
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING

from heagg.admin.repository import Repository
from heagg.client.home import Home, PathLike
from heagg.errors import InputError, NotFoundError, UnavailableError
from heagg.files import draft_folder, pointing_to_drafts, replacing
from heagg.protocol.encoding import check_digest, digest

if TYPE_CHECKING:
    from heagg.service import Service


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

    with (
        pointing_to_drafts(repository.connection.home.path, path.parent),
        replacing(path) as draft,
        _service(draft) as copy,
    ):
        for name in names:
            repository.retry_on_conflict(partial(copy_group, copy, name))
        if (directory := repository.directory()).version:
            copy.publish_directory(repository.key.sign(directory), replaces=digest(b""))
    return names


@contextmanager
def open_backup(home: Home, path: Path) -> Iterator[Service]:
    """Open a copy of a backup, since opening an older one migrates it."""
    if not path.is_file():
        raise InputError(f"{path} is not a file")
    with draft_folder(home.file("")) as folder:
        copy = folder / "backup"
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
