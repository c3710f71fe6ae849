"""Chromium, with its own fake camera playing a file."""

import shutil
from contextlib import contextmanager

from playwright.sync_api import expect, sync_playwright

from tests.door.scenes import SIDE, TAKES, alive, scene
from tests.service.harness.processes import PATIENCE

PHONE, DESKTOP = {"width": 390, "height": 780}, {"width": 1280, "height": 720}
_FLAGS = [
    "--disable-gpu",
    "--disable-quic",
    "--no-first-run",
    "--disable-background-networking",
    "--disable-component-update",
    "--disable-sync",
    "--use-fake-device-for-media-stream",
]


def write_film(film, *images):
    parts = [f"YUV4MPEG2 W{SIDE} H{SIDE} F5:1 Ip A1:1 C420jpeg\n".encode()]
    for image in images:
        luma, *colours = image.convert("YCbCr").split()
        planes = [luma.point(lambda value: 16 + value * 219 // 255)]
        planes += [colour.reduce(2) for colour in colours]
        parts += [b"FRAME\n", *(plane.tobytes() for plane in planes)]
    draft = film.with_suffix(".draft")
    draft.write_bytes(b"".join(parts))
    draft.replace(film)


def program():
    found = shutil.which("chromium") or shutil.which("chromium-browser")
    assert found, "run tests/pages/install-chromium.sh"
    return found


def flags(film):
    return [*_FLAGS, f"--use-file-for-fake-video-capture={film}"]


class Browser:
    def __init__(self, chromium, film):
        self._chromium, self._film = chromium, film

    def freeze_on(self, image):
        write_film(self._film, image)

    def point_at(self, *images):
        """From the next time that a page starts the camera. Each is seen for TAKES frames."""
        write_film(self._film, *(alive(each) for each in images for _ in range(TAKES)))

    @contextmanager
    def tab(self, link, camera=True, viewport=PHONE, **options):
        """It fails on a script's error, a breach of the content policy, or an outside request."""
        permissions, faults = ["camera"] if camera else [], []
        context = self._chromium.new_context(permissions=permissions, viewport=viewport, **options)
        context.set_default_timeout(1000 * PATIENCE)
        page = context.new_page()
        page.on("pageerror", faults.append)
        page.on("dialog", faults.append)
        page.on("console", lambda line: "violates" in line.text and faults.append(line.text))
        local = ("http://127.0.0.1:", "file:")
        page.on("request", lambda sent: sent.url.startswith(local) or faults.append(sent.url))
        try:
            page.goto(link)
            yield page
        finally:
            context.close()
        assert not faults


@contextmanager
def chromium(folder):
    film = folder / "camera.y4m"
    expect.set_options(timeout=1000 * PATIENCE)
    with sync_playwright() as playwright:
        options = [*flags(film), "--deny-permission-prompts"]
        browser = Browser(playwright.chromium.launch(executable_path=program(), args=options), film)
        browser.point_at(scene())
        yield browser


def drop(page, *paths):
    """As from a file manager, folders too."""
    expect(page.locator("#choose-files")).to_be_enabled()
    session = page.context.new_cdp_session(page)
    data = {"items": [], "files": list(map(str, paths)), "dragOperationsMask": 1}
    for step in ("dragEnter", "dragOver", "drop"):
        session.send("Input.dispatchDragEvent", {"type": step, "x": 100, "y": 300, "data": data})
