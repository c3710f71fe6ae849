import json
import re
import subprocess
import sys
from pathlib import Path
from types import SimpleNamespace

import numpy as np
import pytest

from bench.harness.contenders import CONTENDERS, Answer, Task
from bench.harness.rounds import race
from bench.report import PAGE, filled, tables
from bench.report.results import Results


@pytest.fixture
def results(tmp_path):
    """One made-up case. Every rival takes 30 ms and 3 kB, and heagg a third of that."""
    rivals = {"total": [30, 30], "bytes": [3000, 3000]}
    rounds = dict.fromkeys(tables.LABELS, rivals)
    rounds |= {name: {"total": [10] * 3, "bytes": [1000] * 3} for name in tables.ENDINGS}
    rounds |= {"hints": {"total": [1], "bytes": [4001]}, "session": {"total": [99], "bytes": [1]}}
    case = {"name": "test_headline[1]", "params": {"codes": 1}, "extra_info": {"rounds": rounds}}
    host = {"python_version": "?", "cpu": {"brand_raw": "An abacus", "count": 1}}
    run = {"benchmarks": [case], "datetime": "", "machine_info": host, "load": 1}
    (tmp_path / "results.json").write_text(json.dumps(run))
    return Results(tmp_path / "results.json")


def test_a_run_rewrites_its_own_tables_and_leaves_the_others(results):
    before = PAGE.read_text("utf-8")
    after = filled(before, results)
    assert "| BFV, scores | 10 (**3×**) |" in after
    assert "An abacus" in after
    worker = re.compile(r"<!-- table: throughput -->.*?<!-- end -->", re.DOTALL)
    assert worker.search(after)[0] == worker.search(before)[0]


def test_a_set_up_is_repaid_only_once_both_its_time_and_its_bytes_are(results):
    assert [row[1] for row in tables.set_up(results)[3:]] == ["3", "5"]


def test_a_race_checks_each_contender_and_records_it_until_its_budget_is_used(tmp_path):
    def pedantic(target, setup, rounds):
        for _ in range(rounds):
            setup()
            target()

    task, benchmark = Task(8192, 3, tmp_path), SimpleNamespace(pedantic=pedantic, extra_info={})
    names = ("numpy", "stock hand-packed", "bfv one bit", "bfv scores")
    race(benchmark, {name: task.timed(name) for name in names}, rounds=4, budget_ms=0)
    assert [len(each["total"]) for each in benchmark.extra_info["rounds"].values()] == [3, 3, 3, 4]
    for wrong in False, np.zeros(3):
        with pytest.raises(AssertionError):
            task.check(Answer(wrong, 0, 0))


def test_the_documented_keyword_selects_one_case_with_a_row_for_each_contender():
    command = ["pytest", "bench/test_encryption.py", "-k", "4096-25", "--collect-only", "-q"]
    listed = subprocess.check_output(
        [sys.executable, "-m", *command], cwd=Path(__file__).parents[2], text=True
    )
    assert re.findall(r"\[(\d+-\d+)-", listed) == ["4096-25"] * len(CONTENDERS)
