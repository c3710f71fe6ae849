"""The examples of doors, of spoof detection and of watching run as they are written."""

import json
import os
import re
import shlex
import shutil
import subprocess
import sys
import threading
from contextlib import ExitStack, closing
from http.server import BaseHTTPRequestHandler, HTTPServer
from itertools import pairwise
from pathlib import Path

import onnx
import pytest
from PIL import Image

from heagg import Admin
from heagg.terminal.spoof_check import use_detector
from tests.docs.pages import blocks, commands
from tests.door.equipment import ControlPanel, DoorProcess
from tests.door.panel import KEY
from tests.door.scenes import alive, ask, encoded, recording, running, scene
from tests.liveness.networks import detector, network, printed, washed_out
from tests.service.harness.processes import PATIENCE, kill_with_children, wait_until
from tests.service.harness.sites import Site, heagg
from tests.watch.test_watch import film


@pytest.fixture
def enter(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    with ExitStack() as stack:
        yield stack.enter_context


@pytest.fixture
def portraits(faces):
    """Three photos each of 20 people."""
    return [sorted(folder.iterdir()) for folder in sorted((faces / "members").iterdir())]


def output(words, status=0):
    result = heagg(*words)
    assert result.exit_code == status, (words, result.output)
    return result.stdout


def other_programs(script):
    """The first word of each line that does not start with `heagg`."""
    script = re.sub(r"<<'END'\n.*?^END$", "", script, flags=re.DOTALL | re.MULTILINE)
    lines = script.replace("\\\n", " ").splitlines()
    return [line.split()[0] for line in lines if not line.startswith("heagg ")]


def shown(transcript):
    return re.sub(r"^\$ .*\n", "", transcript, flags=re.MULTILINE)


def recorder(name):
    """A program that adds its arguments to the file `calls`."""
    program = Path("bin", name).absolute()
    program.parent.mkdir()
    program.write_text(f'#!/bin/sh\necho "$@" >> {shlex.quote(str(Path("calls").absolute()))}\n')
    program.chmod(0o700)
    return program


def visit(link, photo):
    """Stand at the door until it has decided."""
    view, states = scene(photo), []

    def has_decided():
        states.append(ask(link, "frame", encoded(alive(view)))["state"])
        return states[-1] not in ("idle", "checking")

    wait_until(has_decided, "the door has decided")
    return states[-1]


@pytest.fixture
def relay():
    """A relay's address, and what it has been asked."""
    seen = []

    class Handler(BaseHTTPRequestHandler):
        def do_POST(self):
            seen.append((self.path, self.headers["Authorization"]))
            self.send_response(204)
            self.end_headers()

    with HTTPServer(("127.0.0.1", 0), Handler) as server:
        threading.Thread(target=server.serve_forever, args=[0.02]).start()
        yield f"127.0.0.1:{server.server_port}", seen
        server.shutdown()


def visits(*photos):
    shots = [shot for photo in photos for shot in ((scene(photo), 1.2), (scene(), 2))]
    return recording("visits.mp4", *shots, rate=5)


def decisions(words, *badges, **environment):
    """Run a door on the recording, with standard input for its reader."""
    stand_ins = {"--camera": "visits.mp4", "--badges": "-"}
    words = [stand_ins.get(before, word) for before, word in pairwise(["", *words])]
    with closing(DoorProcess(Path(), *words[1:], **environment)) as door:
        door.process.communicate("\n".join(badges), PATIENCE)
    assert door.events[:1] == ["ready"] and door.process.returncode == 0
    return door.events[1:]


def test_the_door_page(enter, portraits, relay, tmp_path):
    ada, opener, home = portraits[0][0], recorder("open-door"), tmp_path / "door"
    script = "".join(blocks("docs/door.md", "sh", "console", "python"))
    script = script.replace("/usr/local/bin/open-door", str(opener))
    trial, kiosk, by_command, by_badge, by_panel = commands(script)
    site = enter(closing(Site(tmp_path, tmp_path / "server.db"))).open()
    site.admin.enroll("lab", {"ada": ada})
    site.admin.enroll("staff", {"ada": ada}, badges={"ada": "4711"})
    site.door("door", "lab", "staff")
    use_detector(detector(tmp_path), home)

    def start(words, **environment):
        return enter(running(*words, "--no-browser", HEAGG_HOME=home, **environment))[1]

    visits(ada)
    panel = enter(closing(ControlPanel(tmp_path).start()))
    Path("reader.key").write_text(KEY.hex())
    by_panel[by_panel.index("/dev/ttyUSB0")] = f"socket://127.0.0.1:{panel.port}"
    for words in trial, by_command, by_badge, by_panel:
        assert decisions(words, "4711", HEAGG_HOME=home) == ["accepted"]
    assert Path("calls").read_text() == "3\n"
    wait_until(lambda: panel.cards, "the panel has a card")
    assert [int(card[1:-1], 2) for card in panel.cards] == [4711]

    (by_url,) = (line for line in script.splitlines() if not line.startswith("heagg "))
    (setting, _, *words), (address, seen) = shlex.split(by_url), relay
    name, url = re.sub(r"https(://.*@)[^/]*", rf"http\g<1>{address}", setting).split("=")
    assert f"@{address}/" in url and words == kiosk
    assert visit(start(words, **{name: url}), ada) == "accepted"
    assert seen == [("/open", "Basic dXNlcjpwYXNzd29yZA==")]


def test_the_office_guide(enter, portraits, tmp_path):
    page, opener, home = "docs/guides/office-door.md", recorder("open-door"), tmp_path / "door"
    enrol, trial, lock, later = blocks(page, "sh", "console", "python")
    site = enter(closing(Site(tmp_path, tmp_path / "server.db"))).open()
    Path("staff.csv").write_text(*blocks(page, "csv"))
    ada, grace, alan = (photos[2] for photos in portraits[:3])
    for number, photos in enumerate(portraits[:3], 1001):
        Path("photos", str(number)).mkdir(parents=True)
        for photo in photos[:2]:
            shutil.copy(photo, f"photos/{number}")

    def run(lines, **settings):
        for words in lines:
            assert (result := heagg(*words, **settings)).exit_code == 0, result.output

    office = {"home": site.home, "server": site.url, "token": site.token}
    run(commands(enrol), **office)
    *installation, unlocked = commands(trial)
    run(installation, home=home)
    at_door = {"HEAGG_HOME": home, "HEAGG_CAMERA": visits(grace, ada, alan)}
    said = decisions(unlocked, "4712", "4712", "4713", **at_door)
    assert said == ["accepted", "rejected", "rejected"]

    run([*commands(later), commands(later)[0]], **office)
    (locked,) = commands(lock.replace("/usr/local/bin/open-door", str(opener)))
    said = decisions(locked, "4712", "4711", "4711", **at_door)
    assert said == ["rejected", "accepted", "rejected"] and Path("calls").read_text() == "3\n"


def photograph(portraits, live, prints, screens=None):
    for photos in portraits:
        person = shutil.copytree(photos[0].parent, Path(live, photos[0].parent.name)).name
        for folder, spoil in (prints, washed_out), (screens, lambda image: image.convert("L")):
            if folder:
                Path(folder, person).mkdir(parents=True)
                for photo in photos:
                    spoil(scene(photo)).save(Path(folder, person, photo.name))


def test_the_liveness_page(enter, portraits, shared_data):
    (transcript,) = blocks("docs/liveness.md", "console")
    script = "".join(blocks("docs/liveness.md", "sh", "python"))
    assert not other_programs(script)
    by_colour = """middle = Constant<value=int64[1] {30}>()
        end = Constant<value=int64[1] {50}>()
        axis = Constant<value=int64[1] {3}>()
        face = Slice(x, middle, end, axis)
        means = ReduceMean<axes=[2,3], keepdims=0>(face)
        weights = Constant<value=float[3,3] {0, -0.1, 0, 0, 0, 0, 0, 0.1, 0}>()
        y = MatMul(means, weights)"""
    onnx.save(network(by_colour, "1,3,80,80"), "network.onnx")
    photograph(portraits[:6], "live", "prints", "screens")
    photograph(portraits[6:12], "others/live", "others/prints", "others/screens")
    photograph(portraits[:6], "north/live", "north/spoof")
    photograph(portraits[6:12], "south/live", "south/spoof")
    photograph(portraits[12:], "frames/live", "frames/spoof")

    said = {tuple(words[:2]): output(words) for words in commands(script)}
    assert "others/screens" in said["liveness", "evaluate"]
    assert {kit.name for kit in Path("kits").iterdir()} == {"coordinator", "north", "south"}
    unseen = "--live", "frames/live", "--spoof", "frames/spoof", "--json"
    for file in ("trained.onnx", "shared.onnx", "adapted.onnx"):
        assert json.loads(output(["liveness", "evaluate", file, *unseen]))["hter"]["value"] < 0.1

    Admin.open().enroll("lab", {"ada": portraits[0][:2]})
    shutil.copy(portraits[0][2], "visitor.jpg")
    Image.fromarray(printed("visitor.jpg")).save("print.jpg")
    output(["liveness", "off"])
    use, verify = commands(transcript)
    score = re.compile(r"\d\.\d{3}")  # which depends on the photos
    used = heagg(*use, models=shared_data / "minifasnet").stdout
    assert score.sub("", used + output(verify, 1)) == score.sub("", shown(transcript))


def test_the_watch_page_s_transcript(enter, portraits, monkeypatch):
    """A video stands in for the camera, and a recorder for systemd's loginctl."""
    (transcript,) = blocks("docs/watch.md", "console")
    monkeypatch.setenv("PATH", str(recorder("loginctl").parent), prepend=os.pathsep)
    enrol, watch = commands(transcript)
    output([*enrol, "--video", film("enrolment.avi", (portraits[0][0], 10))])
    video = film("desk.avi", (portraits[0][0], 40.75), (portraits[1][0], 1))
    assert output([*watch, "--video", video], 1) == shown(transcript)
    assert Path("calls").read_text() == "lock-session\n"


def test_the_watch_page_s_federation(enter, portraits):
    (script,) = blocks("docs/watch.md", "sh", "python")
    assert not other_programs(script)
    init, coordinator, site, watch = commands(script)

    def start(words, folder):
        Path(folder).mkdir(exist_ok=True)
        command = [sys.executable, "-m", "heagg", *words]
        with Path(folder, "log").open("w") as log:
            process = subprocess.Popen(command, cwd=folder, stdout=log, stderr=log)
        enter(ExitStack()).callback(kill_with_children, process)
        return process

    def address():
        assert processes[0].poll() is None, Path("log").read_text()
        return re.findall(r"listening on (\S+)\n", Path("log").read_text())

    output(init)
    processes = [start([*coordinator, "--host", "127.0.0.1", "--port", "0"], ".")]
    wait_until(address, "the coordinator listens")
    nearby = "--coordinator", *address()
    for desk, photos in zip(("desk-1", "desk-2", "desk-3"), portraits, strict=False):
        shutil.copytree(photos[0].parent, Path(desk, "my-photos"))
        shutil.move(Path("kits", desk), Path(desk, "kits", desk))
        processes.append(start([*(word.replace("desk-1", desk) for word in site), *nearby], desk))
    assert [process.wait(PATIENCE) for process in processes] == [0] * 4

    shutil.copy("desk-1/my.profile", ".")
    video = film("desk.avi", (portraits[0][0], 1), (portraits[1][0], 1))
    assert output([*watch, "--video", video], 1).split()[2::3] == ["present", "replaced"]
