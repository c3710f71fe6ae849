"""The log of changes, which is append-only, and of queries, which expire."""

import time

import msgspec
import sqlalchemy as sa

from heagg.protocol.messages import Event
from heagg.store.tables import log

_INSERT = log.insert()


def record(
    connection: sa.Connection,
    actor: str,
    action: str,
    subject: str,
    version: int | None = None,
    request: bytes | None = None,
) -> None:
    event = {"actor": actor, "action": action, "subject": subject, "version": version}
    connection.execute(_INSERT, {**event, "time": int(time.time()), "request": request})


def was_applied(connection: sa.Connection, request: bytes) -> bool:
    return connection.scalar(sa.select(log.c.number).where(log.c.request == request)) is not None


def forget_queries(connection: sa.Connection, before: int, limit: int) -> int:
    """Delete up to `limit` queries that are older than a Unix time, and give their number."""
    is_query = log.c.action == sa.literal_column("'query'")  # as the partial index spells it
    old = sa.select(log.c.number).where(is_query, log.c.time < before).limit(limit)
    return connection.execute(log.delete().where(log.c.number.in_(old))).rowcount


def latest(connection: sa.Connection, before: int | None, limit: int) -> list[Event]:
    """Give up to `limit` events below the number `before`, newest first."""
    query = sa.select(log).order_by(log.c.number.desc()).limit(limit)
    rows = connection.execute(query if before is None else query.where(log.c.number < before))
    return msgspec.convert(rows.all(), list[Event], from_attributes=True)
