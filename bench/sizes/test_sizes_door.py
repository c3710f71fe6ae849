"""The pages, spoof detection and watching, at three sizes."""

import json
import shutil
from contextlib import ExitStack
from itertools import cycle, islice

import cv2
import numpy as np
import onnx
import pytest
import urllib3
from PIL import Image

from bench.harness.groups import people
from bench.harness.processes import HEAGG, run
from bench.harness.rounds import timed
from heagg import Admin
from heagg.door.visitor import FRAMES
from tests.door.scenes import alive, ask, encoded, running, scene
from tests.liveness.networks import network, washed_out
from tests.pages.browser import DESKTOP, chromium, drop

MEMBERS = {"small": 100, "usual": 1000, "ten times": 10_000}
FRAME_SIDE = {"small": 240, "usual": 480, "ten times": 1520}  # the page sends the usual one
DROPPED_PHOTOS = {"small": 5, "usual": 50, "ten times": 500}
LABELLED_PHOTOS = {"small": 40, "usual": 100, "ten times": 1000}
NETWORK_MB = {"small": 0.2, "usual": 2, "ten times": 20}
USER_PHOTOS = {"small": 3, "usual": 20, "ten times": 200}
VIDEO_SECONDS = {"small": 2, "usual": 10, "ten times": 100}
VIDEO_SIZE = {"small": (640, 480), "usual": (1280, 720), "ten times": (4096, 2160)}
FRAME_RATE = 24


@pytest.fixture
def enter():
    with ExitStack() as stack:
        yield stack.enter_context


@pytest.fixture
def command(sized, tmp_path, monkeypatch):
    """Time a command as the row `name`, and give its output."""
    monkeypatch.chdir(tmp_path)

    def step(name, described, *words):
        figures, output = run(HEAGG, *words)
        sized(name, described, figures)
        return output

    return step


@pytest.fixture
def call(sized):
    def step(name, described, function, *arguments):
        result, ms = timed(function, *arguments)
        sized(name, described, {"total": ms})
        return result

    return step


def started(enter, *words):
    """The link of a page, once its process answers."""
    _, link = enter(running(*words, "--no-browser"))
    assert urllib3.request("GET", link, timeout=60).status == 200
    return link


def test_sizes_kiosk(benchmark, size, call, enter, portraits):
    members, side, photo = MEMBERS[size], FRAME_SIDE[size], scene(portraits[0])
    Admin.open().enroll("lab", {"member": portraits[0], **people(members - 1)}, descriptors="sface")
    Admin.open().enroll("few", {"member": portraits[0], **people(99)}, descriptors="sface")

    def decide(described, name, link, side=photo.width):
        *first, last = (encoded(alive(photo).resize((side, side))) for _ in range(FRAMES + 1))
        assert {ask(link, "frame", frame)["state"] for frame in first} == {"checking"}
        answer = call(f"Kiosk, {name}", described, ask, link, "frame", last)
        assert answer["state"] == "accepted"

    def visit():
        described = f"{members:,} members"
        link = call("`heagg kiosk`, to start", described, started, enter, "kiosk", "lab")
        decide(described, "the deciding frame", link)
        link = started(enter, "kiosk", "few")
        decide(f"{side:,}×{side:,}", "the deciding frame, by its size", link, side)

    benchmark.pedantic(visit)


def test_sizes_console(benchmark, size, call, enter, portraits, tmp_path):
    members, photos = MEMBERS[size], DROPPED_PHOTOS[size]
    Admin.open().enroll("lab", people(members), descriptors="sface")
    newcomer = shutil.copy(portraits[0], tmp_path / "newcomer.jpg")
    (folder := tmp_path / "photos").mkdir()
    for number, portrait in zip(range(photos), cycle(portraits)):
        shutil.copy(portrait, folder / f"{number}.jpg")
    tab = enter(enter(chromium(tmp_path)).tab("about:blank", viewport=DESKTOP))

    def until(selector, text):
        """Looked for at every paint, where Playwright's own waits back off to a second."""
        shows = "([s, text]) => document.querySelector(s)?.textContent.includes(text)"
        tab.wait_for_function(shows, arg=[selector, text])

    def listing(link):
        tab.goto(link)
        until("#count", f"{members:,} members")

    def search():
        tab.fill("#search", f"person-0-{members - 1}")
        assert tab.locator("#members li").count() == 1

    def enrol(path, count, outcome):
        drop(tab, path)
        until("#selected", f" in {count} photo")
        tab.dispatch_event("#enrol-files", "click")
        until("#notice-title", outcome)

    def remove():
        tab.dispatch_event("#remove", "click")
        until("#count", f"{members:,} members")

    def session():
        described = f"{members:,} members"
        link = call("`heagg console`, to start", described, started, enter, "console")
        call("Console, open and list", described, listing, link)
        call("Console, search", described, search)
        call("Console, enrol one photo", described, enrol, newcomer, 1, "added newcomer.")
        tab.click("#members .remove")
        call("Console, remove one", described, remove)
        tab.select_option("#group", "")
        tab.fill("#new-group", "new")
        call("Console, enrol a folder", f"{photos} photos", enrol, folder, photos, "added 0")
        assert len(Admin.open().members("new")) == photos

    benchmark.pedantic(session)


