"""A door that takes a face together with its badge."""

import errno
import json
import queue
import threading
from contextlib import closing

import evdev
import pytest
from evdev import InputEvent, ecodes

from heagg import Admin
from heagg.door import badges
from heagg.door.attempts import HOLD_SECONDS, PATIENCE_SECONDS
from tests.door.equipment import DoorProcess
from tests.door.scenes import recording, scene
from tests.door.test_attempts import decisions, stand
from tests.service.harness.processes import PATIENCE, wait_until
from tests.service.harness.sites import heagg

ADA, THALIA = "4711", "90210"


def enrol(admin, ada_photos, stranger):
    members = {"ada": ada_photos, "thalia": stranger}
    admin.enroll("staff", members, badges={"ada": ADA, "thalia": THALIA})


@pytest.fixture
def door(new_door, ada_photos, stranger):
    enrol(Admin.open(), ada_photos, stranger)
    return new_door(groups=["staff"], takes_badges=True)


def test_a_face_needs_its_own_badge(door, ada, events, opened, clock):
    assert "Show your badge" in stand(door, ada, 1)[-1].advice
    for _ in range(2):  # a reader that repeats itself costs no second try
        door.show_badge(THALIA)
        assert stand(door, ada, 1)[-1].state == "rejected"
    clock.now += HOLD_SECONDS
    for _ in range(2):
        door.show_badge(ADA)
        assert stand(door, ada, 1)[-1].state == "accepted"
    assert decisions(events) == ["rejected", "accepted"] and len(opened) == 1


def test_a_badge_serves_one_visit_and_only_for_a_moment(door, ada, events, clock):
    door.show_badge(ADA)
    clock.now += PATIENCE_SECONDS
    stand(door, ada, 1)
    assert not decisions(events)
    door.show_badge(ADA)
    for view, seconds in (ada, 1), (scene(), 2), (ada, 1):
        stand(door, view, seconds)
    assert decisions(events) == ["accepted"]


def test_the_next_in_a_queue_may_show_a_badge_early(door, ada, stranger, events):
    door.show_badge(ADA)
    stand(door, ada, 1)
    door.show_badge(THALIA)
    stand(door, ada, 0.6)
    stand(door, stranger, 1.4)
    assert decisions(events) == ["accepted", "accepted"]


def test_badges_from_standard_input(site, ada_photos, ada, stranger, enter, tmp_path):
    enrol(site.admin, ada_photos, stranger)
    site.door("side", "staff", "lab")
    shots = [shot for face in (ada, ada, stranger) for shot in ((face, 1.2), (scene(), 2))]
    video, home = recording(tmp_path / "day.mp4", *shots, rate=5), tmp_path / "side"
    lock = "--lock-command", f"sh -c 'echo >> {tmp_path}/runs'"
    words = "staff", "--camera", video, "--badges", "-", *lock
    door = enter(closing(DoorProcess(tmp_path, *words, HEAGG_HOME=home)))
    door.process.communicate(f"\ufeff{ADA}\r\n\r\n 12?34\n{THALIA}\n {THALIA} ", PATIENCE)
    assert door.events == ["ready", "accepted", "rejected", "accepted"]
    assert (tmp_path / "runs").read_text() == "\n\n" and door.process.returncode == 0
    assert "no badge or PIN" in door.errors and "12?34" not in door.errors
    assert not json.loads(heagg("liveness", "status", "--json", home=home).stdout)[
        "checks_liveness"
    ]

    for wrong, cause in [
        (["lab", "--badges", "-"], "'lab' has no badges"),  # a photo alone would open it
        (["staff", "lab", "--badges", "-"], "'lab' has no badges"),
        (["staff", "--attended"], "name a reader"),
        (["staff", "--badges", "/dev/input/reader"], "from standard input"),
    ]:
        refused = heagg("door", *wrong, "--camera", video, *lock, home=home)
        assert refused.exit_code == 2 and cause in refused.stderr


def keys(text, second=0):
    return [
        InputEvent(second, 0, ecodes.EV_KEY, ecodes.ecodes[f"KEY_{key}"], value)
        for key in text.split()
        for value in (1, 2, 0)  # down, repeat and up
    ]


@pytest.mark.parametrize(
    ("events", "line"),
    [
        (keys("0 4 LEFTSHIFT A 7 ENTER"), "04A7"),
        (keys("KP1 KP9 BACKSPACE KP2 KPENTER"), "12"),
        (keys("9 ESC 8 KPASTERISK 1 ENTER"), "1"),
        (keys("9 9") + keys("1 ENTER", PATIENCE_SECONDS + 1), "1"),
    ],
)
def test_what_a_reader_types(events, line):
    assert list(badges.typed(events)) == [line]


def test_an_unplugged_reader_is_out_of_service(door, ada, events, monkeypatch):
    """A queue stands in for the device, since making one takes the kernel's uinput."""
    presses, plugged_in, grabbed = queue.SimpleQueue(), threading.Event(), []

    class Reader:
        def __init__(self, path):
            if not plugged_in.is_set():
                raise OSError(errno.ENODEV, "No such device")

        def grab(self):
            grabbed.append(True)

        def read_loop(self):
            return iter(presses.get, None)

        def close(self):
            pass

    monkeypatch.setattr(evdev, "InputDevice", Reader)
    badges.listen(door, "reader")
    wait_until(lambda: events, "the reader is missed")
    assert (events[0].event, events[0].detail) == ("out_of_service", "reader")
    plugged_in.set()
    for press in keys(f"{' '.join(ADA)} ENTER"):
        presses.put(press)
    wait_until(lambda: stand(door, ada, 0.2)[-1].state == "accepted", "she is let in")
    assert grabbed
