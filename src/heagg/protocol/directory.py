"""Who may ask: the administrator's signed list of terminals, and the tokens of the server."""

from typing import Annotated, ClassVar, Literal

from msgspec import Meta

from heagg.protocol.encoding import Bytes32, Name, Record, Version, digest
from heagg.protocol.header import MAX_TERMINALS
from heagg.protocol.lineage import Lineage

# Queries an hour and a day. One bit: a door's three queries for a person every 4.5 s, for five
# hours of the day. Scores give a code away in minutes, so there a budget only limits the load.
ONE_BIT_BUDGETS = 2_400, 12_000
DEFAULT_BUDGET = 18_000
MAX_SCOPE = 1_000
MAX_ADMIN_TOKENS = 1_000

Budget = Annotated[int, Meta(ge=1, le=10**9)]
Scope = Annotated[tuple[Name, ...], Meta(min_length=1, max_length=MAX_SCOPE)]


class TerminalEntry(Record, frozen=True, omit_defaults=True):  # an older list keeps its bytes
    name: Name
    public_key: Bytes32
    token_hash: Bytes32
    groups: Scope
    budget: Budget  # queries an hour, for each of its groups
    trusted_with_faces: bool = False  # it may be given a model that holds face templates
    one_bit: bool = False  # it learns yes or no, and is refused every query that gives scores
    daily_budget: Budget | None = None
    resumed: Version = 0  # the last version of the directory under which cheating is forgiven


class Directory(Record, frozen=True):
    """The list of terminals. It is signed, so a server cannot add one and be sent a mask key."""

    FORMAT: ClassVar[int] = 2

    version: Version = 0
    terminals: Annotated[tuple[TerminalEntry, ...], Meta(max_length=MAX_TERMINALS)] = ()
    lineage: Lineage | None = None


class Token(Record, frozen=True):
    """What a token allows. `groups` of None means all of them, and the server's own settings."""

    name: Name
    role: Literal["admin", "terminal"]
    groups: Scope | None
    budget: Budget = DEFAULT_BUDGET
    daily_budget: Budget | None = None
    one_bit: bool = False
    stopped: Version | None = None  # the version of the directory when it was caught cheating
    hash: bytes = b""  # given in a listing alone


class NewToken(Record, frozen=True):
    """An administrator's token, by its hash. A terminal's comes with the directory."""

    name: Name
    groups: Scope | None
    sha256: Annotated[str, Meta(pattern="^[0-9a-f]{64}$", max_length=64)]


def hash_token(secret: str) -> bytes:
    """Hash a token for storage. It has 256 random bits, so a plain hash protects it."""
    return digest(secret.encode())
