"""The server's secrets in the one-bit ending: terminals' sessions, and comparisons under way."""

import time

import sqlalchemy as sa

from heagg.protocol.http import BULK_SECONDS
from heagg.store.database import Database
from heagg.store.tables import comparisons, sessions

# With its session's seeds a terminal could read scores, so a copy of them soon loses its worth.
SESSION_SECONDS = 24 * 3600
MAX_SESSIONS = 64  # for each token
_COMPARISON_SECONDS = 2 * BULK_SECONDS

_SEEDS = sa.select(sessions.c.seeds).where(
    sessions.c.name == sa.bindparam("name"),
    sessions.c.actor == sa.bindparam("actor"),
    sessions.c.time > sa.bindparam("oldest"),
)
_KEEP = comparisons.insert()
_EXPIRE = comparisons.delete().where(comparisons.c.time < sa.bindparam("oldest"))
_TAKE = (
    comparisons.delete()
    .where(
        comparisons.c.nonce == sa.bindparam("nonce"),
        comparisons.c.actor == sa.bindparam("actor"),
        comparisons.c.time >= sa.bindparam("oldest"),
    )
    .returning(comparisons.c.state)
)


def add_session(connection: sa.Connection, actor: str, name: bytes, seeds: bytes) -> None:
    """Keep a session, and drop those that have expired or that it crowds out."""
    now, own = int(time.time()), sessions.c.actor == actor
    newest = sa.select(sessions.c.name).where(own).order_by(sessions.c.time.desc())
    crowded = own & sessions.c.name.not_in(newest.limit(MAX_SESSIONS - 1))
    connection.execute(sessions.delete().where(crowded | (sessions.c.time < now - SESSION_SECONDS)))
    row = {"name": name, "actor": actor, "time": now, "seeds": seeds}
    connection.execute(sessions.insert(), row)


def session_seeds(database: Database, actor: str, name: bytes) -> bytes | None:
    row = database.first(_SEEDS, name=name, actor=actor, oldest=int(time.time()) - SESSION_SECONDS)
    return row[0] if row else None


def keep(connection: sa.Connection, actor: str, nonce: bytes, state: bytes) -> None:
    now = int(time.time())
    connection.execute(_EXPIRE, {"oldest": now - _COMPARISON_SECONDS})
    connection.execute(_KEEP, {"nonce": nonce, "actor": actor, "time": now, "state": state})


def take(connection: sa.Connection, actor: str, nonce: bytes) -> bytes | None:
    """Delete a comparison's state and give it. Of all workers and replicas, one can get it."""
    oldest = int(time.time()) - _COMPARISON_SECONDS
    state: bytes | None = connection.scalar(
        _TAKE, {"nonce": nonce, "actor": actor, "oldest": oldest}
    )
    return state


def forget(connection: sa.Connection, actor: str) -> None:
    for table in (sessions, comparisons):
        connection.execute(table.delete().where(table.c.actor == actor))
