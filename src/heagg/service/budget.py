"""Each query is counted and logged before it is answered."""

import time

from heagg.errors import BudgetError
from heagg.protocol.encoding import digest, pack
from heagg.protocol.messages import Query
from heagg.service.caller import Caller
from heagg.store import Database, events, usage

HOUR = 3600


def charge(database: Database, caller: Caller, query: Query) -> None:
    """Count a query against its caller's budget and log it, or refuse it.

    A refused query counts against none of its groups. A local caller has no budget.
    """
    if caller.token is None:
        return
    actor, budget, hour = caller.actor, caller.token.budget, int(time.time()) // HOUR
    with database.change(durable=False) as connection:
        for group, version in sorted(query.groups.items()):  # one order, so no deadlock
            if not usage.spend(connection, actor, group, hour, budget):
                connection.rollback()
                break
            events.record(connection, actor, "query", group, version)
        else:
            return
    _log_refusal_once(database, actor, group, digest(pack([actor, group, hour, budget])))
    raise BudgetError(
        f"{actor} has used its {budget:,} queries of {group!r} for this hour",
        "for more, use a terminal, whose budget can be raised"
        if caller.is_admin
        else "if this is normal use, raise it with `heagg terminal change --budget`",
    )


def _log_refusal_once(database: Database, actor: str, group: str, fingerprint: bytes) -> None:
    """Log the hour's first refusal alone, so that a flood does not hold up changes."""
    with database.connect() as connection:
        if events.was_applied(connection, fingerprint):
            return
    with database.change() as connection:
        if not events.was_applied(connection, fingerprint):
            events.record(connection, actor, "over budget", group, request=fingerprint)
