"""The newest versions that this machine has seen. A server cannot go back behind them."""

from collections.abc import Collection, Mapping
from typing import Literal

import msgspec

from heagg.client.home import Home
from heagg.errors import InputError, ProtocolError
from heagg.files import write_atomically
from heagg.protocol.encoding import Record


class _Contents(Record, frozen=True):
    format: Literal["heagg seen 1"]
    groups: dict[str, int]
    directory: bytes  # whole, so that a restore cannot bring back a revoked terminal
    deleted: frozenset[str] = frozenset()
    admin_public: bytes = b""  # what one key signed says nothing of another's groups


class VersionHistory:
    def __init__(self, home: Home, remote: bool) -> None:
        self._home = home
        self._name = "seen-server.json" if remote else "seen-local.json"

    def version(self, group: str) -> int:
        return self.versions().get(group, 0)

    def versions(self) -> dict[str, int]:
        return self._read().groups

    def directory(self) -> bytes:
        return self._read().directory

    def live_groups(self) -> set[str]:
        contents = self._read()
        return contents.groups.keys() - contents.deleted

    def remember_deleted(self, group: str) -> None:
        if version := self.version(group):
            self.remember({group: version + 1}, deleted={group})

    def remember(
        self,
        versions: Mapping[str, int],
        directory: bytes | None = None,
        deleted: Collection[str] = (),
    ) -> None:
        with self._home.locked():
            old = self._read()
            newest = {name: max(v, old.groups.get(name, 0)) for name, v in versions.items()}
            renewed = {name for name, v in versions.items() if v > old.groups.get(name, 0)}
            gone = (old.deleted - renewed).union(deleted)
            groups, signed = old.groups | newest, directory or old.directory
            new = _Contents(old.format, groups, signed, gone, self._home.admin_public())
            write_atomically(self._home.file(self._name), msgspec.json.encode(new))

    def _read(self) -> _Contents:
        path, nothing = self._home.path / self._name, _Contents("heagg seen 1", {}, b"")
        try:
            contents = msgspec.json.decode(path.read_bytes(), type=_Contents)
        except FileNotFoundError:
            return nothing
        except (msgspec.DecodeError, UnicodeDecodeError) as error:
            hint = "if you trust the server to be up to date, delete that file"
            raise InputError(f"{path} is damaged: {error}", hint) from None
        return contents if contents.admin_public in (b"", self._home.admin_public()) else nothing


def rolled_back(what: str) -> ProtocolError:
    return ProtocolError(
        f"the store has an older version of {what} than this machine has seen",
        "if an old database was put back, run `heagg restore` on a copy of it",
    )
