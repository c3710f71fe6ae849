"""The folder that holds one machine's keys, and what it remembers about its server."""

import os
from dataclasses import dataclass
from pathlib import Path

from filelock import FileLock

from heagg.errors import InputError
from heagg.files import home_folder, write_atomically
from heagg.protocol.keyfiles import (
    AdminKeyFile,
    TerminalFile,
    read_key_file,
    write_key_file,
)

type PathLike = str | os.PathLike[str]

DETECTOR_CHOICE = "liveness.sha256"
SYNTHESIS_FILE = "synthesis"
_MAX_KEY_FILE_BYTES = 2**20


@dataclass(frozen=True)
class Home:
    path: Path

    @classmethod
    def at(cls, path: PathLike | None) -> Home:
        return cls(home_folder(path))

    def file(self, name: str) -> Path:
        """Give the path of a file to write, creating the home if need be."""
        self.path.mkdir(mode=0o700, parents=True, exist_ok=True)
        return self.path / name

    def locked(self) -> FileLock:
        return FileLock(self.file("home.lock"))

    def admin_key_file(self) -> AdminKeyFile | None:
        path = self.path / "admin.key"
        return load_key_file(AdminKeyFile, path) if path.exists() else None

    def terminal_file(self) -> TerminalFile | None:
        path = self.path / "terminal.key"
        return load_key_file(TerminalFile, path) if path.exists() else None

    def admin_public(self) -> bytes:
        """The key whose signatures this machine trusts, or nothing before it has one."""
        if admin := self.admin_key_file():
            return admin.public
        return terminal.admin_public if (terminal := self.terminal_file()) else b""

    def detector_hash(self) -> str | None:
        """The SHA-256 of the spoof detector in use here. It is apart from the detector's file,
        so that losing that file is an error and does not turn the check off."""
        path = self.path / DETECTOR_CHOICE
        try:
            path.lstat()
        except FileNotFoundError:
            return None
        return path.read_text("latin-1").strip()

    def save(self, contents: AdminKeyFile | TerminalFile) -> None:
        name = "admin.key" if isinstance(contents, AdminKeyFile) else "terminal.key"
        write_atomically(self.file(name), write_key_file(contents))


def load_key_file[KeyFile: (AdminKeyFile, TerminalFile)](
    kind: type[KeyFile], path: Path
) -> KeyFile:
    try:
        with path.open("rb") as file:
            return read_key_file(kind, file.read(_MAX_KEY_FILE_BYTES), path)
    except OSError as error:
        raise InputError(f"{path} cannot be read: {error.strerror}") from None
