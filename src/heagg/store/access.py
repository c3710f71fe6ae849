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
    tokens.c.name, tokens.c.role, sa.cast(tokens.c.groups, sa.Text), tokens.c.budget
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
    connection.execute(tokens.delete().where(tokens.c.role == "terminal"))
    for entry in contents.terminals:
        token = Token(entry.name, "terminal", entry.groups, entry.budget)
        add_token(connection, token, entry.token_hash)


def all_tokens(connection: sa.Connection) -> list[Token]:
    rows = connection.execute(_TOKENS.order_by(tokens.c.role, tokens.c.name))
    return msgspec.convert(rows.all(), list[Token], from_attributes=True)


def find_token(database: Database, token_hash: bytes) -> Token | None:
    if (row := database.first(_TOKEN_BY_HASH, hash=token_hash)) is None:
        return None
    name, role, groups, budget = row
    return Token(name, role, msgspec.json.decode(groups, type=Scope | None), budget)


def add_token(connection: sa.Connection, token: Token, token_hash: bytes) -> None:
    try:
        connection.execute(tokens.insert(), {**msgspec.structs.asdict(token), "hash": token_hash})
    except IntegrityError:
        raise InputError(f"there is already a token named {token.name!r}") from None


def delete_admin_token(connection: sa.Connection, name: str) -> bool:
    statement = tokens.delete().where(tokens.c.role == "admin", tokens.c.name == name)
    return connection.execute(statement).rowcount > 0
