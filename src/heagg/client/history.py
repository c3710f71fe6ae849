"""The last versions that this machine has seen. A server can only go forward from them."""

import logging
import threading
from collections.abc import Callable, Mapping
from contextlib import suppress
from pathlib import Path
from typing import Literal

import msgspec
from msgspec.structs import replace

from heagg.client.home import Home
from heagg.errors import InputError, ProtocolError
from heagg.files import write_atomically
from heagg.protocol.encoding import Record, digest, pack, unpack
from heagg.protocol.header import Header
from heagg.protocol.lineage import ChainPosition

type KeptOutEntries = frozenset[frozenset[bytes]]


class _Contents(Record, frozen=True):
    format: Literal["heagg seen 1", "heagg seen 2"]
    groups: dict[
        str, ChainPosition | int
    ]  # a bare version is from format 1, or from a terminal's file
    directory: bytes  # whole, so that a restore cannot bring back a revoked terminal
    deleted: frozenset[str] = frozenset()
    admin_public: bytes = b""  # what one key signed says nothing of another's groups
    revoked_tokens: frozenset[bytes] = frozenset()

    def seen(self, group: str) -> ChainPosition:
        found = self.groups.get(group, 0)
        return ChainPosition(0, found, found) if isinstance(found, int) else found

    def advanced(self, groups: Mapping[str, ChainPosition]) -> _Contents:
        later = {name: seen for name, seen in groups.items() if seen > self.seen(name)}
        return replace(self, groups=self.groups | later, deleted=self.deleted.difference(later))


_NOTHING = _Contents("heagg seen 2", {}, b"")


class VersionHistory:
    """A file in the home, which all its processes share.

    What cannot be saved is kept in memory, since the change that it records has been made.
    """

    def __init__(self, home: Home, remote: bool) -> None:
        self._home = home
        self._path = home.path / ("seen-server.json" if remote else "seen-local.json")
        self._last: tuple[bytes | None, _Contents] = (None, _NOTHING)
        self._is_unsaved, self._lock = False, threading.RLock()

    def seen(self, group: str) -> ChainPosition:
        return self._read().seen(group)

    def directory(self) -> bytes:
        return self._read().directory

    def revoked_tokens(self) -> frozenset[bytes]:
        return self._read().revoked_tokens

    def groups(self) -> set[str]:
        return set(self._read().groups)

    def live_groups(self) -> set[str]:
        contents = self._read()
        return contents.groups.keys() - contents.deleted

    def kept_out(self, group: str) -> KeptOutEntries:
        """Give the keyed hashes of those whom a group kept out when this machine last read it."""
        with suppress(OSError, ProtocolError):
            return unpack(frozenset[frozenset[bytes]], self._kept_out_file(group).read_bytes(), "")
        return frozenset()

    def remember_kept_out(self, group: str, entries: KeptOutEntries) -> None:
        if entries != self.kept_out(group):
            with suppress(OSError):  # a restore then says only that it cannot know
                write_atomically(self._kept_out_file(group), pack(entries))

    def remember(self, header: Header) -> None:
        self._change(lambda old: old.advanced({header.name: ChainPosition.of(header)}))

    def remember_versions(self, versions: Mapping[str, int]) -> None:
        """Require these versions, or ones that follow from them."""
        later = {name: ChainPosition(self.seen(name).origin, v, v) for name, v in versions.items()}
        self._change(lambda old: old.advanced(later))

    def remember_deleted(self, group: str) -> None:
        if group in self.live_groups():
            past = {group: (seen := self.seen(group))._replace(version=seen.version + 1)}
            self._change(lambda old: replace(old.advanced(past), deleted=old.deleted | {group}))

    def remember_directory(self, signed: bytes) -> None:
        self._change(lambda old: replace(old, directory=signed))

    def remember_revoked(self, token_hash: bytes) -> None:
        self._change(lambda old: replace(old, revoked_tokens=old.revoked_tokens | {token_hash}))

    def _kept_out_file(self, group: str) -> Path:
        return self._home.path / f"kept-out-{digest(group.encode()).hex()[:32]}"

    def _change(self, change: Callable[[_Contents], _Contents]) -> None:
        with self._lock:
            try:
                with self._home.locked():
                    new = replace(
                        change(self._read()),
                        format=_NOTHING.format,
                        admin_public=self._home.admin_public(),
                    )
                    write_atomically(self._path, data := msgspec.json.encode(new))
                self._last, self._is_unsaved = (data, new), False
            except OSError as error:
                new = change(self._read())
                self._last, self._is_unsaved = (self._last[0], new), True
                logging.getLogger("heagg").warning(
                    "%s cannot be saved (%s), so after a restart this machine would not notice a "
                    "rollback of the latest change",
                    self._path,
                    error.strerror,
                )

    def _read(self) -> _Contents:
        with self._lock:
            try:
                data = self._path.read_bytes()
            except FileNotFoundError:
                data = None
            last_data, last = self._last
            if data != last_data:
                unsaved = {name: last.seen(name) for name in last.groups if self._is_unsaved}
                self._last = (
                    data,
                    (self._parse(data) if data is not None else _NOTHING).advanced(unsaved),
                )
            return self._last[1]

    def _parse(self, data: bytes) -> _Contents:
        try:
            contents = msgspec.json.decode(data, type=_Contents)
        except (msgspec.DecodeError, UnicodeDecodeError) as error:
            hint = "if you trust the server to be up to date, delete that file"
            raise InputError(f"{self._path} is damaged: {error}", hint) from None
        return contents if contents.admin_public in (b"", self._home.admin_public()) else _NOTHING
