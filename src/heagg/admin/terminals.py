"""The administrator's list of terminals, and the keys that follow from it."""

import os
from collections.abc import Callable, Iterable
from contextlib import suppress
from pathlib import Path

import msgspec

from heagg.admin.group import is_granted_as_listed, require_comparable, require_trust
from heagg.admin.repository import Repository, for_each_group
from heagg.admin.tokens import new_secret
from heagg.client.configuration import configured_certificates
from heagg.client.home import PathLike
from heagg.client.locations import HttpServer
from heagg.errors import AccessError, InputError, NotFoundError, no_such_group
from heagg.files import write_atomically
from heagg.people import clean_name, clean_names
from heagg.protocol.directory import DEFAULT_BUDGET, ONE_BIT_BUDGETS, TerminalEntry, hash_token
from heagg.protocol.encoding import checked
from heagg.protocol.keyfiles import TerminalFile, write_key_file
from heagg.protocol.keys import KEY_BYTES, TerminalKey

Entries = dict[str, TerminalEntry]


class Terminals:
    def __init__(self, repository: Repository) -> None:
        self._repository = repository

    def all(self) -> list[TerminalEntry]:
        repository = self._repository
        return [] if repository.connection.is_new else list(repository.directory().terminals)

    def stopped(self) -> set[str]:
        """Name the terminals that the server caught cheating, if this token may ask."""
        with suppress(AccessError):
            tokens = self._repository.connection.server.tokens() if self.all() else []
            return {token.name for token in tokens if token.stopped is not None}
        return set()

    def add(
        self,
        name: str,
        groups: Iterable[str],
        file: PathLike,
        *,
        scores: bool = False,
        budget: int | None = None,
        daily_budget: int | None = None,
        server: str | None = None,
        trust_with_faces: bool = False,
    ) -> None:
        """Write the secret `file` that a new terminal installs. `server` is the URL it uses.

        It learns only yes or no. With `scores` it learns those, and so can read out the codes.
        """
        from heagg.client.transport import parse_address  # a local store needs no urllib3

        repository, connection, path = self._repository, self._repository.connection, Path(file)
        name, url = clean_name(name), server or connection.url
        if not url:
            raise InputError("a terminal needs a server", "set HEAGG_SERVER, or pass --server")
        parse_address(url)
        if path.exists():
            raise InputError(f"{path} exists already", "name another file")
        versions = self._versions(groups)
        key, token = TerminalKey(os.urandom(KEY_BYTES), repository.key.public), new_secret()
        entry = TerminalEntry(
            name, key.public, hash_token(token), (*versions,), DEFAULT_BUDGET, trust_with_faces
        )
        entry = self._checked(_with_limits(entry, scores, budget, daily_budget))

        def insert(entries: Entries) -> None:
            if entries.setdefault(name, entry) != entry:
                hint = "revoke it first, or change it with `heagg terminal change`"
                raise InputError(f"there is already a terminal named {name!r}", hint)

        insert({each.name: each for each in self.all()})
        location = connection.location
        contents = TerminalFile(
            "heagg terminal 1",
            name,
            url,
            location.certificates
            if isinstance(location, HttpServer)
            else configured_certificates(),
            token,
            key.secret,
            key.admin_public,
            versions,
        )
        # First, so that no terminal is ever listed whose key could not be saved.
        write_atomically(path, write_key_file(contents))
        try:
            self._publish(insert)
        except AccessError, InputError:  # refused for certain, so the file opens nothing
            path.unlink()
            raise
        self._regrant()

    def change(
        self,
        name: str,
        groups: Iterable[str] | None = None,
        budget: int | None = None,
        *,
        scores: bool | None = None,
        daily_budget: int | None = None,
        trust_with_faces: bool = False,
        resume: bool = False,
    ) -> list[str]:
        """Give a terminal other groups, budgets or answers, with no visit to it.

        `resume` lets one go on that the server has stopped for cheating.
        """
        name, changes = clean_name(name), dict[str, object]()
        if groups is not None:
            changes["groups"] = tuple(self._versions(groups))
        if resume:
            changes["resumed"] = self._repository.directory().version
        if trust_with_faces:
            changes["trusted_with_faces"] = True

        def amend(entries: Entries) -> None:
            entry = _with_limits(_entry(entries, name), scores, budget, daily_budget)
            entries[name] = self._checked(msgspec.structs.replace(entry, **changes))

        self._publish(amend)
        return self._regrant()

    def revoke(self, name: str) -> list[str]:
        """Refuse a terminal's token and re-key its groups, whose names this gives."""
        name = clean_name(name)

        def remove(entries: Entries) -> None:
            del entries[_entry(entries, name).name]

        try:
            self._publish(remove)
        except NotFoundError:
            if finished := self._regrant():  # an earlier revocation was cut short
                return finished
            raise
        return self._regrant()

    def _checked(self, entry: TerminalEntry) -> TerminalEntry:
        repository = self._repository
        for name in repository.versions().keys() & entry.groups:
            model = repository.model(header := repository.header(name))
            require_trust(name, model, header.takes_badges, [entry])
            if entry.one_bit:
                require_comparable(name, model, repository.rule(header))
        return checked(entry)

    def _versions(self, groups: Iterable[str]) -> dict[str, int]:
        existing = self._repository.versions()
        names = clean_names(groups)
        if not names:
            raise InputError("a terminal needs a group", "to shut one out, revoke it")
        if unknown := [name for name in names if name not in existing]:
            raise no_such_group(unknown[0])
        return {name: self._repository.header(name).version for name in names}

    def _publish(self, change: Callable[[Entries], None]) -> None:
        def changed(terminals: tuple[TerminalEntry, ...]) -> tuple[TerminalEntry, ...]:
            change(entries := {entry.name: entry for entry in terminals})
            return tuple(entries.values())

        self._repository.change_directory(changed)

    def _regrant(self) -> list[str]:
        """Rewrite each group that is not granted to exactly its listed terminals and endings."""
        repository, directory = self._repository, self._repository.directory()

        def regrant(name: str) -> bool:
            if is_granted_as_listed(repository.key, directory, repository.header(name)):
                return False
            group = repository.read(name)
            repository.write(name, group, group.version, group)
            return True

        return [name for name, changed in for_each_group(repository, regrant).items() if changed]


def _with_limits(
    entry: TerminalEntry, scores: bool | None, budget: int | None, daily_budget: int | None
) -> TerminalEntry:
    """Change what is given. A budget that is its ending's default follows the ending."""
    one_bit = entry.one_bit if scores is None else not scores
    defaults = {True: ONE_BIT_BUDGETS, False: (DEFAULT_BUDGET, None)}
    given, now = (budget, daily_budget), (entry.budget, entry.daily_budget)
    hourly, daily = (
        wanted if wanted is not None else new if current == old else current
        for wanted, current, old, new in zip(
            given, now, defaults[entry.one_bit], defaults[one_bit], strict=True
        )
    )
    return msgspec.structs.replace(entry, one_bit=one_bit, budget=hourly, daily_budget=daily)


def _entry(entries: Entries, name: str) -> TerminalEntry:
    if name not in entries:
        raise NotFoundError(
            f"there is no terminal named {name!r}", "`heagg terminal list` has them"
        )
    return entries[name]
