"""What a door costs: from its deciding frame to its lock, with nobody there, and in memory."""

import itertools
import time
from contextlib import closing
from statistics import median

import numpy as np
import psutil
import pytest
from PIL import Image

from bench.harness.groups import people
from bench.harness.rounds import timed
from heagg.door.attempts import FRAME_RATE, Door
from heagg.door.backoff import BackOff
from heagg.door.camera import read_frames
from heagg.door.events import Controller
from heagg.door.feed import VideoClock, play
from heagg.door.guidance import Zone
from heagg.door.visitor import FRAMES
from heagg.faces.detection.search import find_faces
from heagg.faces.photo import open_photo
from heagg.terminal import visit
from tests.door.scenes import alive, recording, scene
from tests.service.harness.sites import Site

ZONE = Zone(0.15)
MOST_RATIO, MOST_IDLE_SHARE, MOST_GROWTH = 1.2, 0.2, 0.02


class Stopwatch(Controller):
    def __init__(self):
        self.runs, self.time = 0, None

    def unlock(self, badge):
        self.runs, self.time = self.runs + 1, time.perf_counter()


@pytest.fixture
def door(portraits, tmp_path):
    """An installed terminal, with a group of 100 on a server on loopback."""
    with closing(Site(tmp_path, tmp_path / "server.db")) as site:
        site.open().admin.enroll("lab", {"member": portraits[0], **people(99)}, descriptors="sface")
        terminal, clock = site.door("front", "lab", budget=10**6), VideoClock()
        back_off = BackOff(tmp_path / "rejections", clock)
        yield Door(terminal, ["lab"], back_off, [Stopwatch()], clock=clock, zone=ZONE)


def show(door, frame, seconds=1 / FRAME_RATE):
    door.clock.seconds += seconds
    return door.see(frame)


def leave(door, wall):
    for _ in range(2):
        show(door, alive(wall), 2)


@pytest.mark.parametrize("frame_size", [(640, 480), (1920, 1080)], ids=["480p", "1080p"])
def test_deciding_frame_to_lock(quick, portraits, door, frame_size):
    (width, height), (lock,) = frame_size, door.controllers
    wall = scene().resize(frame_size)
    (view := wall.copy()).paste(
        scene(portraits[0]).resize((height,) * 2), ((width - height) // 2, 0)
    )
    to_lock, plain = [], []
    for visits in range(1, 12 if quick else 62):
        for _ in range(FRAMES):
            show(door, alive(view))
        frame, start = alive(view), time.perf_counter()
        assert show(door, frame).state == "accepted" and lock.runs == visits
        to_lock.append(1000 * (lock.time - start))
        plain.append(timed(door.terminal.verify, "lab", frame)[1])
        leave(door, wall)
    low, ratio, high = np.quantile(np.divide(to_lock, plain), (0.25, 0.5, 0.75))
    print(f"\nTo the lock {median(to_lock):.1f} ms, a verification {median(plain):.1f} ms")
    print(f"{ratio:.2f}× (quartiles {low:.2f} to {high:.2f})")
    assert ratio <= MOST_RATIO


def test_an_empty_scene(quick, door, tmp_path):
    """Processor time for H.264 at 1080p and 25 frames a second. Both sides decode it."""
    rng, seconds = np.random.default_rng(0), 2 if quick else 10
    room = Image.fromarray(rng.integers(60, 200, (27, 48, 3), np.uint8)).resize((1920, 1080))
    grain = [rng.normal(0, 2, (1080, 1920, 1)) for _ in range(11)]
    takes = itertools.cycle([Image.fromarray(np.uint8(room + each)) for each in grain])
    video = recording(
        tmp_path / "empty.mp4", (room, seconds), rate=25, take=lambda _: next(takes), bits=4 * 10**6
    )
    door.tell = (events := []).append
    door.see(room)

    start = time.process_time()
    play(door, video, door.clock)
    idle, start = time.process_time() - start, time.process_time()
    for _, frame in read_frames(video, 25):
        with open_photo(frame) as photo:
            assert not find_faces(photo)[0]
    finding = time.process_time() - start
    print(f"\nCores: the door {idle / seconds:.3f}, finding faces {finding / seconds:.3f}")
    print(f"{idle / finding:.2f} of it")
    assert [each.event for each in events] == ["ready"] and idle <= MOST_IDLE_SHARE * finding


def test_memory_over_many_visits(quick, portraits, door, monkeypatch):
    """Every query is real. To save an hour, 19 visits in 20 reuse what the face networks gave."""
    visits, (lock,) = 200 if quick else 10_000, door.controllers
    member, stranger, wall = scene(portraits[0]), scene(portraits[-1]), scene()
    takes = {id(each): [alive(each) for _ in range(9)] for each in (member, stranger, wall)}
    results, moments, resident = {}, itertools.count(), []

    def remembered(function):
        def call(first, frame, *rest, **named):
            if number % 20 == 0 or (function, id(frame)) not in results:
                results[function, id(frame)] = function(first, frame, *rest, **named)
            return results[function, id(frame)]

        return call

    monkeypatch.setattr(Zone, "glance", remembered(Zone.glance))
    monkeypatch.setattr(visit, "describe_if_live", remembered(visit.describe_if_live))
    for number in range(1, visits + 1):
        for view in [stranger if number % 3 == 0 else member] * (FRAMES + 1) + [wall] * 2:
            show(door, takes[id(view)][next(moments) % 9], 2 if view is wall else 1 / FRAME_RATE)
        if number % (visits // 10) == 0:
            resident.append(psutil.Process().memory_info().rss / 2**20)
    print(f"\nMiB after each tenth of {visits:,} visits:", *(f"{each:.1f}" for each in resident))
    assert lock.runs == visits - visits // 3
    assert resident[-1] <= (1 + MOST_GROWTH) * resident[1]
