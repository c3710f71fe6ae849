"""Where heagg keeps its files, and how it writes them."""

import json
import os
import shutil
import tempfile
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path

from filelock import FileLock
from platformdirs import user_data_path

from heagg.errors import InputError

_DRAFTS, _LOCK, _POINTER = ".heagg-", "lock", "elsewhere"


def require_folder_of(path: Path) -> None:
    if not path.parent.is_dir():
        raise InputError(f"{path} cannot be written: the folder {path.parent} does not exist")


def unicode_text(data: bytes, errors: str = "strict") -> str:
    """Decode UTF-8, UTF-16 or UTF-32, with or without a byte order mark."""
    return data.decode(json.detect_encoding(data), errors)


def write_atomically(path: Path, data: bytes) -> None:
    with replacing(path) as draft:
        draft.write_bytes(data)


@contextmanager
def replacing(path: Path) -> Iterator[Path]:
    """A draft, for its owner alone, that becomes `path`. A kill leaves the old or the new."""
    require_folder_of(path)
    with _blaming(path), draft_folder(path.parent) as folder:
        draft = folder / "draft"
        draft.touch(mode=0o600)
        yield draft
        with draft.open("r+b") as file:
            os.fsync(file.fileno())
        draft.replace(path)
    if os.name == "posix":  # the rename is durable only once the folder is synced
        descriptor = os.open(path.parent, os.O_RDONLY)
        try:
            os.fsync(descriptor)
        finally:
            os.close(descriptor)


@contextmanager
def draft_folder(parent: Path) -> Iterator[Path]:
    """Give a hidden folder, which is locked for as long as it is in use and then deleted."""
    with (
        tempfile.TemporaryDirectory(dir=parent, prefix=_DRAFTS, ignore_cleanup_errors=True) as name,
        FileLock(Path(name, _LOCK)),
    ):
        yield Path(name)


@contextmanager
def pointing_to_drafts(home: Path, elsewhere: Path) -> Iterator[None]:
    """Note in the home where a draft is being written, so that a kill does not lose track of it."""
    sweep_drafts(elsewhere)
    with ExitStack() as stack:
        with suppress(OSError):  # a full home is a good time for a backup
            note = stack.enter_context(draft_folder(home)) / _POINTER
            note.write_bytes(os.fsencode(elsewhere.absolute()))
        yield


def sweep_drafts(parent: Path) -> None:
    """Delete the drafts that killed processes left in a folder, and those that they point to."""
    for folder in parent.glob(f"{_DRAFTS}*/"):
        with suppress(OSError):  # it is in use, or is someone else's
            if {each.name for each in folder.iterdir()} <= {_LOCK}:
                continue  # its owner may be about to lock it
            with FileLock(folder / _LOCK, timeout=0):
                if (folder / _POINTER).exists():
                    sweep_drafts(Path(os.fsdecode((folder / _POINTER).read_bytes())))
            shutil.rmtree(folder)


@contextmanager
def _blaming(path: Path) -> Iterator[None]:
    """Make an OSError name `path`, where it names the draft or no file."""
    try:
        yield
    except OSError as error:
        if error.errno and (error.filename is None or _DRAFTS in str(error.filename)):
            raise OSError(error.errno, error.strerror, str(path)) from None
        raise


def home_folder(path: str | os.PathLike[str] | None = None) -> Path:
    """`path`, or else HEAGG_HOME, or else the platform's folder for an application's data."""
    chosen = path or os.environ.get("HEAGG_HOME") or user_data_path("heagg", appauthor=False)
    return Path(chosen).expanduser().absolute()


def database_location(home: Path) -> Path | str:
    return os.environ.get("HEAGG_DATABASE") or home / "heagg.db"
