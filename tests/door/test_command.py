"""`heagg door` at an installed terminal, from video files and from real equipment."""

import json
import os
import shutil
import time
from contextlib import closing
from pathlib import Path

import pytest

from tests.door.equipment import PASSWORD, ControlPanel, DoorProcess, Mosquitto, RtspCamera
from tests.door.panel import ADDRESS, KEY
from tests.door.scenes import recording, scene
from tests.service.harness.processes import PATIENCE, wait_until
from tests.service.harness.sites import heagg


def told(result):
    return [
        (each["event"], each["seconds"]) for each in map(json.loads, result.stdout.splitlines())
    ]


def test_a_file_is_judged_by_its_own_time(site, ada, stranger, tmp_path):
    wall, front, runs = (scene(), 2), tmp_path / "front", tmp_path / "runs"
    shots = (ada, 20), wall, (stranger, 0.6), wall, (ada, 1), (stranger, 5), wall
    video = recording(tmp_path / "day.mp4", *shots, rate=5)
    lock = "--lock-command", f"sh -c 'echo open >> {runs}'", "--attended"
    result = heagg("door", "lab", "--camera", video, *lock, "--json", home=front)
    assert result.exit_code == 0, result.stderr
    assert told(result) == [("ready", 0), ("accepted", 0.6), ("accepted", 25.2), ("rejected", 26.6)]
    assert runs.read_text() == "open\n" * 2
    assert "ada" not in result.output and not list(front.glob("rejections*"))

    frozen = recording(
        tmp_path / "frozen.mp4", wall, (ada, 8), take=lambda image: image, bits=10**5
    )
    result = heagg("door", "lab", "--camera", frozen, *lock, home=front)
    assert result.exit_code == 2 and "out of service  camera" in result.stdout
    assert "repeats one picture" in result.stderr and runs.read_text() == "open\n" * 2


def test_a_lock_brings_a_spoof_detector(site, ada, tmp_path, shared_data):
    front, printed = tmp_path / "front", ada.convert("L").convert("RGB")
    words = "door", "lab", "--camera", recording(tmp_path / "print.mp4", (printed, 1))
    for lock in ("--lock-command", "true"), ("--mqtt", "mqtt://127.0.0.1"):
        refused = heagg(*words, *lock, home=front, models=tmp_path)
        assert refused.exit_code == 2 and "printed photo" in refused.stderr
    assert "accepted" in heagg(*words, "--lock-command", "true", "--attended", home=front).stdout

    (models := tmp_path / "models").mkdir()
    for file in *Path(os.environ["HEAGG_MODELS"]).iterdir(), *shared_data.glob("minifasnet/*"):
        shutil.copy(file, models)
    result = heagg(*words, "--lock-command", f"touch {tmp_path}/opened", home=front, models=models)
    assert "now uses MiniFASNet" in result.stderr and "spoof" in result.stdout
    assert not (tmp_path / "opened").exists()


@pytest.mark.parametrize(
    ("words", "cause"),
    [
        (["--lock-command", "true", "--attended"], "holds the admin key"),
        (["--mqtt", "mqtt://127.0.0.1", "--attended"], "holds the admin key"),
        (["nowhere"], "no group named"),
        ([], "absent.mp4 is not a file"),
        (["--camera", f"ftp://a:{PASSWORD}@127.0.0.1/"], "must look like"),
        (["--camera", f"rtsp://a:{PASSWORD}/x@127.0.0.1/"], "%2F"),
        (["--osdp", "port"], "needs --osdp-key"),
        (["--osdp-credential", "1"], "--osdp"),
        (["--osdp", "port", "--lock-command", "true"], "one lock"),
    ],
)
def test_refusals_at_the_start(lab, words, cause):
    result = heagg("door", "lab", "--camera", "absent.mp4", *words)
    assert result.exit_code == 2 and cause in result.stderr and PASSWORD not in result.stderr


def test_each_killed_part_is_out_of_service_until_it_is_back(site, enter, ada, tmp_path):
    camera, broker, panel = (
        enter(closing(kind(tmp_path).start())) for kind in (RtspCamera, Mosquitto, ControlPanel)
    )
    (key := tmp_path / "key").write_text(f"{KEY.hex()}\n")
    bus = "--osdp", f"socket://127.0.0.1:{panel.port}", "--osdp-address", ADDRESS
    words = "lab", "--attended", *bus, "--osdp-key", key, "--osdp-credential", 65538
    settings = {"HEAGG_CAMERA": camera.url, "HEAGG_MQTT": broker.url}
    door = enter(closing(DoorProcess(tmp_path, *words, HEAGG_HOME=tmp_path / "front", **settings)))
    door.reports("ready")

    parts = [(camera, "camera"), (panel, "controller"), (site.server, "server")]
    for visits, (part, cause) in enumerate([*parts, (broker, "controller")]):
        part.kill()
        door.reports(f"out_of_service {cause}")
        camera.view = ada
        time.sleep(1.5)  # twice an attempt
        assert door.events.count("accepted") == len(panel.cards) == visits
        part.start()
        door.reports("ready")
        door.reports("accepted")
        camera.view = scene()
        time.sleep(2.5)  # she has left
    assert panel.cards == ["1" + f"{1:08b}{2:016b}" + "0"] * 4
    assert PASSWORD not in door.errors and "Traceback" not in door.errors

    with broker.subscriber() as messages:
        camera.view = ada
        door.reports("accepted")
        door.process.terminate()
        assert door.process.wait(PATIENCE) == 0
        wait_until(lambda: messages[-1].payload == b"offline", "the door has signed off")
    said = [json.loads(each.payload) for each in messages if each.topic == "heagg/front/event"]
    assert [each["event_type"] for each in said].count("accepted") == 1
