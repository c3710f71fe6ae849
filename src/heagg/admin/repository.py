"""The administrator's reads and writes: verified, never rolled back, redone after a race."""

from collections import Counter
from collections.abc import Callable
from contextlib import suppress
from functools import cached_property, partial

from msgspec.structs import replace

from heagg.admin.group import Group, read_group, read_settings, stage_group
from heagg.client.connection import Connection
from heagg.client.headers import current_header
from heagg.client.keyring import Passphrase, admin_key
from heagg.codes import Model, Rule
from heagg.errors import (
    ConflictError,
    HeaggError,
    NotFoundError,
    ProtocolError,
    UnavailableError,
    UnknownOutcomeError,
    no_such_group,
    rolled_back,
)
from heagg.faces import Progress
from heagg.files import sweep_drafts
from heagg.protocol.directory import Directory, TerminalEntry
from heagg.protocol.encoding import checked, digest
from heagg.protocol.header import Header
from heagg.protocol.keys import AdminKey, verify
from heagg.protocol.lineage import ChainPosition, continue_chain, start_chain
from heagg.protocol.terminal import open_rule


class Repository:
    def __init__(self, connection: Connection, passphrase: Passphrase) -> None:
        self.connection, self._passphrase = connection, passphrase
        sweep_drafts(connection.home.path)

    @cached_property
    def key(self) -> AdminKey:
        return admin_key(self.connection, self._passphrase)

    def create_key_if_first(self) -> None:
        if not self.connection.home.admin_key_file():
            self.key = admin_key(self.connection, self._passphrase, create=True)

    def versions(self) -> dict[str, int]:
        return {listing.name: listing.version for listing in self.connection.listings()}

    def header(self, name: str) -> Header:
        if self.connection.is_new or not (self.connection.home.admin_key_file() or self.versions()):
            raise no_such_group(name)
        return current_header(self.connection, self.key.public, name)

    def read(self, name: str) -> Group:
        header = self.header(name)
        group = read_group(self.connection.server, self.key, header, self.model(header))
        self.connection.history.remember_kept_out(name, group.settings.kept_out)
        return group

    def kept_out_of_others(self, name: str | None) -> set[frozenset[bytes]]:
        """Give the entries of the other groups: as last seen, for one deleted or unreadable."""
        history, live = self.connection.history, self.versions().keys()
        entries: set[frozenset[bytes]] = set()
        for other in (live | history.groups()) - {name}:
            found = history.kept_out(other)
            if other in live:
                with suppress(HeaggError):
                    header = self.header(other)
                    found = read_settings(self.connection.server, self.key, header).kept_out
            entries |= found
        return entries

    def model(self, header: Header) -> Model:
        return self.connection.models.of(header, self.key.mask_key(header.epoch))

    def rule(self, header: Header) -> Rule:
        return open_rule(self.key.mask_key(header.epoch), header)

    def read_with_retries(self, name: str) -> Group:
        """Read a group that will not be written back, again if it changes during the read."""
        return self.retry_on_conflict(lambda: self.read(name))

    def find(self, name: str) -> Group | None:
        expected = self.connection.history.live_groups()  # first: another process may be making it
        try:
            return self.read(name)
        except NotFoundError:
            self.refuse_hidden(expected & {name})
            return None

    def refuse_hidden(self, absent: set[str], *done: str) -> None:
        """Refuse to go on if groups that this machine has seen are absent.

        A server could hide a group to keep a leaver in it, and an emptied store would reset its
        settings.
        """
        if hidden := sorted(absent & self.connection.history.live_groups()):
            cause = f"the store does not show {', '.join(map(repr, hidden))}, which it had before"
            raise ProtocolError(
                "\n".join((cause, *done)),
                "`heagg restore` a backup, or have this machine forget it by `heagg delete GROUP`",
            )

    def write(
        self,
        name: str,
        group: Group,
        replaces: int,
        base: Group | None,
        rule: Rule | None = None,
        progress: Progress | None = None,
        overrule: bool = False,
    ) -> None:
        """Commit `group` over the version `replaces`, keeping what it shares with `base`.

        With `overrule`, even machines that have seen another branch of the group accept it.
        """
        self.create_key_if_first()
        server, history, stored = self.connection.server, self.connection.history, group.stored
        directory = self.directory()
        if stored and stored.directory > directory.version:
            raise rolled_back("the list of terminals")
        if stored and not overrule:
            version, lineage = continue_chain(stored)
        else:
            copied = ChainPosition.of(stored) if stored else ChainPosition()
            version, lineage = start_chain(
                history.seen(name), ChainPosition(version=replaces), copied
            )
        rule = rule or group.fit_rule()
        header = stage_group(
            server, self.key, directory, name, version, group, rule, base, progress
        )
        header = replace(header, lineage=lineage)
        try:
            server.commit(self.key.sign(header), replaces)
        except UnavailableError as error:
            raise UnknownOutcomeError(
                f"it is not known whether the group {name!r} was changed: {error}",
                "do it again once the store answers, which is safe either way",
            ) from None
        history.remember(header)
        history.remember_kept_out(name, group.settings.kept_out)

    def directory(self) -> Directory:
        return self._signed_directory()[0]

    def change_directory(
        self, change: Callable[[tuple[TerminalEntry, ...]], tuple[TerminalEntry, ...]]
    ) -> None:
        def attempt() -> None:
            old, signed = self._signed_directory()
            version, lineage = continue_chain(old) if signed else start_chain(ChainPosition())
            self.publish(checked(Directory(version, change(old.terminals), lineage)), signed)

        self.retry_on_conflict(attempt)

    def _signed_directory(self) -> tuple[Directory, bytes]:
        remembered = self.open_directory(self.connection.history.directory())
        signed = self.connection.server.directory()
        directory = self.open_directory(signed)
        if not ChainPosition.of(remembered).leads_to(directory):
            raise rolled_back("the list of terminals")
        if directory.version != remembered.version:
            self.connection.history.remember_directory(signed)
        return directory, signed

    def open_directory(self, signed: bytes) -> Directory:
        what = "the list of terminals"
        return verify(self.key.public, Directory, signed, what) if signed else Directory()

    def publish(self, directory: Directory, replaces: bytes) -> None:
        signed = self.key.sign(directory)
        self.connection.server.publish_directory(signed, digest(replaces))
        self.connection.history.remember_directory(signed)

    def retry_on_conflict[T](self, attempt: Callable[[], T]) -> T:
        """Run a read-and-write again for as long as it loses to someone else's change."""
        conflicts: Counter[object] = Counter()
        while True:
            try:
                return attempt()
            except ConflictError:
                state = (*self.versions().items(), self.connection.server.directory())
                conflicts[state] += 1
                if conflicts[state] > 2 or conflicts.total() > 200:  # damage, not a race
                    raise


def for_each_group[T](repository: Repository, change: Callable[[str], T]) -> dict[str, T]:
    """Apply a change to every group, and report failures only at the end.

    One damaged group must not keep a leaver or a stolen terminal in the others.
    """
    results, failures, kind = {}, [], HeaggError
    for name in repository.versions():
        try:
            results[name] = repository.retry_on_conflict(partial(change, name))
        except UnknownOutcomeError as error:
            failures.append(str(error))
            kind = UnknownOutcomeError
        except HeaggError as error:
            failures.append(f"the group {name!r} was not changed: {error}")
    if failures:
        done = [f"the group {name!r} was changed" for name, result in results.items() if result]
        raise kind("\n".join(done + failures), "mend what failed, and do it again")
    return results
