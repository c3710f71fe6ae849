"""What a client can ask of a server, whether in its own process or over HTTP."""

from typing import Annotated, ClassVar, Literal, Protocol

from msgspec import Meta, field

from heagg.protocol.directory import NewToken, Token
from heagg.protocol.encoding import Name, Record, Version
from heagg.protocol.header import SchemeName

MAX_QUERY_GROUPS = 256
MAX_QUERY_BYTES = 24 * 2**20  # the most chunks, under CKKS
MAX_CIRCUIT_BYTES = 27 * 2**20  # the most blocks that a one-bit query has
MAX_REPLY_BYTES = 32 * 2**20
MAX_GROUPS = 10_000
MAX_LOG_PAGE = 1_000


class Query(Record, frozen=True, omit_defaults=True):
    """An encrypted query against the versions of the groups that the terminal knows.

    `linear` is BFV with a shared polynomial. `bfv` and `ckks` take the general path. All
    three give scores. `one bit` is `linear` with the comparison, and names its `session`.
    """

    FORMAT: ClassVar[int] = 2

    scheme: Literal["linear", "one bit"] | SchemeName
    groups: Annotated[dict[Name, Version], Meta(min_length=1, max_length=MAX_QUERY_GROUPS)]
    ciphertext: bytes
    session: Annotated[bytes, Meta(max_length=32)] = b""


class Reply(Record, frozen=True):
    """Either the answer to a query, or the current signed headers of the groups that changed."""

    ciphertext: bytes
    headers: dict[Name, bytes] = field(default_factory=dict)


class Listing(Record, frozen=True):
    name: Name
    version: Version


class Event(Record, frozen=True):
    """A line of the server's log. It tells who asked, and never who was at the door."""

    number: int
    time: int
    actor: str
    action: str
    subject: str
    version: int | None


class Server(Protocol):
    """What a client can ask of a server.

    A change names what it replaces: a group by its version or 0, the directory by its hash.
    Repeating a change does nothing.
    """

    def groups(self) -> list[Listing]: ...
    def header(self, group: str) -> bytes: ...
    def blob(self, group: str, digest: bytes) -> bytes: ...
    def query(self, request: bytes) -> bytes: ...
    def open_session(self, offer: bytes) -> bytes: ...
    def evaluate(self, circuit: bytes) -> bytes: ...
    def stage(self, group: str, blob: bytes) -> None: ...
    def commit(self, header: bytes, replaces: int) -> None: ...
    def delete(self, group: str, version: int) -> None: ...
    def directory(self) -> bytes: ...
    def publish_directory(self, directory: bytes, replaces: bytes) -> None: ...
    def tokens(self) -> list[Token]: ...
    def add_token(self, new: NewToken) -> None: ...
    def revoke_token(self, name: str) -> None: ...
    def log(self, before: int | None, limit: int) -> list[Event]: ...
