"""A group's life, step by step, through the Python calls, over HTTP and through the commands."""

import json
import os
import shutil
import sys
from contextlib import closing
from itertools import cycle

import numpy as np
import pytest

from bench.harness.groups import people
from bench.harness.processes import HEAGG, run
from bench.harness.rounds import race, record, timed
from heagg import Admin, Terminal
from tests.service.harness.sites import Site


@pytest.fixture(params=[100, 1000, 10_000])
def members(request, quick):
    if quick and request.param > 100:
        pytest.skip("not in a quick run")
    return request.param


@pytest.fixture(params=["local", "http"])
def where(request, tmp_path):
    """The options of `Admin.open` and `Terminal.open`."""
    if request.param == "local":
        yield {}
        return
    with closing(Site(tmp_path, tmp_path / "server.db")) as site:
        yield {"server": site.open().url, "token": site.token}


def test_calls(benchmark, quick, steps, members, where, tmp_path):
    everyone, newcomer = people(members), people(1, seed=1)
    (face,) = newcomer.values()
    backup, door = tmp_path / "backup.db", tmp_path / "door.json"

    def step(name, call, *arguments, **options):
        result, ms = timed(call, *arguments, **options)
        steps[name].append({"total": ms})
        return result

    def life():
        admin, terminal = Admin.open(**where), Terminal.open(**where)
        assert step("`enroll`, everyone", admin.enroll, "lab", everyone).members == members
        assert step("`enroll`, one more", admin.enroll, "lab", newcomer).added == list(newcomer)
        assert len(step("`groups`", admin.groups)) == 1
        assert len(step("`members`", admin.members, "lab")) == members + 1
        assert step("`verify`, the first", terminal.verify, "lab", face)
        assert step("`verify`, the next", terminal.verify, "lab", face)
        assert step("`search`", terminal.search, face)
        assert step("`remove`, one", admin.remove, "lab", newcomer) == list(newcomer)
        step("`rotate`", admin.rotate, "lab")
        step("`migrate`", admin.migrate, "lab")
        step("`backup`", admin.backup, backup)
        step("`restore`", admin.restore, backup)
        terminals = admin.terminals
        step("`terminals.add`", terminals.add, "door", ["lab"], door, server="https://example.org")
        assert step("`terminals.revoke`", terminals.revoke, "door") == ["lab"]
        assert step("`log`", admin.log)
        step("`delete`", admin.delete, "lab")
        backup.unlink()
        door.unlink()

    benchmark.group = "a group's life, in Python"
    benchmark.pedantic(life, rounds=1 if quick or members > 100 else 3)


def test_commands(benchmark, steps, members, portraits, tmp_path):
    # Photos load the face networks too. Two of one person would be refused under two names.
    one_each = list({path.stem.rpartition("_")[0] or path: path for path in portraits}.values())
    newcomer, photos = one_each[-1], one_each[:4]
    folder, backup = tmp_path / "descriptors", tmp_path / "backup.db"
    folder.mkdir()
    for name, descriptor in people(members - len(photos)).items():
        np.save(folder / name, descriptor)

    def step(name, *arguments):
        figures, output = run(HEAGG, *arguments)
        steps[name].append(figures)
        return output

    def life():
        step("`enroll`, everyone", "enroll", "lab", folder, "--descriptors", "sface", *photos)
        step("`enroll`, one more", "enroll", "lab", newcomer, "--descriptors", "sface")
        assert "lab" in step("`groups`", "groups")
        assert newcomer.stem in step("`members`", "members", "lab")
        for name, options in ("`verify`", ()), ("`verify --scheme ckks`", ("--scheme", "ckks")):
            assert json.loads(step(name, "verify", "--json", *options, "lab", newcomer))["accepted"]
        step("`search`", "search", newcomer)
        step("`remove`, one", "remove", "lab", newcomer.stem)
        for command, *arguments in (
            ("doctor",),
            ("rotate", "lab"),
            ("migrate", "lab"),
            ("backup", backup),
            ("restore", backup),
            ("log",),
            ("delete", "lab"),
        ):
            step(f"`{command}`", command, *arguments)

    benchmark.group = "a group's life, by commands"
    benchmark.pedantic(life)


def test_help(benchmark):
    contenders = {
        "click": lambda: run(sys.executable, "-P", "-c", "import click")[0],
        "heagg": lambda: run(HEAGG, "--help")[0],
    }
    race(benchmark, contenders, rounds=9)


@pytest.mark.parametrize("photos", [100, 1000])
def test_many_photos(benchmark, quick, portraits, photos, tmp_path):
    if quick and photos > 100:
        pytest.skip("not in a quick run")
    (folder := tmp_path / "photos").mkdir()
    for number, portrait in zip(range(photos), cycle(portraits)):
        shutil.copy(portrait, folder / f"{number}.jpg")
    figures, _ = benchmark.pedantic(run, (HEAGG, "enroll", "--skip-bad", "lab", folder))
    benchmark.extra_info["cores"] = os.cpu_count()
    record(benchmark, {"heagg": [figures]})
