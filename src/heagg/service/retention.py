"""Deleting old queries from the log, which would otherwise grow for ever."""

import logging
import time

from heagg.errors import UnavailableError
from heagg.store import Database, events

_BATCH = 2_000  # queries wait while one is deleted


def keep_log_short(database: Database, days: int) -> None:
    """Delete the queries that are older than `days`, now and then once an hour."""
    while True:
        try:
            with database.change(durable=False) as connection:
                deleted = events.forget_queries(
                    connection, int(time.time()) - days * 86_400, _BATCH
                )
        except UnavailableError as error:
            logging.getLogger("uvicorn.error").error("old queries stay in the log: %s", error)
            deleted = 0
        time.sleep(0.1 if deleted == _BATCH else 3600)
