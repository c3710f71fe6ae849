"""Today's schema. A change here needs a migration, and protocols/storage.md."""

from sqlalchemy import (
    JSON,
    BigInteger,
    Boolean,
    Column,
    Index,
    Integer,
    LargeBinary,
    MetaData,
    Table,
    Text,
    false,
)

REVISION = "2"

metadata = MetaData()

groups = Table(
    "groups",
    metadata,
    Column("name", Text, primary_key=True),
    Column("version", BigInteger, nullable=False),
    Column("header", LargeBinary, nullable=False),
)

blobs = Table(
    "blobs",
    metadata,
    Column("digest", LargeBinary, primary_key=True),
    Column("staged_for", Text, nullable=False),
    Column("staged_at", BigInteger, nullable=False),
    Column("data", LargeBinary, nullable=False),  # last, so that SQLite scans the rest cheaply
)

blob_uses = Table(
    "blob_uses",
    metadata,
    Column("group_name", Text, primary_key=True),
    Column("digest", LargeBinary, primary_key=True, index=True),
)

directory = Table(
    "directory",
    metadata,
    Column("version", BigInteger, primary_key=True, autoincrement=False),
    Column("signed", LargeBinary, nullable=False),
)

tokens = Table(
    "tokens",
    metadata,
    Column("role", Text, primary_key=True),
    Column("name", Text, primary_key=True),
    Column("hash", LargeBinary, nullable=False, unique=True),
    Column("groups", JSON),
    Column("budget", BigInteger, nullable=False),
    Column("daily_budget", BigInteger),
    Column("one_bit", Boolean, nullable=False, server_default=false()),
    Column("stopped", BigInteger),  # the directory's version when the terminal was caught cheating
)

usage = Table(
    "usage",
    metadata,
    Column("actor", Text, primary_key=True),
    Column("group_name", Text, primary_key=True),
    Column("hour", BigInteger, nullable=False),
    Column("queries", BigInteger, nullable=False),
    Column("day", BigInteger, nullable=False, server_default="0"),
    Column("daily_queries", BigInteger, nullable=False, server_default="0"),
)

sessions = Table(
    "sessions",
    metadata,
    Column("name", LargeBinary, primary_key=True),
    Column("actor", Text, nullable=False),
    Column("time", BigInteger, nullable=False),
    Column("seeds", LargeBinary, nullable=False),
)

comparisons = Table(
    "comparisons",
    metadata,
    Column("nonce", LargeBinary, primary_key=True),
    Column("actor", Text, nullable=False),
    Column("time", BigInteger, nullable=False),
    Column("state", LargeBinary, nullable=False),
)

log = Table(
    "log",
    metadata,
    Column("number", BigInteger().with_variant(Integer, "sqlite"), primary_key=True),
    Column("time", BigInteger, nullable=False),
    Column("actor", Text, nullable=False),
    Column("action", Text, nullable=False),
    Column("subject", Text, nullable=False),
    Column("version", BigInteger),
    Column("request", LargeBinary),  # a change's hash, by which a repeat is recognised
)
# The migrations make these partial indexes. Saying so here would import each database's dialect.
Index("log_request", log.c.request)
Index("log_queries", log.c.time)
