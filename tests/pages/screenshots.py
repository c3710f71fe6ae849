"""`python -m tests.pages.screenshots FOLDER` photographs each screen at two sizes.

The camera sees a drawing, and the kiosk is told which screen to show. `kiosk.png` is the docs'.
"""

import sys
import tempfile
from pathlib import Path

import numpy as np
from PIL import Image, ImageDraw
from playwright.sync_api import expect

from heagg import Admin
from heagg.codes import generate_people
from heagg.door.events import Screen
from heagg.pages.console import console_page
from heagg.pages.site import Call, Page
from tests.door.scenes import SIDE, served
from tests.pages.browser import DESKTOP, PHONE, chromium, drop

SCREENS = [
    Screen("idle"),
    Screen("checking", progress=2 / 3),
    Screen("accepted"),
    Screen("rejected"),
    Screen("spoof"),
    Screen("done"),
    Screen("paused", seconds=40),
    Screen("error", "You were recognised, but the lock did not work."),
]
NAMES = ["Ada Lovelace", "Grace Hopper", "Emmy Noether", "Émilie du Châtelet", "<script>"]


def drawing():
    image = Image.new("RGB", (1000, 1000), "#c9dae0")
    pen = ImageDraw.Draw(image)
    pen.ellipse((110, 790, 890, 1400), "#54798c")
    pen.rounded_rectangle((420, 600, 580, 860), 70, "#7d9cab")
    pen.ellipse((310, 230, 690, 730), "#8eabb8")
    return image.resize((SIDE, SIDE), Image.Resampling.LANCZOS)


def kiosk(browser, out, size, viewport):
    for screen in SCREENS:
        start = Call(lambda *_: {"title": "Laboratory"})
        page = Page("kiosk", {"start": start, "frame": Call(lambda *_, s=screen: s, 2**20)})
        with served(page) as site, browser.tab(site.link, viewport=viewport) as tab:
            expect(tab.locator("body")).to_have_attribute("data-state", screen.state)
            tab.wait_for_timeout(600)
            tab.screenshot(path=out / f"{size}-{screen.state}.png")


def console(browser, out, size, viewport, folder):
    admin, faces = Admin.open(folder / size), generate_people(6, 3, np.random.default_rng(0))
    admin.enroll("Laboratory", dict(zip(NAMES, faces, strict=False)), descriptors="sface")
    np.save(folder / "Mary Somerville.npy", faces[-1, 0])
    drawing().save(folder / "visitor.jpg")
    with served(console_page(admin)) as site, browser.tab(site.link, viewport=viewport) as tab:
        tab.click("#start-camera")
        expect(tab.locator("#sitting")).to_be_visible()
        drop(tab, folder / "Mary Somerville.npy", folder / "visitor.jpg")
        tab.click("#enrol-files")
        expect(tab.locator("#actions button")).to_be_visible()
        tab.wait_for_timeout(1000)
        tab.screenshot(path=out / f"{size}-console.png", full_page=True)
        tab.click("#actions button")
        tab.click("#stop-camera")
        tab.emulate_media(color_scheme="dark")
        tab.get_by_label("Remove <script>").click()
        tab.screenshot(path=out / f"{size}-removal.png")


def main(out):
    out.mkdir(exist_ok=True)
    with tempfile.TemporaryDirectory() as folder, chromium(Path(folder)) as browser:
        browser.point_at(drawing())
        for size, viewport in {"phone": PHONE, "desktop": DESKTOP}.items():
            kiosk(browser, out, size, viewport)
            console(browser, out, size, viewport, Path(folder))
    step = PHONE["width"] + 24
    row = Image.new("RGBA", (3 * step - 24, PHONE["height"]))
    for index, state in enumerate(("checking", "accepted", "rejected")):
        row.paste(Image.open(out / f"phone-{state}.png"), (index * step, 0))
    row.save(out / "kiosk.png", optimize=True)


if __name__ == "__main__":
    main(Path(sys.argv[1]))
