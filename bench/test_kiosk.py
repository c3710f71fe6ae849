"""What the kiosk adds to a warm verification, and what its rule over frames does to errors."""

import os
import subprocess
import time
from contextlib import contextmanager
from importlib.resources import files
from queue import Queue
from statistics import median

import numpy as np
import pytest
from starlette.responses import Response
from starlette.routing import Route

from bench.conftest import ROOT
from bench.harness.groups import people
from bench.harness.rounds import record, timed
from heagg import Admin, Model, Terminal
from heagg.codes import Member, arrange, encode, fit_rule
from heagg.door.attempts import Door
from heagg.door.backoff import BackOff
from heagg.door.visitor import FRAMES, decide
from heagg.evaluation import held_out
from heagg.faces import DescriptorSet
from heagg.pages.kiosk import door_page
from heagg.pages.site import Call, Page
from tests.codes.populations import without_second_names
from tests.door.scenes import alive, encoded, scene, served
from tests.pages.browser import flags, program, write_film
from tests.service.harness.processes import PATIENCE, kill_with_children

LFW = ROOT.parent / "shared" / "data" / "lfw.npz"
MOST_RATIO = 1.5
# From reading the camera's frame to the decision in the page, on the page's own clock.
STOPWATCH = """
import { call as report } from "./api.js";
let start, shown;
const canvas = CanvasRenderingContext2D.prototype, draw = canvas.drawImage;
canvas.drawImage = function (...given) { start = performance.now(); draw.apply(this, given); };
new MutationObserver(() => {
    const { state } = document.body.dataset;
    if (shown === "checking" && state === "accepted") report("lap", performance.now() - start);
    shown = state;
}).observe(document.body, { attributeFilter: ["data-state"] });
"""


@contextmanager
def timed_kiosk(photo, folder):
    """A queue of the times. No Playwright: its watching of requests would be timed too."""
    laps, door = Queue(), Door(Terminal.open(), ["lab"], BackOff(folder / "rejections"))
    page = door_page(door, "lab")
    lap = Call(lambda _, body: laps.put(float(body)), 100)
    script = STOPWATCH + (files("heagg.pages") / "static" / "kiosk.js").read_text()
    write_film(folder / "camera.y4m", *map(alive, [photo] * 9 + [scene()] * 18))
    with served(Page(page.name, {**page.calls, "lap": lap})) as site:
        site.app.routes.insert(
            0, Route("/kiosk.js", Response(script, media_type="text/javascript"))
        )
        command = [program(), "--headless", f"--user-data-dir={folder}/profile", site.link]
        command += [*flags(folder / "camera.y4m"), "--auto-accept-camera-and-microphone-capture"]
        command += ["--no-sandbox"] * (hasattr(os, "geteuid") and os.geteuid() == 0)
        browser = subprocess.Popen(command, stderr=subprocess.DEVNULL)
        try:
            yield laps
        finally:
            kill_with_children(browser)


def test_frame_to_decision(benchmark, quick, portraits, tmp_path):
    Admin.open().enroll("lab", {"member": portraits[0], **people(99)}, descriptors="sface")
    photo, terminal, rounds = scene(portraits[0]), Terminal.open(), {"python": [], "kiosk": []}
    frame = encoded(photo)

    def one_round():
        """The Python calls run while the page shows its decision."""
        rounds["kiosk"].append({"total": laps.get(timeout=PATIENCE)})
        time.sleep(1)  # past the page's change of colour
        calls = [timed(terminal.verify, "lab", frame) for _ in range(6)][1:]
        assert all(decision.accepted for decision, _ in calls)
        rounds["python"].append({"total": median(ms for _, ms in calls)})

    benchmark.group = "kiosk"
    with timed_kiosk(photo, tmp_path) as laps:
        benchmark.pedantic(one_round, rounds=5 if quick else 21)
    record(benchmark, rounds)
    python, kiosk = (np.array([each["total"] for each in rounds[name]]) for name in rounds)
    low, ratio, high = np.quantile(kiosk / python, (0.25, 0.5, 0.75))
    print(f"\nPython {median(python):.1f} ms, kiosk {median(kiosk):.1f} ms")
    print(f"{ratio:.2f}× (quartiles {low:.2f} to {high:.2f})")
    assert ratio <= MOST_RATIO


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
    for _ in range(10 if quick else 200):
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
