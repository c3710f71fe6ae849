"""Budgets and the log."""

import sqlite3
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from functools import partial

import psycopg
import pytest
from msgspec.structs import replace

from heagg import Terminal
from heagg.errors import BudgetError
from heagg.protocol.directory import Token
from heagg.store import Database, usage
from tests.service.harness.processes import running_first
from tests.service.harness.sites import face


@pytest.fixture
def steady_site(new_database, open_site, tmp_path):
    """Its clock stands still, so that no budget is renewed during a test."""
    frozen = running_first(tmp_path, "import time; time.time = lambda: 1.8e9")
    return open_site(new_database(), workers=2, environment=frozen)


def is_answered(terminal, group):
    try:
        return terminal.verify(group, face(1)).accepted
    except BudgetError:
        return False


def test_a_budget_is_exact_over_workers_restarts_and_changes(steady_site):
    site = steady_site
    for group in ("annex", "lab"):
        site.enroll(group, [1])
    door, neighbour = (
        site.door("door", "annex", "lab", budget=9),
        site.door("next", "lab", budget=1),
    )
    with ThreadPoolExecutor(4) as pool:
        terminals = site.on_each_worker("door", "lab") * 12
        assert sum(pool.map(is_answered, terminals, ["lab"] * 24)) == 9
    assert is_answered(neighbour, "lab")

    site.server.kill()
    site.server.start()
    with pytest.raises(BudgetError, match="terminal door has used its 9 queries of 'lab'"):
        door.search(face(1))
    assert [event.subject for event in site.events("query")] == ["lab"] * 10
    assert len(site.events("over budget")) == 1
    assert sum(is_answered(door, "annex") for _ in range(10)) == 9

    site.admin.terminals.change("door", budget=11)
    assert [is_answered(door, "lab") for _ in range(3)] == [True, True, False]


@pytest.mark.parametrize(
    ("hours", "allowed"),
    [
        pytest.param([5, 5, 6, 6], [True, False, True, False], id="the next hour"),
        pytest.param([6, 5, 6], [True, False, False], id="a replica whose clock lags"),
        pytest.param([9000, 5, 5], [True, True, False], id="a clock that is put right"),
    ],
)
def test_when_a_budget_is_renewed(site, request, hours, allowed):
    with closing(Database(site.database)) as database, database.change() as connection:
        for seconds, limits in ((usage.HOUR, (1, None)), (usage.DAY, (99, 1))):
            token, group = Token("door", "terminal", None, *limits), str(seconds)
            spend = partial(usage.spend, connection, request.node.name, group, token=token)
            assert [spend(each * seconds) for each in hours] == allowed


def test_a_day_s_budget_holds_when_the_hour_s_is_larger(open_site, tmp_path):
    frozen = running_first(tmp_path, "import time; time.time = lambda: 1.8e9")
    site = open_site(environment=frozen)
    site.enroll("lab", [1])
    door = site.door("door", "lab", daily_budget=2)
    assert [is_answered(door, "lab") for _ in range(2)] == [True, True]
    with pytest.raises(BudgetError, match="its 2 queries of 'lab' for today") as refusal:
        door.verify("lab", face(1))
    assert "--daily-budget" in refusal.value.hint
    Terminal.open(site.folder / "door").prepare("lab")
    with pytest.raises(BudgetError, match="its 2 sessions for today"):
        Terminal.open(site.folder / "door").prepare("lab")


def test_the_log_tells_who_did_what_and_is_read_in_pages(site):
    site.enroll("hall", [1])
    door = site.door("hall-door", "hall")
    assert door.verify("hall", face(1))
    assert not door.verify("hall", face(2))
    rejected, accepted, granted = site.admin.log(3)
    assert (granted.actor, granted.action, granted.subject) == ("admin first", "change", "hall")
    assert (accepted.actor, accepted.action) == ("terminal hall-door", "query")
    assert replace(rejected, number=accepted.number, time=accepted.time) == accepted
    assert site.admin.log(2, before=rejected.number) == [accepted, granted]


def test_the_database_refuses_to_rewrite_the_log(site):
    before, statements = site.admin.log(), ["DELETE FROM log", "UPDATE log SET actor = ''"]
    for statement in statements if site.is_sqlite else [*statements, "TRUNCATE log"]:
        with site.sql() as sql, pytest.raises((sqlite3.Error, psycopg.Error), match="append-only"):
            sql.execute(statement)
    assert site.admin.log() == before != []
