import json
from types import SimpleNamespace

import pytest

from bench.harness.contenders import Task
from bench.harness.rounds import race
from bench.report import markdown, targets, write_report
from bench.report.results import LABELS, Results
from bench.stock import hand_packed


def results_of(tmp_path, heagg_ms):
    """One made-up case, in which every other contender takes 30 ms in each of two rounds."""

    def figures(ms):
        return dict.fromkeys(("total", "encrypt", "server", "decrypt", "up", "down", "bytes"), ms)

    case = {
        "name": "test_inner_products[4096-1]",
        "params": {"bits": 4096, "codes": 1},
        "extra_info": {
            "default_bits": 4096,
            "rounds": {name: figures([30, 30]) for name in LABELS}
            | {"verify bfv": figures([heagg_ms] * 3)},
        },
    }
    host = dict.fromkeys(("system", "machine", "python_version"), "?")
    host["cpu"] = {"brand_raw": "An abacus", "count": 1}
    path = tmp_path / "results.json"
    run = {"benchmarks": [case], "datetime": "", "machine_info": host, "load": 1}
    path.write_text(json.dumps(run))
    return Results(path)


@pytest.mark.parametrize(
    ("ms", "ratio", "verdict"), [(10, "3× (3–3)", "met"), (12, "2.5× (2.5–2.5)", "**missed**")]
)
def test_a_target_is_judged_on_the_public_call(tmp_path, ms, ratio, verdict):
    row = targets.speed_targets(results_of(tmp_path, ms))[1]
    assert row == ["4,096", "BFV time, 1 code", "3×", "1× (1–1)", ratio, verdict]


def test_the_report_replaces_every_table_and_draws_its_plots(tmp_path):
    results = results_of(tmp_path, 10)
    page = write_report(results, tmp_path).read_text("utf-8")
    assert markdown(targets.speed_targets(results)) in page
    assert "An abacus" in page
    assert page.count("Not measured in this run.") == 10  # all but the case's own tables
    images = list(tmp_path.glob("images/*.png"))
    assert len(images) == page.count("![")
    assert all(f"(images/{image.name})" in page for image in images)


def test_a_race_records_each_contender_until_its_budget_is_used():
    def pedantic(target, setup, rounds):
        for _ in range(rounds):
            setup()
            target()

    task, benchmark = Task(1024, 3), SimpleNamespace(pedantic=pedantic, extra_info={})
    contenders = {
        "numpy": task.numpy(),
        "stock": task.stock(hand_packed(1024, 3)),
        "floor": task.seal_alone(),
        "ahead": task.key_ahead(),
        "protocol": task.protocol("bfv", "none"),
        "terminal": task.terminal(),
    }
    race(benchmark, contenders, rounds=4, budget_ms=0)
    recorded = benchmark.extra_info["rounds"]
    assert [len(each["total"]) for each in recorded.values()] == [3, 3, 3, 3, 3, 4]
