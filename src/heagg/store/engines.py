"""From a path or a URL to an engine. Transactions are begun by hand, so a read is one statement."""

import os
import sqlite3
import weakref
from pathlib import Path

import sqlalchemy as sa
from sqlalchemy.exc import SQLAlchemyError

from heagg.errors import InputError

WAIT_SECONDS = 30

# libpq's own defaults wait for hours on a host that has gone. The URL may override these.
_POSTGRESQL_DEFAULTS = {
    "connect_timeout": "5",
    "tcp_user_timeout": "10000",
    "keepalives_idle": "5",
    "keepalives_interval": "1",
}

_engines: weakref.WeakSet[sa.Engine] = weakref.WeakSet()


def open_engine(location: Path | str) -> sa.Engine:
    url = _url(location)
    engine = _sqlite(url) if url.get_backend_name() == "sqlite" else _postgresql(url)
    _engines.add(engine)
    return engine


def _url(location: Path | str) -> sa.URL:
    if isinstance(location, Path) or "://" not in location:
        return sa.URL.create("sqlite", database=str(location))
    try:
        url = sa.make_url(location)
    except SQLAlchemyError, ValueError:
        raise InputError("the database URL cannot be parsed") from None
    if url.get_backend_name() in ("postgres", "postgresql"):
        return url.set(drivername="postgresql+psycopg")
    if url.get_backend_name() != "sqlite" or url.database in (None, "", ":memory:") or url.query:
        raise InputError("the database must be a SQLite file or a postgresql:// URL")
    return url.set(drivername="sqlite")


def _sqlite(url: sa.URL) -> sa.Engine:
    path = Path(str(url.database))
    path.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
    if not path.exists():  # opening and closing a file that SQLite has open drops its locks
        path.touch(mode=0o600)
    engine = sa.create_engine(
        url,
        connect_args={"timeout": WAIT_SECONDS},
        hide_parameters=True,
        isolation_level="AUTOCOMMIT",
        max_overflow=-1,
        paramstyle="named",
    )

    @sa.event.listens_for(engine, "connect")
    def zero_deleted_rows(connection: sqlite3.Connection, _: object) -> None:
        connection.execute("PRAGMA secure_delete=ON")

    return engine


def _postgresql(url: sa.URL) -> sa.Engine:
    limits = f"-c statement_timeout={WAIT_SECONDS}s -c idle_in_transaction_session_timeout=60s"
    settings = {
        **_POSTGRESQL_DEFAULTS,
        **url.query,
        "client_encoding": "utf8",
        "options": f"{limits} {url.query.get('options', '')}",
    }
    return sa.create_engine(
        url.set(query=settings),
        hide_parameters=True,
        isolation_level="AUTOCOMMIT",
        max_overflow=5,
        pool_pre_ping=True,
        pool_timeout=WAIT_SECONDS,
    )


def _close_idle_connections() -> None:
    """Close pooled connections, which must not be carried across a fork."""
    for engine in list(_engines):
        engine.dispose()


if hasattr(os, "register_at_fork"):
    os.register_at_fork(before=_close_idle_connections)
