import json
import os
import shlex
import sys

import cv2
import numpy as np
import pytest
from PIL import Image

from heagg.terminal.spoof_check import use_detector
from heagg.watch.presence import THRESHOLD, Presence
from tests.liveness.networks import detector, printed

EMPTY = np.full((250, 250, 3), 120, np.uint8)
USER, STRANGER = THRESHOLD + 4, 0
RING = "--run", shlex.join([sys.executable, "-Sc", "open('rung', 'a').write('x')"])


def film(path, *shots, codec="MJPG"):
    """Each shot is a photo and its seconds."""
    writer = cv2.VideoWriter(str(path), cv2.VideoWriter.fourcc(*codec), 8, (250, 250))
    for photo, seconds in shots:
        pixels = photo if isinstance(photo, np.ndarray) else np.array(Image.open(photo))
        for _ in range(round(8 * seconds)):
            writer.write(pixels[..., ::-1].copy())
    writer.release()
    return path


def events(result):
    return [(e["state"], e["seconds"]) for e in map(json.loads, result.stdout.splitlines())]


@pytest.fixture
def ada(heagg, portraits):
    """A photo of the enrolled user that was not enrolled."""
    assert heagg("watch", "enroll", *portraits[0][:2]).exit_code == 0
    return portraits[0][2]


def test_a_day_at_the_desk(heagg, ada, portraits, tmp_path):
    video = film("día %d: 1.avi", (ada, 1), (portraits[1][0], 1), (ada, 1), (EMPTY, 3), (ada, 1))
    result = heagg("watch", "--video", video, "--absence", 2, "--json", *RING)
    assert events(result) == [
        ("present", 0.5),
        ("replaced", 1.5),
        ("present", 2.5),
        ("left", 4.75),
        ("present", 6.5),
    ]
    assert result.exit_code == 1 and (tmp_path / "rung").read_text() == "xx"
    assert len(events(heagg("watch", "--video", video, "--once", "--json"))) == 2


def test_joined_files_are_watched_throughout(heagg, ada, portraits, tmp_path):
    shots = (ada, 3), (portraits[1][0], 2)
    parts = [film(tmp_path / "part.ts", shot, codec="mpg2").read_bytes() for shot in shots]
    (tmp_path / "joined.ts").write_bytes(b"".join(parts))
    result = heagg("watch", "--video", "joined.ts", "--json")
    assert [state for state, _ in events(result)] == ["present", "replaced"]
    assert result.exit_code == 1


