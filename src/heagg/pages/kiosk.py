"""The kiosk: a door's camera page."""

from heagg.door.attempts import Door
from heagg.pages.site import Call, Page

MAX_FRAME_BYTES = 2**20


def door_page(door: Door, title: str) -> Page:
    calls = {
        "start": Call(lambda *_: {"title": title, "screen": door.screen()}),
        "frame": Call(lambda _, frame: door.see(frame), MAX_FRAME_BYTES),
    }
    return Page("kiosk", calls)
