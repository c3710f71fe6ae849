"""The server guide's set-up, typed into a shell on each of its three machines."""

import os
import shutil
import subprocess
import sysconfig
from contextlib import closing

from heagg.faces.networks.model_files import cache_folder
from tests.docs.pages import blocks, commands
from tests.service.harness.processes import ServerProcess

PAGE = "docs/server.md"


def shell(machine, script):
    path = os.pathsep.join([sysconfig.get_path("scripts"), os.environ["PATH"]])
    environment = os.environ | {"HOME": str(machine), "HEAGG_HOME": f"{machine}/home", "PATH": path}
    environment["HEAGG_CACHE"] = str(cache_folder())  # which would otherwise follow HOME
    done = subprocess.run(
        ["sh", "-ec", script], cwd=machine, env=environment, capture_output=True, text=True
    )
    assert done.returncode == 0, done.stderr
    return done.stdout


def test_from_an_empty_server_to_a_working_door(faces, tmp_path, monkeypatch):
    on_server, in_office, at_door = blocks(PAGE, "sh")[:3]
    server, office, door = machines = [tmp_path / name for name in ("server", "office", "door")]
    for machine in machines:
        machine.mkdir()

    first_steps, serve = on_server.rstrip().rsplit("\n", 1)
    token = shell(server, first_steps.replace("DNS:heagg.example.org", "IP:127.0.0.1")).strip()
    ((command, *options),) = commands(serve.replace("0.0.0.0", "127.0.0.1"))
    assert command == "serve"
    monkeypatch.chdir(server)
    database = server / "home" / "heagg.db"
    with closing(ServerProcess(server / "home", database, *options, workers=2)) as running:
        running.start()
        shutil.copy(server / "cert.pem", office)
        shutil.copytree(faces / "members", office / "staff")
        address = running.url.removeprefix("https://")
        in_office = in_office.replace("heagg.example.org:8470", address)
        assert "lab: 20 added" in shell(office, in_office.replace("heagg_...", token))

        shutil.move(office / "front-door.json", door)
        shutil.copy(min((faces / "visits").rglob("*.jpg")), door / "visitor.jpg")
        installed, verified, searched = shell(door, at_door).splitlines()
    assert installed.startswith("Installed, for lab.")
    assert verified.startswith("accepted")
    assert searched == "visitor.jpg: lab"


def test_no_other_example_goes_unrun():
    assert blocks(PAGE, "sh")[3:] + blocks(PAGE, "python", "console") == []
