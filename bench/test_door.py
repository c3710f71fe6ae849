"""What a door costs in time and memory, and what its rule over frames does to errors."""

import itertools
import time
from contextlib import closing
from statistics import median

import numpy as np
import psutil
import pytest
from PIL import Image

from bench.conftest import ROOT
from bench.harness.groups import people
from bench.harness.rounds import timed
from heagg import Model, Terminal
from heagg.codes import Member, arrange, encode, fit_rule
from heagg.door.attempts import FRAME_RATE, Door
from heagg.door.backoff import BackOff
from heagg.door.camera import read_frames
from heagg.door.events import Controller
from heagg.door.feed import VideoClock, play
from heagg.door.guidance import Zone
from heagg.door.visitor import FRAMES, decide
from heagg.evaluation import held_out
from heagg.faces import DescriptorSet
from heagg.faces.detection.detector import detect
from heagg.faces.detection.search import find_faces
from heagg.faces.photo import open_photo
from heagg.terminal import visit
from tests.codes.populations import without_second_names
from tests.door.scenes import alive, recording, scene
from tests.service.harness.sites import Site

LFW = ROOT.parent / "shared" / "data" / "lfw.npz"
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
    rng, seconds = np.random.default_rng(0), 2 if quick else 6
    room = Image.fromarray(rng.integers(60, 200, (27, 48, 3), np.uint8)).resize((1920, 1080))
    grain = [rng.normal(0, 2, (1080, 1920, 1)) for _ in range(11)]
    takes = itertools.cycle([Image.fromarray(np.uint8(room + each)) for each in grain])
    video = recording(
        tmp_path / "empty.mp4", (room, seconds), rate=25, take=lambda _: next(takes), bits=4 * 10**6
    )
    door.tell = (events := []).append
    door.see(room)

    def search(frame):
        with open_photo(frame) as photo:
            return find_faces(photo)[0]

    def cores(find=None):
        start = time.process_time()
        if find:
            assert not any(find(frame) for _, frame in read_frames(video, 25))
        else:
            play(door, video, door.clock)
        return (time.process_time() - start) / seconds

    idle, searching = cores(), cores(search)
    one_pass = cores(lambda frame: detect(Image.fromarray(frame).reduce(3)))
    print(f"\nThe door takes {idle:.3f} cores")
    print(f"{idle / searching:.2f} of searching every frame as a photo is searched")
    print(f"{idle / one_pass:.2f} of one pass of the detector over every frame at 640×360")
    assert [each.event for each in events] == ["ready"] and idle <= MOST_IDLE_SHARE * searching


def test_memory_over_many_visits(quick, portraits, door, monkeypatch):
    """With --quick, nine visits in ten reuse what the networks and the server last gave."""
    visits, (lock,) = 10_000, door.controllers
    member, stranger, wall = scene(portraits[0]), scene(portraits[-1]), scene()
    takes = {id(each): [alive(each) for _ in range(11)] for each in (member, stranger, wall)}
    moments, resident = {key: itertools.cycle(each) for key, each in takes.items()}, []

    def reuse(owner, name):
        function, results = getattr(owner, name), {}

        def call(*given, **named):
            if number % 10 == 0 or id(frame) not in results:
                results[id(frame)] = function(*given, **named)
            return results[id(frame)]

        monkeypatch.setattr(owner, name, call)

    if quick:
        for step in (Zone, "observe"), (visit, "describe_if_live"), (Terminal, "search"):
            reuse(*step)
        reuse(Terminal, "prepare_key")
    for number in range(1, visits + 1):
        for view in [stranger if number % 3 == 0 else member] * (FRAMES + 1) + [wall] * 2:
            frame = next(moments[id(view)])
            show(door, frame, 2 if view is wall else 1 / FRAME_RATE)
        if number % (visits // 10) == 0:
            resident.append(psutil.Process().memory_info().rss / 2**20)
            print(f"{resident[-1]:.1f} MiB after {number:,} visits", flush=True)
    assert lock.runs == visits - visits // 3
    assert resident[-1] <= (1 + MOST_GROWTH) * resident[0]


RULES = {
    "One frame": lambda frames: frames[-1],
    "Any of three": any,
    "Two of three": lambda frames: sum(frames) >= 2,
    "The door's": lambda frames: decide([{"lab"} if each else set() for each in frames]),
    "All three": all,
}


@pytest.mark.parametrize("photos", [1, 3])
def test_rules_over_frames(quick, photos):
    """Frames are separate photos, and so differ far more than a camera's do."""
    if not LFW.exists():
        pytest.skip(f"needs {LFW}")
    lfw, model = without_second_names(held_out(DescriptorSet.load(LFW))), Model.default()
    rng, far, size = np.random.default_rng(0), 0.001, 100
    names, counts = np.unique(lfw.person, return_counts=True)
    rows = [np.flatnonzero(lfw.person == name)[:12] for name in names[counts >= FRAMES]]
    faces = [lfw.descriptors[each] for each in rows]
    probes = [model.probes(each) for each in faces]
    eligible = np.flatnonzero([len(each) >= photos + FRAMES for each in rows])
    # By person, for strangers and for members: the attempts, then those that each rule accepts.
    tally = np.zeros((len(rows), 2, 1 + len(RULES)))
    for _ in range(50 if quick else 200):
        chosen = rng.choice(eligible, size, replace=False)
        orders = [rng.permutation(len(each)) for each in rows]
        members = [Member(str(one), faces[one][orders[one][-photos:]]) for one in chosen]
        layout = arrange(model, members, 4)
        codes = encode(model, layout, range(len(layout.codes))).astype(np.float32)
        limits = fit_rule(model, layout, far)
        opened = [(probe.query @ codes.T >= limits.cutoffs(probe)).any(axis=1) for probe in probes]
        passed = np.array(
            [each[order[:FRAMES]] for each, order in zip(opened, orders, strict=True)]
        )
        for one, frames in enumerate(passed.reshape(-1, FRAMES).tolist()):
            tally[one, int(one in chosen)] += [1, *(rule(frames) for rule in RULES.values())]

    resampled = [tally[rng.integers(len(rows), size=len(rows))].sum(axis=0) for _ in range(1000)]
    rates = np.array([each[:, 1:] / each[:, :1] for each in (tally.sum(axis=0), *resampled)])
    low, high = np.quantile(rates[1:], (0.025, 0.975), axis=0)
    print(f"\n{len(rows)} people; strangers' and members' attempts: {tally.sum(axis=0)[:, 0]}")
    for index, name in enumerate(RULES):
        strangers, members = np.array([rates[0], low, high])[:, :, index].T
        cells = "{:.2f} ({:.2f}–{:.2f}) | {:.3f} ({:.3f}–{:.3f})".format(*strangers / far, *members)
        print(f"| {name} | {cells} |")
    assert rates[0, 0, list(RULES).index("The door's")] <= far
