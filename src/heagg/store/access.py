"""The directory of terminals and the tokens."""

import msgspec
import sqlalchemy as sa
from sqlalchemy.exc import IntegrityError

from heagg.errors import InputError
from heagg.protocol.directory import Directory, Scope, Token
from heagg.store import tables
from heagg.store.database import Database
from heagg.store.tables import tokens

_TOKENS = sa.select(tokens)
_TOKEN_BY_HASH = sa.select(
    sa.cast(tokens.c.groups, sa.Text),
    *tokens.c["one_bit", "name", "role", "budget", "daily_budget", "stopped"],
).where(tokens.c.hash == sa.bindparam("hash"))


def directory(connection: sa.Connection) -> tuple[int, bytes]:
    """The signed directory and its version, or (0, b"")."""
    columns = tables.directory.c
    query = sa.select(
        sa.cast(columns.version, sa.BigInteger), sa.cast(columns.signed, sa.LargeBinary)
    )
    version, signed = connection.execute(query).first() or (0, b"")
    return version, signed


def put_directory(connection: sa.Connection, contents: Directory, signed: bytes) -> None:
    """Replace the directory and the terminals' tokens together, so both are revoked at once."""
    connection.execute(tables.directory.delete())
    connection.execute(tables.directory.insert(), {"version": contents.version, "signed": signed})
    removal = tokens.delete().where(tokens.c.role == "terminal")
    caught = dict(connection.execute(removal.returning(tokens.c.hash, tokens.c.stopped)).all())
    for entry in contents.terminals:
        when = caught.get(entry.token_hash)
        stopped = when if when is not None and when > entry.resumed else None
        limits = entry.budget, entry.daily_budget, entry.one_bit, stopped
        add_token(
            connection, Token(entry.name, "terminal", entry.groups, *limits), entry.token_hash
        )


def stop_terminal(connection: sa.Connection, name: str) -> None:
    """Refuse a terminal's token until a later directory resumes it."""
    terminal = tokens.update().where(tokens.c.role == "terminal", tokens.c.name == name)
    connection.execute(terminal.values(stopped=directory(connection)[0]))


def all_tokens(connection: sa.Connection) -> list[Token]:
    rows = connection.execute(_TOKENS.order_by(tokens.c.role, tokens.c.name))
    return msgspec.convert(rows.all(), list[Token], from_attributes=True)


def find_token(database: Database, token_hash: bytes) -> Token | None:
    if (row := database.first(_TOKEN_BY_HASH, hash=token_hash)) is None:
        return None
    groups, one_bit, name, role, budget, daily_budget, stopped = row
    scope = msgspec.json.decode(groups, type=Scope | None)
    return Token(name, role, scope, budget, daily_budget, bool(one_bit), stopped)


def add_token(connection: sa.Connection, token: Token, token_hash: bytes) -> None:
    try:
        connection.execute(tokens.insert(), {**msgspec.structs.asdict(token), "hash": token_hash})
    except IntegrityError:
        raise InputError(f"there is already a token named {token.name!r}") from None


def delete_admin_token(connection: sa.Connection, name: str) -> bool:
    statement = tokens.delete().where(tokens.c.role == "admin", tokens.c.name == name)
    return connection.execute(statement).rowcount > 0
