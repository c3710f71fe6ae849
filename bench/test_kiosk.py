"""What the kiosk adds to a warm verification."""

import os
import subprocess
import time
from contextlib import contextmanager
from importlib.resources import files
from queue import Queue
from statistics import median

import numpy as np
from starlette.responses import Response
from starlette.routing import Route

from bench.harness.groups import people
from bench.harness.rounds import record, timed
from heagg import Admin, Terminal
from heagg.door.attempts import Door
from heagg.door.backoff import BackOff
from heagg.pages.kiosk import door_page
from heagg.pages.site import Call, Page
from tests.door.scenes import alive, encoded, scene, served
from tests.pages.browser import flags, program, write_film
from tests.service.harness.processes import PATIENCE, kill_with_children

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
