"""`heagg serve` on loopback, with one worker, budgets and the log, and installed terminals."""

import json
import re
import sys
import time
from contextlib import ExitStack, closing
from pathlib import Path

import numpy as np
import pytest

from bench.harness.groups import people
from bench.harness.processes import run
from bench.harness.rounds import race, record
from tests.service.harness.postgres import Cluster
from tests.service.harness.sites import Site

ENDINGS = {"bfv scores": True, "bfv one bit": False}
ENROL = """
import time; from bench.harness.groups import people; from heagg import Admin
everyone, admin = people({0}), Admin.open()
for each in everyone, people(1, seed=1):
    start = time.process_time()
    admin.enroll("all", each, descriptors="sface", vouch=list(each))
    print(1000 * (time.process_time() - start))
"""
VERIFY = """
import json, sys, time, numpy, psutil; from heagg import Terminal
terminal, worker = Terminal.open(sys.argv[1]), psutil.Process(int(sys.argv[3]))
for _ in range(16):
    own, server = time.process_time(), sum(worker.cpu_times()[:2])
    decision = terminal.verify("all", numpy.load(sys.argv[2]))
    assert decision.accepted
    own, server = time.process_time() - own, sum(worker.cpu_times()[:2]) - server
    print(json.dumps([1000 * own, 1000 * server]))
"""


@pytest.fixture
def open_site(tmp_path):
    with ExitStack() as stack:

        def start(database="sqlite"):
            location = tmp_path / database / "heagg.db"
            if database == "postgresql":
                location = stack.enter_context(closing(Cluster())).start().new_database()
            return stack.enter_context(closing(Site(tmp_path / database, location))).open()

        yield start


def door(site, ending):
    return site.door(ending, "all", scores=ENDINGS[ending], budget=10**9, daily_budget=10**9)


def megabytes(site, kind):
    status = Path(f"/proc/{site.server.workers[0].pid}/status").read_text()
    return int(re.search(rf"{kind}:\s*(\d+)", status)[1]) * 1024 / 1e6


def load(site, ending, face, queries):
    """`total` is the worker's processor time for a query, and `wait` the terminal's median wait."""
    terminal, (worker,) = door(site, ending), site.server.workers

    def ask():
        before, waits = sum(worker.cpu_times()[:2]), []
        for _ in range(queries):
            start = time.perf_counter()
            assert terminal.verify("all", face)
            waits.append(1000 * (time.perf_counter() - start))
        used = sum(worker.cpu_times()[:2]) - before
        return {"total": 1000 * used / queries, "wait": np.median(waits)}

    ask()
    return ask


@pytest.mark.parametrize("database", ["sqlite", "postgresql"])
def test_throughput(benchmark, open_site, quick, database):
    site, everyone = open_site(database), people(300)
    site.admin.enroll("all", everyone, descriptors="sface")
    face = everyone.popitem()[1]
    race(benchmark, {each: load(site, each, face, 100) for each in ENDINGS}, 1 if quick else 5)


@pytest.mark.parametrize("ending", ENDINGS)
def test_memory_stays_level(benchmark, open_site, quick, ending):
    site, everyone, resident = open_site(), people(4), []
    site.admin.enroll("all", everyone, descriptors="sface")
    ask = load(site, ending, everyone.popitem()[1], 50 if quick else 1000)
    benchmark.pedantic(lambda: (ask(), resident.append(megabytes(site, "VmRSS"))), rounds=10)
    record(benchmark, {"worker": [{"MB": each} for each in resident]})
    assert resident[-1] < 1.02 * resident[1]


@pytest.mark.parametrize("members", [10_000, 100_000])
def test_large_group(benchmark, open_site, quick, tmp_path, monkeypatch, members):
    if quick:
        pytest.skip("not in a quick run")
    site = open_site()
    with monkeypatch.context() as patch:
        for name, value in {"HOME": site.home, "SERVER": site.url, "TOKEN": site.token}.items():
            patch.setenv(f"HEAGG_{name}", str(value))
        enrolment, output = benchmark.pedantic(run, (sys.executable, "-c", ENROL.format(members)))
    enrol, join = map(float, output.split())
    figures = {"enrol": [enrolment | {"total": enrol}], "join": [{"total": join}]}
    np.save(member := tmp_path / "member.npy", people(members).popitem()[1])
    for ending in ENDINGS:
        door(site, ending)
        worker = str(site.server.workers[0].pid)
        terminal, output = run(sys.executable, "-c", VERIFY, site.folder / ending, member, worker)
        times = list(map(json.loads, output.splitlines()))
        figures.setdefault("first query", [{"total": sum(times[0])}])
        figures[ending] = [
            {"total": own + server, "server": server, "peak": terminal["peak"]}
            for own, server in times[-5:]
        ]
    sizes = {"peak": 1e6 * megabytes(site, "VmHWM"), "database": site.database.stat().st_size}
    record(benchmark, figures | {"worker": [sizes]})
