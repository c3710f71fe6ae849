"""What grows with the number of photos, groups, terminals and tokens, and not of members."""

import os
import shutil
from contextlib import closing
from itertools import cycle
from statistics import median

import numpy as np
import pytest
import urllib3

from bench.harness.groups import people
from bench.harness.processes import HEAGG, run
from bench.harness.rounds import timed
from heagg import Admin
from heagg.admin.repository import Repository
from heagg.client.configuration import connect
from heagg.client.remote import RemoteServer
from heagg.people import list_members
from heagg.protocol.directory import Directory, TerminalEntry
from heagg.protocol.keys import TerminalKey
from tests.service.harness.sites import Site


def scaled(size, usual):
    return {"small": usual // 10, "usual": usual, "ten times": 10 * usual}[size]


@pytest.fixture
def command(sized):
    def step(name, described, *arguments):
        figures, output = run(HEAGG, *arguments)
        sized(f"`heagg {name}`", described, figures)
        return output

    return step


@pytest.fixture
def call(sized):
    def step(name, described, function, *arguments, times=1):
        results, ms = zip(*(timed(function, *arguments) for _ in range(times)), strict=True)
        sized(name, described, {"total": median(ms)})
        return results[-1]

    return step


@pytest.fixture
def site(tmp_path):
    with closing(Site(tmp_path, tmp_path / "server.db")) as unopened:
        yield unopened


@pytest.mark.parametrize("size", ["small"])
def test_sizes_of_what_has_one_size(benchmark, size, command, call, monkeypatch):
    def steps():
        assert "ACCEPTED" in command("demo", "20 members", "demo")
        call("`Admin.set_passphrase`", "one key", Admin.open().set_passphrase, "sesame")
        monkeypatch.setenv("HEAGG_PASSPHRASE", "sesame")
        assert "has no" in command("passphrase --remove", "one key", "passphrase", "--remove")

    benchmark.pedantic(steps)


def test_sizes_of_a_folder_of_visits(benchmark, size, command, portraits, tmp_path):
    count, chosen = scaled(size, 100), {path.stem: path for path in portraits[::10][:20]}
    enrolled = Admin.open().enroll("lab", chosen, skip_bad=True).added
    (folder := tmp_path / "visits").mkdir()
    for number, name in zip(range(count), cycle(enrolled)):
        shutil.copy(chosen[name], folder / f"{number}.jpg")
    output = benchmark.pedantic(command, ("verify", f"{count:,} photos", "verify", "lab", folder))
    assert output.count("accepted  ") == count


def test_sizes_of_a_list(benchmark, size, call, tmp_path):
    count, path = scaled(size, 1000), tmp_path / "staff.csv"
    for number in range(count):
        (tmp_path / f"{number}.jpg").touch()
    rows = (f"Zoë {number};{number}.jpg;Sales\n" for number in range(count))
    path.write_text("Full name;Photo;Team\n" + "".join(rows), "utf-8")
    found = benchmark.pedantic(
        call, ("Reading a CSV list", f"{count:,} rows", list_members, [path])
    )
    assert len(found) == count


def test_sizes_of_many_groups(benchmark, size, command, tmp_path):
    count, admin, everyone = scaled(size, 30), Admin.open(), people(8)
    groups, (leaver, face) = f"{count:,} groups of 8", next(iter(everyone.items()))
    for number in range(count):
        admin.enroll(f"room {number}", everyone, descriptors="sface")
    np.save(visitor := tmp_path / "visitor.npy", face)

    def steps():
        assert command("groups", groups, "groups").count("8 members") == count
        assert command("search", groups, "search", visitor).count("room") == count
        assert command("doctor", groups, "doctor").count("passed its checks") == count
        assert f"{count} groups" in command("backup", groups, "backup", tmp_path / "saved")
        removed = command("remove --all-groups", groups, "remove", "--all-groups", leaver)
        assert removed.count(leaver) == count
        restored = command("restore", groups, "restore", "--force", tmp_path / "saved")
        assert restored.count(f"back in: {leaver}") == count

    benchmark.pedantic(steps)


def test_sizes_of_many_terminals(benchmark, size, command, site, tmp_path, monkeypatch):
    count, file = scaled(size, 100), tmp_path / "door.json"
    terminals = f"{count:,} terminals"
    site.open().admin.enroll("lab", people(100), descriptors="sface")
    repository = Repository(connect(site.home, site.url, site.token), None)
    keys = (TerminalKey(os.urandom(32), repository.key.public).public for _ in range(count - 1))
    entries = (TerminalEntry(key.hex(), key, os.urandom(32), ("lab",), 1) for key in keys)
    repository.publish(Directory(1, tuple(entries)), b"")

    def step(home, action, *arguments):
        monkeypatch.setenv("HEAGG_HOME", str(home))
        for name, value in {"HEAGG_SERVER": site.url, "HEAGG_TOKEN": site.token}.items():
            monkeypatch.setenv(name, value if home == site.home else "")
        return command(f"terminal {action}", terminals, "terminal", action, *arguments)

    def steps():
        assert "holds the key" in step(site.home, "add", "front", "lab", "--output", file)
        assert "for lab" in step(tmp_path / "door", "install", file)
        assert "verifies again" in step(tmp_path / "door", "clear")
        assert "changed" in step(site.home, "change", "front", "--budget", "7")
        assert step(site.home, "list").count("an hour") == count
        assert "lab: new keys" in step(site.home, "revoke", "front")

    benchmark.pedantic(steps)


def test_sizes_of_many_tokens(benchmark, size, command, call, site, monkeypatch):
    count = scaled(size, 100)
    tokens, secret = f"{count:,} tokens", site.first_token()
    monkeypatch.setenv("HEAGG_DATABASE", str(site.database))
    local = Admin.open().tokens
    for number in range(count - 2):
        local.create(f"admin {number}", "lab")

    def get(path):
        return urllib3.request("GET", site.url + path).data

    def steps():
        call("`heagg serve`, until it listens", tokens, site.open, secret)
        assert call("`GET /health`", tokens, get, "/health", times=9) == b"ok\n"
        assert b'route="health"' in call("`GET /metrics`", tokens, get, "/metrics", times=9)
        server = RemoteServer(site.url, secret)
        call("`POST /v1/tokens`", tokens, site.admin.tokens.create, "last")
        assert len(call("`GET /v1/tokens`", tokens, server.tokens, times=9)) == count
        call("`DELETE /v1/tokens`", tokens, server.revoke_token, "last")
        assert command("token create", tokens, "token", "create", "last").startswith("heagg_")
        assert len(command("token list", tokens, "token", "list").splitlines()) == count
        assert "revoked" in command("token revoke", tokens, "token", "revoke", "last")

    benchmark.pedantic(steps)
