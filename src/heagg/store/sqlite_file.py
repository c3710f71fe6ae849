"""A SQLite file that several processes share, and that someone may replace under them."""

import os
import sys
import weakref
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from filelock import FileLock

from heagg.store.engines import WAIT_SECONDS


class SqliteFile:
    def __init__(self, path: Path) -> None:
        path.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
        self._path = path.resolve()  # where SQLite puts its log
        self._named, self._inode = path.absolute(), 0

    def locked(self) -> FileLock:
        # It is empty, and every user who shares the database must be able to take it.
        return FileLock(self._beside(".users.lock"), WAIT_SECONDS, mode=0o666, poll_interval=0.001)

    def is_replaced(self) -> bool:
        """Whether the path leads to another file than the one in use, or to none."""
        try:
            return self._named.stat().st_ino != self._inode
        except FileNotFoundError:
            return True

    @contextmanager
    def opening(self, create: bool) -> Iterator[None]:
        """Wrap the first connection to the current file, dropping a replaced file's log first."""
        if create and not self._named.exists():  # closing an open file would drop SQLite's locks
            self._named.touch(mode=0o600)
        self._path, inode = self._named.resolve(), self._named.stat().st_ino
        note = self._beside(".inode")
        if (noted := note.read_text() if note.exists() else "") != str(inode):
            if noted and self._log_is_held():
                # A process still has the former file open, and its log would corrupt this one.
                for suffix in "-wal", "-shm":
                    self._beside(suffix).unlink(missing_ok=True)
            note.unlink(missing_ok=True)  # it may be another user's
            with suppress(OSError):  # a full disk must not stop reading
                note.write_text(str(inode))
                note.chmod(0o644)
        yield
        self._hold_log()
        self._inode = inode

    def _hold_log(self) -> None:
        """Mark the write-ahead log as that of an open file, for as long as this object lives."""
        if sys.platform != "win32":  # where an open file cannot be replaced
            import fcntl

            descriptor = os.open(self._beside("-wal"), os.O_RDONLY)
            weakref.finalize(self, os.close, descriptor)
            fcntl.flock(descriptor, fcntl.LOCK_SH)

    def _log_is_held(self) -> bool:
        if sys.platform != "win32":
            import fcntl

            with suppress(FileNotFoundError), self._beside("-wal").open("rb") as log:
                try:
                    fcntl.flock(log, fcntl.LOCK_EX | fcntl.LOCK_NB)
                except BlockingIOError:
                    return True
        return False

    def _beside(self, suffix: str) -> Path:
        return Path(f"{self._path}{suffix}")
