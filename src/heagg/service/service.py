"""What the server does for each request, on any transport."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field, replace

import sqlalchemy as sa

from heagg.errors import (
    AccessError,
    ConflictError,
    InputError,
    ProtocolError,
    TokenError,
    no_such_group,
)
from heagg.protocol.directory import MAX_ADMIN_TOKENS, Directory, NewToken, Token, hash_token
from heagg.protocol.encoding import MAX_BLOB_BYTES, digest, pack, unpack, unpack_unverified
from heagg.protocol.header import Header, shape_of
from heagg.protocol.messages import MAX_GROUPS, MAX_LOG_PAGE, Event, Listing, Query, Reply
from heagg.protocol.server import answer, answer_linear
from heagg.service.budget import charge
from heagg.service.cache import Cache
from heagg.service.caller import Caller
from heagg.service.current import CurrentGroups
from heagg.service.one_bit import OneBit
from heagg.store import Database, access, events, groups


@dataclass(frozen=True)
class Service:
    """The `Server` interface over a database, on behalf of one caller."""

    database: Database
    cache: Cache = field(default_factory=Cache)
    caller: Caller = field(default_factory=Caller)

    def authenticate(self, secret: str | None) -> Service:
        """The same service, limited to what this token allows."""
        token = access.find_token(self.database, hash_token(secret)) if secret else None
        if token is None:
            hint = "check HEAGG_TOKEN; a revoked terminal must be added and installed again"
            raise TokenError("the token is missing, unknown or revoked", hint)
        if token.stopped is not None:
            raise AccessError(
                f"the server has stopped the terminal {token.name!r}, which it caught cheating",
                "revoke it; if a fault explains it, run `heagg terminal change --resume`",
            )
        return replace(self, caller=Caller(token))

    def groups(self) -> list[Listing]:
        with self.database.connect() as connection:
            found = groups.versions(connection)
        return [Listing(name, v) for name, v in found.items() if self.caller.may_see(name)]

    def header(self, group: str) -> bytes:
        self.caller.must_see(group)
        return self._current.signed_header(group)

    def blob(self, group: str, digest: bytes) -> bytes:
        self.caller.must_see(group)
        if not self.caller.is_admin and digest not in self._current.header(group).terminal_blobs:
            self.caller.must_be_admin()
        return self._current.blob(group, digest)

    def query(self, request: bytes) -> bytes:
        """Answer an encrypted query, or give the headers that the terminal has yet to see."""
        current, query = self._current, unpack(Query, request, "the query")
        for group in query.groups:
            self.caller.must_see(group)
        headers = list(map(current.header, query.groups))
        if newer := current.newer_headers(query, headers):
            return pack(Reply(b"", newer))
        if query.scheme == "one bit":
            seeds = self._one_bit.seeds(query)
        elif query.ciphertext:
            self.caller.must_see_scores(headers)
        charge(self.database, self.caller, query)
        try:
            if query.scheme == "one bit":
                return self._one_bit.transfer(query, seeds, headers, current.padded_blocks(headers))
            if query.scheme == "linear":
                return answer_linear(query, current.padded_blocks(headers))
            shape = shape_of(headers, query.scheme)
            return answer(query, shape, current.operands(headers, shape))
        except ConflictError:  # a block was replaced meanwhile, or else it is lost
            if newer := current.newer_headers(query, list(map(current.header, query.groups))):
                return pack(Reply(b"", newer))
            raise

    def open_session(self, offer: bytes) -> bytes:
        return self._one_bit.open_session(offer)

    def evaluate(self, circuit: bytes) -> bytes:
        return self._one_bit.evaluate(circuit)

    def stage(self, group: str, blob: bytes) -> None:
        self.caller.must_be_admin(group)
        if len(blob) > MAX_BLOB_BYTES:
            raise InputError(f"a model or a block of the roster is over {MAX_BLOB_BYTES:,} bytes")
        with self.database.change(durable=False) as connection:  # the commit makes it durable
            groups.stage(connection, group, digest(blob), blob)

    def commit(self, header: bytes, replaces: int) -> None:
        self.caller.must_be_admin()
        new = unpack_unverified(Header, header, "the header")
        self.caller.must_see(new.name)
        if new.version <= replaces:
            raise ProtocolError(f"a header's version must be above {replaces}, not {new.version}")
        with self._once(header, "change", new.name, new.version) as connection:
            if connection:
                if (groups.version(connection, new.name) or 0) != replaces:
                    raise _changed_meanwhile(f"the group {new.name!r}")
                # Or a terminal revoked during this write would be given the new key.
                if new.directory < access.directory(connection)[0]:
                    raise _changed_meanwhile("the list of terminals")
                if not replaces and len(groups.versions(connection)) >= MAX_GROUPS:
                    raise InputError(f"a server has at most {MAX_GROUPS:,} groups")
                groups.put(connection, new.name, new.version, header, new.blobs)
        self.database.erase_deleted()

    def delete(self, group: str, version: int) -> None:
        self.caller.must_be_admin(group)
        with self._once(pack([group, version]), "delete", group, version) as connection:
            if connection:
                if (current := groups.version(connection, group)) is None:
                    raise no_such_group(group)
                if current != version:
                    raise _changed_meanwhile(f"the group {group!r}")
                groups.delete(connection, group)
        self.cache.replace(group, None)
        self.database.erase_deleted()

    def directory(self) -> bytes:
        self.caller.must_be_admin()
        with self.database.connect() as connection:
            return access.directory(connection)[1]

    def publish_directory(self, directory: bytes, replaces: bytes) -> None:
        self.caller.must_manage_server()
        new = unpack_unverified(Directory, directory, "the directory")
        with self._once(directory, "change terminals", "", new.version) as connection:
            if connection:
                if digest(access.directory(connection)[1]) != replaces:
                    raise _changed_meanwhile("the list of terminals")
                access.put_directory(connection, new, directory)

    def tokens(self) -> list[Token]:
        self.caller.must_manage_server()
        with self.database.connect() as connection:
            return access.all_tokens(connection)

    def add_token(self, new: NewToken) -> None:
        self.caller.must_manage_server()
        with self._once(pack(new), "add token", new.name) as connection:
            if connection:
                existing = sum(token.role == "admin" for token in access.all_tokens(connection))
                if existing >= MAX_ADMIN_TOKENS:
                    raise InputError(f"a server has at most {MAX_ADMIN_TOKENS:,} such tokens")
                token = Token(new.name, "admin", new.groups)
                access.add_token(connection, token, bytes.fromhex(new.sha256))

    def revoke_token(self, name: str) -> None:
        self.caller.must_manage_server()
        with self.database.change() as connection:
            if access.delete_admin_token(connection, name):
                events.record(connection, self.caller.actor, "revoke token", name)

    def log(self, before: int | None, limit: int) -> list[Event]:
        self.caller.must_manage_server()
        if not 1 <= limit <= MAX_LOG_PAGE:
            raise InputError(f"the log is read with a limit of 1 to {MAX_LOG_PAGE:,}, not {limit}")
        with self.database.connect() as connection:
            return events.latest(connection, before, limit)

    @property
    def _current(self) -> CurrentGroups:
        return CurrentGroups(self.database, self.cache)

    @property
    def _one_bit(self) -> OneBit:
        return OneBit(self.database, self.caller)

    @contextmanager
    def _once(
        self, request: bytes, action: str, subject: str, version: int | None = None
    ) -> Iterator[sa.Connection | None]:
        """A logged transaction, or None if this very request has been applied already."""
        fingerprint = digest(action.encode() + request)
        with self.database.change() as connection:
            if events.was_applied(connection, fingerprint):
                yield None
            else:
                yield connection
                events.record(connection, self.caller.actor, action, subject, version, fingerprint)


def _changed_meanwhile(what: str) -> ConflictError:
    return ConflictError(f"{what} was changed by someone else meanwhile", "try again")
