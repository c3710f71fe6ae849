"""Kills and full disks lose no acknowledged change, and never show half of one."""

import os
import random
import sqlite3
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager

import pytest
import sqlalchemy as sa
import urllib3

from heagg.client import transport
from heagg.errors import UnavailableError
from heagg.store import Database
from tests.service.harness.disk import SmallDisk
from tests.service.harness.postgres import Cluster
from tests.service.harness.processes import PATIENCE, wait_until
from tests.service.harness.sites import face, name, people

ENDLESS = "WITH RECURSIVE n(i) AS (VALUES (1) UNION ALL SELECT i FROM n) SELECT count(*) FROM n"


@pytest.fixture(autouse=True)
def no_repeats(monkeypatch):
    monkeypatch.setattr(transport, "_RETRIES", False)


@pytest.fixture(params=["server on sqlite", "server on postgresql", "postgresql"])
def site_and_victim(request, open_site, closed_after):
    if request.param == "postgresql":
        own = closed_after(Cluster()).start()
        return open_site(own.new_database()), own
    if request.param == "server on sqlite":
        site = open_site()
    else:
        site = open_site(request.getfixturevalue("cluster").new_database())
    return site, site.server


@contextmanager
def commits_stuck_at_their_last_step(site):
    """Gives a test of whether one is stuck. The last step of a change is its line in the log."""
    with site.sql() as sql:
        if not site.is_sqlite:
            with sql.transaction():
                sql.execute("LOCK TABLE log IN EXCLUSIVE MODE")
                waiting = "SELECT 1 FROM pg_locks WHERE NOT granted AND relation = 'log'::regclass"
                yield lambda: sql.execute(waiting).fetchone()
                sql.close()
            return
        sql.execute(f"CREATE TRIGGER stall BEFORE INSERT ON log BEGIN {ENDLESS}; END")
        sql.execute("PRAGMA busy_timeout=0")
        yield lambda: is_locked(sql) and not time.sleep(0.3) and is_locked(sql)
    with site.sql() as sql:
        sql.execute("DROP TRIGGER stall")


def is_locked(sql):
    try:
        sql.executescript("BEGIN IMMEDIATE; ROLLBACK")
    except sqlite3.OperationalError:
        return True
    return False


def assert_holds(site, door, numbers, and_not):
    assert list(site.admin.members("lab")) == sorted(map(name, numbers))
    assert door.verify("lab", face(max(numbers)))
    assert not door.verify("lab", face(and_not))


def test_a_kill_inside_a_change_undoes_it_and_keeps_the_one_before(site_and_victim):
    site, victim = site_and_victim
    site.enroll("lab", [1, 2])
    door = site.door("door", "lab")
    site.enroll("lab", [3])
    with ThreadPoolExecutor(1) as pool, commits_stuck_at_their_last_step(site) as is_stuck:
        swap = pool.submit(site.admin.enroll, "lab", people([1, 4]), sync=True)
        try:
            wait_until(is_stuck, "the commit is stuck")
            assert list(site.admin.members("lab")) == [name(1), name(2), name(3)]
        finally:
            victim.kill()
        assert isinstance(swap.exception(), UnavailableError)
    with pytest.raises(UnavailableError):
        door.verify("lab", face(1))
    if victim is not site.server:
        assert urllib3.request("GET", f"{site.url}/health").status == 503
    victim.start()
    assert_holds(site, door, [1, 2, 3], and_not=4)
    site.admin.enroll("lab", people([1, 4]), descriptors="sface", sync=True)
    assert_holds(site, door, [1, 4], and_not=3)


def test_kills_at_random_moments_lose_no_acknowledged_change(site_and_victim):
    site, victim = site_and_victim
    site.enroll("lab", [0, 1])
    door, chance, first = site.door("door", "lab"), random.Random(0), 0
    acknowledged = threading.Event()

    def swap_until_it_fails():
        """Each change replaces both members, so half of one would show."""
        for next_first in range(first + 2, first + 100, 2):
            try:
                pair = people([next_first, next_first + 1])
                site.admin.enroll("lab", pair, descriptors="sface", sync=True, max_removals=2)
            except UnavailableError:
                return next_first - 2
            acknowledged.set()
        return next_first

    for _ in range(int(os.environ.get("HEAGG_TEST_KILLS", 2))):
        with ThreadPoolExecutor(1) as pool:
            swapping = pool.submit(swap_until_it_fails)
            assert acknowledged.wait(PATIENCE)
            time.sleep(chance.uniform(0, 0.2))
            victim.kill()
        acknowledged.clear()
        victim.start()
        first = int(min(site.admin.members("lab"))[-3:])
        assert first in (swapping.result(), swapping.result() + 2)
        assert_holds(site, door, [first, first + 1], and_not=first - 1)


@pytest.mark.parametrize("database", ["sqlite", "postgresql"])
def test_a_full_disk_refuses_changes_and_loses_nothing(database, closed_after, open_site, tmp_path):
    disk, cluster = closed_after(SmallDisk(megabytes=160)), None
    if database == "sqlite":
        site = open_site(disk.path / "heagg.db", prefix=disk.prefix)
    else:
        cluster = closed_after(Cluster(disk)).start()
        site = open_site(cluster.new_database())
    site.enroll("lab", [1, 2])
    door = site.door("door", "lab")

    for room in (0, 100_000):
        disk.fill(leaving=room)
        with pytest.raises(UnavailableError, match="database failed"):
            site.enroll("lab", range(100, 400))
        disk.free()
        if cluster:  # it stops by itself if its write-ahead log cannot grow
            cluster.kill()
            cluster.start()
        assert_holds(site, door, [1, 2], and_not=100)
    assert "disk is full" in site.server.log or "No space left" in cluster.log
    site.enroll("lab", [3])
    assert_holds(site, door, [1, 2, 3], and_not=100)


def test_a_connection_lost_during_a_read_is_one_error_and_no_traceback(
    cluster, closed_after, caplog
):
    database = closed_after(Database(cluster.new_database()))
    with pytest.raises(UnavailableError):
        database.first(sa.text("SELECT pg_terminate_backend(pg_backend_pid())"))
    assert not [record for record in caplog.records if record.levelname == "ERROR"]
    assert database.first(sa.text("SELECT 1")) == (1,)
