"""The commands that describe, train and measure, as their data grows. Steps and rounds are few."""

import json
import shutil
from itertools import cycle

import pytest

from bench.harness.processes import HEAGG, run
from heagg import Model
from heagg.evaluation import with_test_part
from heagg.federated.tasks.people import generated

PHOTOS = {"small": 10, "usual": 100, "ten times": 1000}
PEOPLE = {"small": 160, "usual": 300, "ten times": 3000}


@pytest.fixture
def timed(benchmark, sized, tmp_path, monkeypatch):
    """Time a command as it is named in the table, and give the JSON that it prints."""
    monkeypatch.chdir(tmp_path)

    def command(name, described, *more):
        figures, output = benchmark.pedantic(run, (HEAGG, *name.split()[1:], *more, "--json"))
        sized(f"`{name}`", described, figures)
        return json.loads(output)

    return command


@pytest.fixture
def people(size, tmp_path):
    """Writes people.npz, half of which is the test part, and describes it."""
    with_test_part(generated(PEOPLE[size], 4, seed=8)).save(tmp_path / "people.npz")
    return f"{PEOPLE[size]:,} people"


def test_sizes_embed(timed, size, portraits, tmp_path):
    for number, portrait in zip(range(PHOTOS[size]), cycle(portraits)):
        (folder := tmp_path / "photos" / str(number // 4)).mkdir(parents=True, exist_ok=True)
        shutil.copy(portrait, folder / f"{number}.jpg")
    found = timed("heagg embed", f"{PHOTOS[size]:,} photos", "photos", "-o", "people.npz")
    assert found["photos"] + len(found["skipped"]) == PHOTOS[size]
    assert found["photos"] >= 0.9 * PHOTOS[size]


def test_sizes_train(timed, people):
    found = timed("heagg train --steps 1", people, "people.npz")
    assert found["network"] == Model.load("model.heagg").network_hash.hex()


def test_sizes_evaluate(timed, people):
    found = timed("heagg evaluate", people, "people.npz")
    assert found["by_code"]["auc"]["value"] > 0.98


def test_sizes_calibrate(timed, people):
    found = timed("heagg calibrate", people, "people.npz", "-o", "site.heagg")
    assert found["by_group"][0]["tar"]["value"] > 0.8
    assert Model.load("site.heagg").calibration != Model.default().calibration


def test_sizes_experiments(timed, people, quick):
    if quick:
        pytest.skip("not in a quick run")
    found = timed("heagg experiments --steps 1 --bits 32", people, "people.npz")
    assert len(found["rows"]) == 16
    assert all(row["figures"][0]["auc"]["value"] > 0.5 for row in found["rows"])


def test_sizes_federate(timed, people):
    found = timed("heagg federate simulate --rounds 1", people, "people.npz", "-o", "site.heagg")
    assert found["run"]["attendance"] == {f"site-{number}": 3 for number in (1, 2, 3, 4)}
    assert found["network"] == Model.load("site.heagg").network_hash.hex()
