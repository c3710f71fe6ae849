"""`heagg serve` on loopback, with budgets and the log on. Run it with -s to see the figures."""

import json
import re
import sys
from contextlib import ExitStack, closing
from pathlib import Path
from statistics import median

import numpy as np
import pytest

from bench.harness.groups import people
from bench.harness.load import Load
from bench.harness.processes import HEAGG, run
from bench.harness.rounds import race, record, timed
from bench.stock import Rotating, StockClient, StockServer, best_stock, hand_packed
from heagg import Model
from heagg.he import LARGEST, Shape
from heagg.he.server import Operand, evaluate
from heagg.he.terminal import EncryptedQuery
from heagg.protocol.header import CHECK_ROWS
from tests.service.harness.postgres import Cluster
from tests.service.harness.sites import Site

RANDOM = np.random.default_rng(0)
ENROL = """
import time; from bench.harness.groups import people; from heagg import Admin
everyone, admin = people({0}), Admin.open()
for each in everyone, people(1, seed=1):
    start = time.perf_counter()
    admin.enroll("all", each, descriptors="sface")
    print(time.perf_counter() - start)
"""


@pytest.fixture(autouse=True)
def print_medians(request, benchmark):
    yield
    for name, figures in benchmark.extra_info.get("rounds", {}).items():
        shown = ", ".join(f"{figure} {median(values):,.2f}" for figure, values in figures.items())
        print(f"\n{request.node.name}: {name}: {shown}", end="")


@pytest.fixture
def open_site(tmp_path):
    with ExitStack() as stack:

        def start(name, database="sqlite", workers=1):
            location = tmp_path / name / "heagg.db"
            if database == "postgresql":
                location = stack.enter_context(closing(Cluster())).start().new_database()
            site = Site(tmp_path / name, location, workers=workers)
            return stack.enter_context(closing(site)).open()

        yield start


def loaded(site, members):
    everyone = people(members)
    site.admin.enroll("all", everyone, descriptors="sface")
    return Load(site, "all", next(iter(everyone.values())))


def megabytes(site, kind):
    status = Path(f"/proc/{site.server.workers[0].pid}/status").read_text()
    return int(re.search(rf"{kind}:\s*(\d+)", status)[1]) * 1024 / 1e6


def evaluation_alone(call, *arguments):
    return lambda: {"total": timed(call, *arguments)[1]}


def test_throughput_at_75_codes(benchmark, open_site, quick):
    bits, contenders = Model.default().bits, {}
    query, codes = RANDOM.choice([-1, 1], bits), RANDOM.choice([-1, 1], (75, bits))
    for name, way in {
        "one sum a code": Rotating(bits, 75),
        "best stock": best_stock(bits, 75),
        "hand-packed": hand_packed(bits, 75),
    }.items():
        client = StockClient(way)
        server = StockServer(way, client.keys, codes)
        contenders[name] = evaluation_alone(server.evaluate, client.encrypt(query))
    shape = Shape(bits, (75 + CHECK_ROWS,), modular=True)
    operand = Operand(shape, RANDOM.integers(-LARGEST, LARGEST, (*shape.rows, bits)))
    message = EncryptedQuery(shape, query).message
    contenders["bare"] = evaluation_alone(evaluate, shape, [operand], message)
    for database in ("postgresql", "sqlite"):
        load = loaded(open_site(database, database), 300)
        contenders[database] = lambda load=load: load.run(queries=16, connections=2)
    race(benchmark, contenders, 3 if quick else 15)


@pytest.mark.parametrize("database", ["sqlite", "postgresql"])
def test_latency_at_75_codes(benchmark, open_site, quick, database):
    load, queries = loaded(open_site(database, database), 300), 50 if quick else 500
    runs = benchmark.pedantic(lambda: {f"{n} at once": [load.run(queries, n)] for n in (1, 8)})
    record(benchmark, runs)


def test_memory_over_100_000_queries(benchmark, open_site, quick):
    site = open_site("soak")
    load, resident = loaded(site, 4), {}

    def soak():
        for tenth in range(1, 11):
            load.run(100 if quick else 10_000, connections=2)
            resident[f"after {tenth}0%"] = megabytes(site, "VmRSS")

    benchmark.pedantic(soak)
    record(benchmark, {"resident MB": [resident]})


@pytest.mark.parametrize("members", [10_000, 100_000])
def test_large_group(benchmark, open_site, quick, tmp_path, monkeypatch, members):
    members //= 10 if quick else 1
    site = open_site("large")
    for name, value in {"HOME": site.home, "SERVER": site.url, "TOKEN": site.token}.items():
        monkeypatch.setenv(f"HEAGG_{name}", str(value))
    enrolment, output = benchmark.pedantic(run, (sys.executable, "-c", ENROL.format(members)))
    enrol, join = map(float, output.split())
    np.save(member := tmp_path / "member.npy", people(members).popitem()[1])
    verification, output = run(HEAGG, "verify", "--json", "all", *[member] * 6)
    cold, *warm = map(json.loads, output.splitlines())
    figures = {
        "enrolment": [{"s": enrol, "one more, s": join, "peak MB": enrolment["peak"] / 1e6}],
        "first query": [cold["timings_ms"]],
        "later queries": [each["timings_ms"] | each["bytes"] for each in warm],
        "terminal": [{"peak MB": verification["peak"] / 1e6}],
        "server": [
            {"peak MB": megabytes(site, "VmHWM"), "database MB": site.database.stat().st_size / 1e6}
        ],
    }
    record(benchmark, figures)


@pytest.mark.parametrize("count", [4096, 6144], ids=["PNNS", "Blind-Match"])
def test_published_shape(benchmark, quick, count):
    """Unit vectors of 128 values, scaled by 180 so that no inner product passes t/2."""
    vectors = RANDOM.standard_normal((count + 1, 128))
    vectors = np.rint(180 * vectors / np.linalg.norm(vectors, axis=1, keepdims=True)).astype(int)
    query, rows = vectors[0], vectors[1:]
    shape = Shape(128, (count,), modular=True)
    operand = Operand(shape, rows)

    def ask():
        encrypted, encrypt = timed(EncryptedQuery, shape, query)
        reply, server = timed(evaluate, shape, [operand], encrypted.message)
        scores, decrypt = timed(encrypted.decrypt, reply)
        assert (scores == rows @ query).all()
        times = {"encrypt": encrypt, "server": server, "decrypt": decrypt}
        sizes = {"up": len(encrypted.message), "down": len(reply)}
        return times | {"total": sum(times.values())} | sizes

    race(benchmark, {"heagg": ask}, 3 if quick else 15)