def test_sizes_choosing_a_detector(benchmark, size, command):
    side, described = 80, f"a network of {NETWORK_MB[size]} MB"
    model = network("flat = Flatten(x)\n y = MatMul(flat, w)")
    shape = 3 * side**2, round(NETWORK_MB[size] * 1e6 / (12 * side**2))
    weights = np.random.default_rng(0).standard_normal(shape, np.float32)
    model.graph.initializer.append(onnx.numpy_helper.from_array(weights, "w"))
    onnx.save(model, "network.onnx")
    stated = ["--crop=box", f"--size={side}", "--channels=rgb", "--output=mean", "--threshold=1"]

    def step(name, *words):
        return command(f"`heagg liveness {name}`", described, "liveness", name, *words)

    def life():
        assert "Wrote" in step("import", "network.onnx", "-o", "detector.onnx", *stated)
        assert "now checks" in step("use", "detector.onnx")
        assert json.loads(step("status", "--json"))["size"] == side
        assert "now accepts" in step("off")

    benchmark.pedantic(life)


def test_sizes_fitting_a_detector(benchmark, size, quick, command, portraits, tmp_path):
    photos = LABELLED_PHOTOS[size]
    for number, portrait in zip(range(photos // 2), cycle(portraits)):
        live = scene(portrait)
        for kind, image in {"live": live, "prints": washed_out(live)}.items():
            (folder := tmp_path / "frames" / kind / str(number // 5)).mkdir(0o700, True, True)
            image.save(folder / f"{number}.jpg", quality=90)
    labelled = "--live", "frames/live", "--spoof", "frames/prints"

    def step(name, *words):
        row = f"`heagg liveness {name}`"
        return json.loads(command(row, f"{photos:,} photos", "liveness", name, *words, "--json"))

    def life():
        assert step("train", *labelled, "-o", "trained.onnx")["auc"]["value"] > 0.9
        assert step("evaluate", "trained.onnx", *labelled)["hter"]["value"] < 0.1
        assert step("calibrate", "trained.onnx", *labelled, "-o", "a.onnx")["hter"]["value"] < 0.1
        if not quick:  # it would load PyTorch and export once more
            adapted = step("adapt", "trained.onnx", "frames", "-o", "b.onnx")
            assert 0.4 < adapted["live_after"] / adapted["photos"] < 0.6

    benchmark.pedantic(life)


def film(path, portrait, size, seconds):
    """A face that sways in front of a wall."""
    width, height = size
    face = Image.new("RGB", size, "grey")
    face.paste(scene(portrait).resize((height, height)), ((width - height) // 2, 0))
    poses = [np.roll(np.array(face)[..., ::-1], shift, axis=1) for shift in (0, 2, 4, 2)]
    writer = cv2.VideoWriter(path, cv2.VideoWriter.fourcc(*"mp4v"), FRAME_RATE, size)
    for pose in islice(cycle(poses), FRAME_RATE * seconds):
        writer.write(pose)
    writer.release()


def test_sizes_watch(benchmark, size, command, portraits, tmp_path):
    photos, seconds, pixels = USER_PHOTOS[size], VIDEO_SECONDS[size], VIDEO_SIZE[size]
    (folder := tmp_path / "user").mkdir()
    for number in range(photos):
        scene(portraits[0]).rotate(number % 9 - 4).save(folder / f"{number}.jpg")
    film("long.mp4", portraits[0], VIDEO_SIZE["small"], seconds)
    film("large.mp4", portraits[0], pixels, VIDEO_SECONDS["small"])
    long, large = f"{seconds} s of 640×480", "{} s of {}×{}".format(VIDEO_SECONDS["small"], *pixels)

    def step(name, described, *words):
        return json.loads(command(name, described, "watch", *words, "--json"))

    def life():
        assert step("`heagg watch enroll`", f"{photos} photos", "enroll", folder)["faces"] == photos
        for name, described, video in ("length", long, "long.mp4"), ("size", large, "large.mp4"):
            event = step(f"`heagg watch`, by a video's {name}", described, "--video", video)
            assert event["state"] == "present"
        command("`heagg watch forget`", f"a profile of {photos} photos", "watch", "forget")
        enrolled = step("`heagg watch enroll --video`", large, "enroll", "--video", "large.mp4")
        assert enrolled["faces"] == 2 * VIDEO_SECONDS["small"]

    benchmark.pedantic(life)
