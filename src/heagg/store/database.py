"""Transactions and migrations, on SQLite and on PostgreSQL."""

import logging
import sqlite3
import threading
import time
import weakref
from collections.abc import Iterator, Sequence
from contextlib import AbstractContextManager, closing, contextmanager, nullcontext
from pathlib import Path
from typing import Any

import sqlalchemy as sa
from sqlalchemy.exc import SQLAlchemyError

from heagg.errors import UnavailableError
from heagg.store.engines import WAIT_SECONDS, open_engine, time_limits
from heagg.store.sqlite_file import SqliteFile
from heagg.store.tables import REVISION

_CHANGE_LOCK = 0x6865616767  # "heagg", as PostgreSQL's advisory lock
_ERASE_SECONDS = 10
# These releases can lose commits if one connection checkpoints the log while another writes.
_HAS_CHECKPOINT_RACE = sqlite3.sqlite_version_info < (3, 51, 3)


class Database:
    """Opens a SQLite file or a database URL, and brings its schema up to date."""

    def __init__(self, location: Path | str) -> None:
        self._engine = open_engine(location)
        # Closing folds SQLite's log into its file, and must not wait for the garbage collector.
        weakref.finalize(self, self._engine.dispose)
        url = self._engine.url
        self.is_sqlite = url.get_backend_name() == "sqlite"
        # Errors show this name, and a password may be among a URL's parameters.
        shown = url.set(drivername="postgresql", query={})
        self.name = str(url.database) if self.is_sqlite else shown.render_as_string()
        self._compiled: dict[sa.ClauseElement, str] = {}
        self._file = SqliteFile(Path(self.name)) if self.is_sqlite else None
        self._opening = threading.RLock()
        self._open(create=True)

    def close(self) -> None:
        self._engine.dispose()

    def ping(self) -> None:
        with self.connect() as connection:
            connection.exec_driver_sql("SELECT 1 FROM alembic_version")

    @contextmanager
    def connect(self) -> Iterator[sa.Connection]:
        self._follow_file()
        try:
            with self._engine.connect() as connection:
                yield connection
        except (SQLAlchemyError, TimeoutError) as error:
            raise self._failure(error) from None

    def first(self, statement: sa.ClauseElement, **values: object) -> Sequence[Any] | None:
        """Fetch one row straight from the driver, since SQLAlchemy would take most of the time."""
        if (text := self._compiled.get(statement)) is None:
            text = self._compiled[statement] = str(statement.compile(self._engine))
        self._follow_file()
        try:
            with closing(self._engine.raw_connection()) as connection:
                try:
                    cursor = connection.cursor()
                    cursor.execute(text, values)
                    return next(iter(cursor.fetchall()), None)
                except self._engine.dialect.loaded_dbapi.Error:
                    connection.invalidate()  # it may be lost, and the pool would roll it back
                    raise
        except (SQLAlchemyError, self._engine.dialect.loaded_dbapi.Error) as error:
            raise self._failure(error) from None

    @contextmanager
    def change(self, durable: bool = True) -> Iterator[sa.Connection]:
        """One transaction. Durable ones run one at a time, and reach the disk before returning."""
        with self.connect() as connection, self._writing():
            if self.is_sqlite:
                connection.exec_driver_sql(f"PRAGMA synchronous={'FULL' if durable else 'NORMAL'}")
                connection.exec_driver_sql("BEGIN IMMEDIATE")
            else:  # at a stricter level, reads would date from before the wait for the lock
                connection.exec_driver_sql(
                    f"BEGIN ISOLATION LEVEL READ COMMITTED; {time_limits(local=True)}; "
                    + (
                        f"SELECT pg_advisory_xact_lock({_CHANGE_LOCK})"
                        if durable
                        else "SET LOCAL synchronous_commit = off"
                    )
                )
            yield connection
            connection.commit()

    def erase_deleted(self) -> None:
        """Erase deleted data from the database's files.

        SQLite zeroes deleted rows, but its write-ahead log holds them until it is emptied. The
        change has been made by now, so a failure here must not report that it was not.
        """
        try:
            if not self.is_sqlite or self._empty_write_ahead_log():
                return
            cause = f"another program is reading {self.name}"
        except UnavailableError as error:
            cause = str(error)
        logging.getLogger("heagg").warning(
            "deleted data stays in the database's files until the next change: %s", cause
        )

    def _empty_write_ahead_log(self) -> bool:
        deadline = time.monotonic() + _ERASE_SECONDS
        with self.connect() as connection:
            # Every query waits while this waits for a reader, so it tries often and briefly.
            connection.exec_driver_sql("PRAGMA busy_timeout=100")
            try:
                while time.monotonic() < deadline:
                    with self._writing():
                        if not connection.scalar(sa.text("PRAGMA wal_checkpoint(TRUNCATE)")):
                            return True
                    time.sleep(0.1)
            finally:
                connection.exec_driver_sql(f"PRAGMA busy_timeout={WAIT_SECONDS * 1000}")
        return False

    def _writing(self) -> AbstractContextManager[object]:
        return self._file.locked() if self._file and _HAS_CHECKPOINT_RACE else nullcontext()

    def _follow_file(self) -> None:
        """Leave a SQLite file that has been replaced, since no removal will reach it again."""
        if self._file and self._file.is_replaced():
            with self._opening:
                if self._file.is_replaced():
                    self._open(create=False)

    def _open(self, create: bool) -> None:
        if self._file:
            try:
                with self._file.locked(), self._file.opening(create):
                    self._engine.dispose()
                    with self._engine.connect() as connection:
                        connection.exec_driver_sql("PRAGMA journal_mode=WAL")
                        connection.exec_driver_sql("PRAGMA schema_version")  # makes the log
            except (SQLAlchemyError, OSError) as error:
                raise self._failure(error) from None
        if self._revision() != REVISION:
            self._migrate()

    def _failure(self, error: Exception) -> UnavailableError:
        cause = str(getattr(error, "orig", None) or error).partition("\n")[0]
        return UnavailableError(f"the database {self.name} failed: {cause}")

    def _revision(self) -> str | None:
        with self.connect() as connection:
            if not sa.inspect(connection).has_table("alembic_version"):
                return None
            return connection.exec_driver_sql("SELECT version_num FROM alembic_version").scalar()

    def _migrate(self) -> None:
        from alembic import command, config, util

        settings = config.Config()
        settings.set_main_option("script_location", "heagg.store:migrations")
        with self.change() as settings.attributes["connection"]:
            try:
                command.upgrade(settings, REVISION)
            except util.CommandError:
                raise UnavailableError(
                    f"the database {self.name} is damaged, or comes from a newer heagg",
                    "upgrade heagg",
                ) from None
