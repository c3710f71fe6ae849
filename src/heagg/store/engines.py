"""From a path or a URL to an engine. Transactions are begun by hand, so a read is one statement."""

import os
import sqlite3
import ssl
import weakref
from pathlib import Path
from typing import Any

import sqlalchemy as sa
from sqlalchemy.exc import SQLAlchemyError

from heagg.errors import InputError
from heagg.protocol.http import is_loopback

WAIT_SECONDS = 30

# libpq's own defaults wait for hours on a host that has gone. The URL may override these.
_POSTGRESQL_DEFAULTS = {
    "connect_timeout": "5",
    "tcp_user_timeout": "10000",
    "keepalives_idle": "5",
    "keepalives_interval": "1",
}

_OWN_AUTHORITY = os.path.expanduser("~/.postgresql/root.crt")  # noqa: PTH111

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
    engine = sa.create_engine(
        url,
        connect_args={"timeout": WAIT_SECONDS},
        hide_parameters=True,
        isolation_level="AUTOCOMMIT",
        max_overflow=-1,
        paramstyle="named",
    )

    @sa.event.listens_for(engine, "connect")
    def configure(connection: sqlite3.Connection, _: object) -> None:
        connection.execute("PRAGMA secure_delete=ON")
        # Cached pages would hide a removal in a file that was copied over this one.
        connection.execute("PRAGMA cache_size=0")

    return engine


def time_limits(local: bool) -> str:
    """Give the statement that sets each of PostgreSQL's time limits, unless it has one already.

    PgBouncer refuses them as start-up options, and may give each transaction another session.
    """
    limits = {"statement_timeout": WAIT_SECONDS, "idle_in_transaction_session_timeout": 60}
    return "; ".join(
        f"SELECT set_config('{name}', '{seconds}s', {local}) WHERE current_setting('{name}') = '0'"
        for name, seconds in limits.items()
    )


def _postgresql(url: sa.URL) -> sa.Engine:
    engine = sa.create_engine(
        url.set(
            query={**_POSTGRESQL_DEFAULTS, **url.query, **_tls(url), "client_encoding": "utf8"}
        ),
        connect_args={"prepare_threshold": None},  # a pooler's next session would not know them
        hide_parameters=True,
        isolation_level="AUTOCOMMIT",
        max_overflow=5,
        pool_pre_ping=True,
        pool_timeout=WAIT_SECONDS,
    )

    @sa.event.listens_for(engine, "connect")
    def limit_reads(connection: Any, _: object) -> None:
        connection.execute(time_limits(local=False))

    return engine


def _tls(url: sa.URL) -> dict[str, str]:
    """Give the settings that verify a database on another machine. libpq's own never do."""
    given = url.get_dialect()().create_connect_args(url)[1]

    def setting(name: str) -> str:
        return str(given.get(name) or os.environ.get(f"PG{name.upper()}", ""))

    hosts = [each for name in ("host", "hostaddr") for each in setting(name).split(",") if each]
    is_local = all(host.startswith(("/", "@")) or is_loopback(host) for host in hosts)
    if is_local and not setting("service"):
        return {}
    if (mode := setting("sslmode") or "verify-full") not in ("verify-full", "verify-ca"):
        raise InputError(
            f"a database on another machine needs verified TLS, and sslmode={mode} is not that",
            "leave sslmode out, and name a private authority's certificate with sslrootcert",
        )
    if setting("sslrootcert") or mode == "verify-ca" or os.path.exists(_OWN_AUTHORITY):  # noqa: PTH110
        return {"sslmode": mode}
    # The OpenSSL inside psycopg's wheel does not know where this system keeps its authorities.
    return {"sslmode": mode, "sslrootcert": ssl.get_default_verify_paths().cafile or "system"}


def _close_idle_connections() -> None:
    """Close pooled connections, which must not be carried across a fork."""
    for engine in list(_engines):
        engine.dispose()


if hasattr(os, "register_at_fork"):
    os.register_at_fork(before=_close_idle_connections)
