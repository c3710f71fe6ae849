"""Each query is counted and logged before it is answered."""

import time

from heagg.errors import BudgetError
from heagg.protocol.directory import Token
from heagg.protocol.encoding import digest, pack
from heagg.protocol.messages import Query
from heagg.service.caller import Caller
from heagg.store import Database, events, usage
from heagg.store.usage import DAY, HOUR

_SESSIONS = ""  # they are counted as a group is, under a name that no group can have


class BudgetSpentError(BudgetError):
    seconds_left = 0  # until the budget is renewed


def charge(database: Database, caller: Caller, query: Query) -> None:
    """Count a query against its caller's budgets and log it, or refuse it.

    A refused query counts against none of its groups. A local caller has no budget.
    """
    if caller.token is None:
        return
    now = int(time.time())
    with database.change(durable=False) as connection:
        for group, version in sorted(query.groups.items()):  # one order, so no deadlock
            if not usage.spend(connection, caller.actor, group, now, caller.token):
                connection.rollback()
                break
            events.record(connection, caller.actor, "query", group, version)
        else:
            return
    raise _refusal(database, caller, caller.token, group, now)


def charge_session(database: Database, caller: Caller) -> None:
    """Count a new session, which costs the server as much as twenty queries, or refuse it."""
    if caller.token is None:
        return
    now = int(time.time())
    with database.change(durable=False) as connection:
        if usage.spend(connection, caller.actor, _SESSIONS, now, caller.token):
            return
    raise _refusal(database, caller, caller.token, _SESSIONS, now)


def _refusal(database: Database, caller: Caller, token: Token, group: str, now: int) -> BudgetError:
    with database.connect() as connection:
        spent = usage.spent_on(connection, caller.actor, group, now)
    if token.daily_budget and spent >= token.daily_budget:
        budget, seconds, period, option = token.daily_budget, DAY, "today", "--daily-budget"
    else:
        budget, seconds, period, option = token.budget, HOUR, "this hour", "--budget"
    fingerprint = digest(pack([caller.actor, group, now // seconds, budget]))
    _log_refusal_once(database, caller.actor, group, fingerprint)
    what = f"queries of {group!r}" if group else "sessions"
    error = BudgetSpentError(
        f"{caller.actor} has used its {budget:,} {what} for {period}",
        "for more, use a terminal, whose budget can be raised"
        if caller.is_admin
        else f"if this is normal use, raise it with `heagg terminal change {option}`",
    )
    error.seconds_left = seconds - now % seconds
    return error


def _log_refusal_once(database: Database, actor: str, group: str, fingerprint: bytes) -> None:
    """Log a period's first refusal alone, so that a flood does not hold up changes."""
    with database.connect() as connection:
        if events.was_applied(connection, fingerprint):
            return
    with database.change() as connection:
        if not events.was_applied(connection, fingerprint):
            events.record(connection, actor, "over budget", group, request=fingerprint)
