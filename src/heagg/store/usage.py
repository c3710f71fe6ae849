"""How many queries each token has made of each group, in this hour and this day of the clock."""

from functools import cache

import sqlalchemy as sa

from heagg.protocol.directory import Token
from heagg.store.statements import insert_for
from heagg.store.tables import usage

HOUR, DAY = 3600, 24 * 3600
_UNLIMITED = 2**62


def spend(connection: sa.Connection, actor: str, group: str, now: int, token: Token) -> bool:
    """Count one query, unless that would pass one of the token's budgets."""
    row = {"actor": actor, "group_name": group, "hour": now // HOUR, "day": now // DAY}
    limits = {"hour_limit": token.budget, "day_limit": token.daily_budget or _UNLIMITED}
    values = {**row, "queries": 1, "daily_queries": 1, **limits}
    return connection.execute(_count_query(connection.dialect.name), values).rowcount > 0


def spent_on(connection: sa.Connection, actor: str, group: str, now: int) -> int:
    """Count the queries of the day that `now` is in."""
    row = (usage.c.actor == actor) & (usage.c.group_name == group) & (usage.c.day >= now // DAY)
    return connection.scalar(sa.select(usage.c.daily_queries).where(row)) or 0


@cache
def _count_query(dialect: str) -> sa.Insert:
    insert, changes, allowed = insert_for(dialect, usage), {}, []
    for period, count in ((usage.c.hour, usage.c.queries), (usage.c.day, usage.c.daily_queries)):
        # A replica whose clock lags must not turn the period back, but a clock that was far ahead
        # and is put right must not leave a door with no budget until then.
        current = insert.excluded[period.name]
        is_new = ~(period - current).between(0, 1)
        changes[period.name] = sa.case((is_new, current), else_=period)
        changes[count.name] = sa.case((is_new, 1), else_=count + 1)
        allowed.append(is_new | (count < sa.bindparam(f"{period.name}_limit")))
    statement: sa.Insert = insert.on_conflict_do_update(
        index_elements=usage.primary_key, set_=changes, where=sa.and_(*allowed)
    )
    return statement.execution_options(preserve_rowcount=True)