def test_a_truncated_file_is_an_alarm_and_an_error(heagg, ada, tmp_path):
    data = film(tmp_path / "v.avi", (ada, 3)).read_bytes()
    (tmp_path / "cut.avi").write_bytes(data[: len(data) // 2])
    result = heagg("watch", "--video", "cut.avi", "--json", *RING)
    assert events(result) == [("present", 0.5)]
    assert result.exit_code == 2 and "cut.avi is cut short" in result.stderr
    assert (tmp_path / "rung").read_text() == "x"


def test_only_the_user_gives_exit_0(heagg, ada):
    assert heagg("watch", "--video", film("v.avi", (ada, 1))).exit_code == 0
    assert heagg("watch", "--video", film("v.avi", (EMPTY, 1))).exit_code == 1


def test_a_print_of_the_user_is_an_alarm(heagg, ada, tmp_path):
    use_detector(detector(tmp_path))
    result = heagg("watch", "--video", film("v.avi", (ada, 1), (printed(ada), 1)), "--json")
    assert events(result) == [("present", 0.5), ("spoof", 1.5)]


def test_a_camera_that_stops_is_an_alarm_and_an_error(heagg, ada, tmp_path, monkeypatch):
    capture = cv2.VideoCapture(film("v.avi", (ada, 1)))
    monkeypatch.setattr(cv2, "VideoCapture", lambda number: capture)
    result = heagg("watch", "--camera", 3, "--absence", 86400, *RING)
    assert result.exit_code == 2 and "camera 3 has stopped" in result.stderr
    assert (tmp_path / "rung").read_text() == "x"


def test_enrolment(heagg, portraits, home):
    video = film("v.avi", (EMPTY, 1), (portraits[0][0], 2))
    assert "watch enroll" in heagg("watch", "--video", video).stderr
    assert "no face" in heagg("watch", "enroll", "--video", film("e.avi", (EMPTY, 1))).stderr
    for photos in (portraits[0] + portraits[1], [portraits[0][0], portraits[1][0]]):
        assert "one person" in heagg("watch", "enroll", *photos).stderr
    assert json.loads(heagg("watch", "enroll", "--video", video, "--json").stdout)["faces"] == 4
    assert (home / "watch.profile").stat().st_mode & 0o077 == 0
    assert "--overwrite" in heagg("watch", "enroll", *portraits[1]).stderr
    assert heagg("watch", "--video", video).exit_code == 0
    heagg("watch", "forget")
    assert not (home / "watch.profile").exists()


def test_bad_input(heagg, ada, tmp_path):
    (tmp_path / "text.avi").write_text("no video")
    (latin := tmp_path / os.fsdecode(b"caf\xe9.avi")).write_text("no video")
    (tmp_path / "cut").write_bytes(b'{"weights": [1], "offset": 0}')
    for words, cause in (
        (["--video", "text.avi"], "text.avi is not a video"),
        (["--video", latin], "is not UTF-8"),
        (["--json", "enroll", "--overwrite", ada], "after it"),
        (["--run", "true", "forget"], "after it"),
        (["--video", "absent.avi"], "is not a file"),
        (["--video", "text.avi", "--profile", "cut"], "cut is not a profile"),
        (["--video", "text.avi", "--run", "no-such-program"], "not a program"),
        (["--video", "text.avi", "--absence", "nan"], "is not from"),
        (["--video", "text.avi", "--camera", 0], "not both"),
    ):
        result = heagg("watch", *words)
        assert result.exit_code == 2 and cause in result.stderr


def changes(scores):
    presence = Presence(absence=10)
    states = (
        presence.nobody(n) if s is None else presence.face(n, s) for n, s in enumerate(scores)
    )
    return [(state, n) for n, state in enumerate(states) if state]


def test_evidence():
    assert changes([USER] * 3 + [STRANGER, STRANGER, USER, USER] * 20) == [("present", 2)]
    assert changes([USER] * 100 + [STRANGER] * 9) == [("present", 2), ("replaced", 102)]
    assert changes([STRANGER] * 10 + [USER, USER, STRANGER]) == [("replaced", 2)]
    assert changes([float("nan")] * 3) == [("replaced", 2)]


def test_neither_hiding_nor_a_near_likeness_keeps_the_screen_open():
    for other in (None, THRESHOLD - 0.01):
        assert changes([USER] * 3 + [other] * 30) == [("present", 2), ("left", 12), ("left", 23)]


def test_alarms_go_on_until_the_user_is_recognised():
    unlocked = [USER] * 3 + [STRANGER] * 3 + [USER] * 2
    begun = [("present", 2), ("replaced", 5)]
    assert changes(unlocked + [None] * 22) == [*begun, ("left", 17), ("left", 28)]
    assert changes(unlocked + [STRANGER] * 15 + [None] * 12) == [
        *begun,
        ("replaced", 17),
        ("left", 28),
    ]
    assert changes(unlocked + [USER] * 50) == [*begun, ("present", 8)]

    presence = Presence(absence=10)
    states = [presence.spoof(n) for n in range(3)] + [presence.nobody(n) for n in range(3, 14)]
    assert list(filter(None, states)) == ["spoof", "left"]


def test_time_spent_in_the_locker_does_not_lock_again_at_once():
    presence = Presence(absence=10)
    assert [presence.nobody(s) for s in (10, 600, 609, 610)] == ["left", None, None, "left"]
