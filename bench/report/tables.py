"""The report's tables of medians: lists of rows, heading first, or nothing if not measured."""

import importlib.metadata
import math
from collections import defaultdict

from bench.report.results import counted, number

ENDINGS = {"bfv scores": "BFV, scores", "bfv one bit": "BFV, one bit"}
LABELS = ENDINGS | {
    "ckks": "CKKS, scores",
    "stock best": "Stock, best",
    "stock fewest bytes": "Stock, fewest bytes",
    "stock hand-packed": "Stock, hand-packed",
    "numpy": "Plaintext, NumPy",
}


def _table(cases, corner, column, rows):
    """One column for each case. `rows` has a function from a case to each row's cell."""
    body = [[label, *map(cell, cases)] for label, cell in rows.items()]
    return [[corner, *map(column, cases)], *body] if cases else None


def _of(name, figure="total", unit=1):
    return lambda case: number(case.median(name, figure) / unit)


def _count(parameter, noun):
    return lambda case: counted(case.info[parameter], noun)


def _headline(results, corner, figure, unit):
    def row(name):
        def with_ratio(case):
            ratio = case.ratio("stock best", name, figure)
            return f"{_of(name, figure, unit)(case)} (**{number(ratio)}×**)"

        return _of(name, figure, unit) if name.startswith(("stock", "numpy")) else with_ratio

    rows = {label: row(name) for name, label in LABELS.items()}
    return _table(results.cases("headline"), corner, _count("codes", "code"), rows)


def time(results):
    return _headline(results, "Time, ms", "total", 1)


def traffic(results):
    return _headline(results, "Up and down, kB", "bytes", 1000)


def set_up(results):
    def cost(part):
        return lambda case: f"{_of(part)(case)} ms, {_of(part, 'bytes', 1000)(case)} kB"

    def repaid(ending, *parts):
        def queries(case, figure):
            saved = case.median("stock best", figure) - case.median(ending, figure)
            spent = sum(case.median(part, figure) for part in parts)
            return math.ceil(spent / saved) if saved > 0 else math.inf

        return lambda case: f"{max(queries(case, 'total'), queries(case, 'bytes')):,}"

    rows = {
        "Hints": cost("hints"),
        "A session": cost("session"),
        "Queries that repay the hints, with scores": repaid("bfv scores", "hints"),
        "Queries that repay both, with one bit": repaid("bfv one bit", "hints", "session"),
    }
    return _table(results.cases("headline"), "", _count("codes", "code"), rows)


def warm_photo(results):
    for case in results.cases("warm_photo"):

        def added(name, case=case):
            return f"{_of(name)(case)} ({100 * (case.ratio(name, 'plaintext') - 1):+.1f} %)"

        rows = [
            [label, added(name), added(f"{name}, key ahead")] for name, label in ENDINGS.items()
        ]
        plain = ["Plaintext", _of("plaintext")(case), "–"]
        return [["Time, ms", "Key made at the time", "Key made ahead"], plain, *rows]
    return None


def throughput(results):
    def row(name):
        return lambda c: number(1000 / c.median(name))

    def database(case):
        return {"sqlite": "SQLite", "postgresql": "PostgreSQL"}[case.info["database"]]

    rows = {label: row(name) for name, label in ENDINGS.items()}
    return _table(results.cases("throughput"), "Queries a second", database, rows)


def large_group(results):
    rows = {
        "Enrolling everyone, s": _of("enrol", unit=1000),
        "Enrolling one more, s": _of("join", unit=1000),
        "The first query, s": _of("first query", unit=1000),
        **{f"Later queries, {label[5:]}, ms": _of(name) for name, label in ENDINGS.items()},
        "Worker's peak, MB": _of("worker", "peak", 1e6),
        **{
            f"Terminal's peak, {label[5:]}, MB": _of(name, "peak", 1e6)
            for name, label in ENDINGS.items()
        },
        "Enrolment's peak, MB": _of("enrol", "peak", 1e6),
        "Database, MB": _of("worker", "database", 1e6),
    }
    return _table(results.cases("large_group"), "", _count("members", "member"), rows)


def commands(results):
    steps = ("`enroll`, everyone", "`enroll`, one more", "`verify`", "`remove`, one", "`rotate`")
    rows = {step: _of(step, unit=1000) for step in steps}
    return _table(results.cases("commands"), "Time, s", _count("members", "member"), rows)


def sizes(results):
    """Every other command and page, at three sizes."""
    columns, cells = ("small", "usual", "ten times"), defaultdict(dict)
    for case in results.cases("sizes_*"):
        for step, described in case.info["inputs"].items():
            peak = f", {_of(step, 'peak', 1e6)(case)} MB" if "peak" in case.rounds[step] else ""
            cells[step][case.info["size"]] = f"{described}: **{_of(step)(case)} ms**{peak}"
    rows = [[step, *(each.get(size, "–") for size in columns)] for step, each in cells.items()]
    return [["", *map(str.capitalize, columns)], *rows] if rows else None


def machine(results):
    run, host = results.run, results.run["machine_info"]
    tenseal, runtime = map(importlib.metadata.version, ("tenseal", "onnxruntime"))
    rows = [
        ["Measured on", run["datetime"][:10]],
        ["Processor", f"{host['cpu']['brand_raw']}, {host['cpu']['count']} logical CPUs"],
        ["Load average", f"{run['load']:.1f}"],
        ["Software", f"Python {host['python_version']}, TenSEAL {tenseal}, ONNX Runtime {runtime}"],
    ]
    return rows if results.cases("headline") else None
