"""One real federation over TLS, in which all that can go wrong does, once."""

import json
import os
import re
import socket
import subprocess
import sys
import time
from contextlib import ExitStack, closing
from pathlib import Path
from types import SimpleNamespace

import numpy as np
import pytest
from click.testing import CliRunner

from heagg.cli import main
from heagg.codes import Model
from heagg.federated.journal import Journal
from heagg.federated.tasks.people import generated

PARTY = Path(__file__).with_name("party.py")
FAULTS = {
    "steady": {"round 4": "stall"},
    "faulty": {"round 1": "cut short", "round 2": "diverge"},
    "mortal": {"round 3": "stall"},
}
PATIENCE = 600  # only a failing test waits so long


def heagg(*arguments):
    return CliRunner().invoke(main, list(map(str, arguments)))


@pytest.fixture(scope="module")
def run(tmp_path_factory):
    folder, processes = tmp_path_factory.mktemp("federation"), {}
    options = ["--trust-sites", "--set=steps=1", "--set=batch=16", "--set=guard=false"]
    assert (
        heagg("federate", "init", folder / "kits", *FAULTS, "--rounds=5", *options).exit_code == 0
    )

    def start(name, *arguments, faults=None):
        settings = {"FOLDER": str(folder), "FAULTS": json.dumps(faults), "OMP_NUM_THREADS": "1"}
        settings["HTTPS_PROXY"] = settings["ALL_PROXY"] = (
            f"http://127.0.0.1:{proxy.getsockname()[1]}"
        )
        processes[name] = process = subprocess.Popen(
            [sys.executable, "-P", PARTY, "federate", *map(str, arguments), "--json"],
            cwd=folder,
            env={k: v for k, v in os.environ.items() if k.lower() != "no_proxy"} | settings,
            stdout=stack.enter_context((folder / f"{name}.out").open("w")),
            stderr=stack.enter_context((folder / f"{name}.err").open("a")),
        )
        stack.callback(kill, process)

    def kill(process):
        process.kill()
        process.wait()

    def start_site(name, faults=None):
        where = f"--coordinator=127.0.0.1:{port}"
        start(name, "site", f"kits/{name}", f"{name}.npz", f"-o{name}.heagg", where, faults=faults)

    def said(name):
        return (folder / f"{name}.err").read_text()

    def until(condition):
        deadline = time.monotonic() + PATIENCE
        while not (found := condition()):
            failed = [name for name, process in processes.items() if (process.poll() or 0) > 0]
            assert not failed, said(failed[0])
            assert time.monotonic() < deadline, said("coordinator")
            time.sleep(0.1)
        return found

    with ExitStack() as stack:
        proxy = stack.enter_context(socket.create_server(("127.0.0.1", 0)))
        start("coordinator", "coordinator", "kits/coordinator", "--port=0")
        port = int(until(lambda: re.search(r"127\.0\.0\.1:(\d+)", said("coordinator")))[1])
        for seed, (name, faults) in enumerate(FAULTS.items(), 1):
            generated(40, 2, seed).save(folder / f"{name}.npz")
            start_site(name, faults)

        until((folder / "stalled in round 3").exists)
        kill(processes["mortal"])
        until((folder / "stalled in round 4").exists)
        kill(processes["coordinator"])
        start("coordinator", "coordinator", "kits/coordinator", f"--port={port}")
        start_site("mortal")
        (folder / "go on with round 4").touch()
        until(lambda: all(process.poll() == 0 for process in processes.values()))

    with closing(Journal(folder / "kits/coordinator/journal.db")) as journal:
        _, *rounds = journal.attendance()
    printed = {name: json.loads((folder / f"{name}.out").read_text()) for name in processes}
    return SimpleNamespace(folder=folder, port=port, said=said, printed=printed, rounds=rounds)


def test_an_update_of_the_wrong_shape_is_refused(run):
    assert run.rounds[0] == (0, 2)
    assert re.search(r"refused an update from faulty: .* bytes where", run.said("coordinator"))


def test_a_site_keeps_an_update_that_is_not_finite_and_recovers(run):
    assert run.rounds[1] == (0, 2)
    assert "round 2: this site's update was not sent" in run.said("faulty")
    assert run.said("faulty").count("was not sent") == 1


def test_a_round_survives_a_site_that_dies_in_it(run):
    assert run.rounds[2] == (0, 1)
    assert "round 3 went on without mortal" in run.said("coordinator")


def test_a_killed_coordinator_goes_on_from_its_last_round_and_the_dead_site_catches_up(run):
    assert run.printed["coordinator"]["resumed_at"] == 4
    assert run.rounds[3:] == [(0, 1, 2)] * 2
    assert run.printed["coordinator"]["unfinished"] == []


def test_all_sites_end_with_one_new_network_that_enrols_and_verifies(run):
    networks = {Model.load(run.folder / f"{name}.heagg").network_hash for name in FAULTS}
    assert len(networks) == 1
    assert networks != {Model.default().network_hash}
    faces = generated(2, 1, seed=9).descriptors
    for name, face in zip(("member", "stranger"), faces, strict=True):
        np.save(run.folder / f"{name}.npy", face)
    model = run.folder / "mortal.heagg"
    assert (
        heagg(
            "enroll", "lab", run.folder / "member.npy", "--descriptors", "sface", "--model", model
        ).exit_code
        == 0
    )
    assert heagg("verify", "lab", run.folder / "member.npy").exit_code == 0
    assert heagg("verify", "lab", run.folder / "stranger.npy").exit_code == 1


def test_nothing_connects_to_anything_but_the_coordinator(run):
    events = [json.loads(line) for line in (run.folder / "sockets").read_text().splitlines()]
    reached = {tuple(where) for event, *where in events if event != "socket.bind"}
    assert reached == {("127.0.0.1", run.port)}


def test_the_coordinator_never_has_the_secret(run):
    secret = (run.folder / "kits/steady/sites.secret").read_bytes()
    files = list((run.folder / "kits/coordinator").iterdir())
    assert "journal.db" in [file.name for file in files]
    assert not any(secret in file.read_bytes() for file in files)


def test_a_finished_party_says_at_once_that_its_run_is_over(run):
    kits, output = run.folder / "kits", run.folder / "again.heagg"
    where = f"--coordinator=127.0.0.1:{run.port}", "--patience=1"
    site = heagg(
        "federate", "site", kits / "steady", run.folder / "steady.npz", "-o", output, *where
    )
    coordinator = heagg("federate", "coordinator", kits / "coordinator", "--port=0")
    for result in (site, coordinator):
        assert result.exit_code == 2 and "is over" in result.stderr
    assert "steady.heagg" in site.stderr and not output.exists()
