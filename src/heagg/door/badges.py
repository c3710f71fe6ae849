"""Badges and PINs, from a reader that types them as a keyboard does, or from standard input."""

import os
import re
import threading
import time
from collections.abc import Iterable, Iterator
from contextlib import closing
from importlib.util import find_spec
from typing import TYPE_CHECKING

from heagg.door.attempts import PATIENCE_SECONDS, Door
from heagg.door.events import ReaderError
from heagg.errors import HeaggError, InputError
from heagg.people import clean_badge

if TYPE_CHECKING:
    from evdev import InputEvent

STANDARD_INPUT = "-"
_LONGEST_LINE = 256
_RECONNECT_SECONDS = 1


def listen(door: Door, reader: str) -> None:
    """Show the door each badge, from a thread. While the reader is away, it is out of service."""
    if reader == STANDARD_INPUT:
        threading.Thread(target=_follow_input, args=[door], daemon=True).start()
    elif find_spec("evdev"):
        threading.Thread(target=_follow_device, args=[door, reader], daemon=True).start()
    else:
        raise HeaggError(
            'a USB reader needs Linux and evdev: in a clone of heagg, pip install ".[badges]"'
        )


def from_input(door: Door) -> Iterator[str]:
    """Give the badges on standard input, one to a line."""
    # Not sys.stdin, whose lock a thread would still hold when the program ends.
    with os.fdopen(os.dup(0), encoding="utf-8-sig", errors="replace") as lines:
        yield from _badges(door, iter(lambda: lines.readline(_LONGEST_LINE), ""))


def typed(events: Iterable[InputEvent]) -> Iterator[str]:
    """Give each line of digits and letters. Escape, a keypad's * or a pause starts it anew."""
    from evdev import ecodes

    line, last = "", 0.0
    for event in events:
        if event.type != ecodes.EV_KEY or event.value != 1:  # not a key going down
            continue
        key = str(ecodes.KEY.get(event.code))
        if event.timestamp() - last > PATIENCE_SECONDS or key in ("KEY_ESC", "KEY_KPASTERISK"):
            line = ""
        last = event.timestamp()
        if key in ("KEY_ENTER", "KEY_KPENTER"):
            yield line
            line = ""
        elif key == "KEY_BACKSPACE":
            line = line[:-1]
        elif character := re.fullmatch("KEY_(?:KP)?([0-9A-Z])", key):
            line = (line + character[1])[:_LONGEST_LINE]


def _follow_device(door: Door, path: str) -> None:
    from evdev import InputDevice

    while True:
        try:
            with closing(InputDevice(path)) as device:
                device.grab()  # or it would type the badge at a login prompt too
                door.report("reader", None)
                for badge in _badges(door, typed(device.read_loop())):
                    door.show_badge(badge)
        except OSError as error:
            hint = "give its path under /dev/input/by-id, and join the group `input`"
            door.report("reader", ReaderError(f"the reader {path}: {error.strerror}", hint))
        time.sleep(_RECONNECT_SECONDS)


def _follow_input(door: Door) -> None:
    for badge in from_input(door):
        door.show_badge(badge)
    time.sleep(PATIENCE_SECONDS)  # the last badge has its turn
    door.report("reader", ReaderError("standard input has ended, so no more badges can come"))


def _badges(door: Door, lines: Iterable[str]) -> Iterator[str]:
    for line in filter(None, map(str.strip, lines)):
        try:
            yield clean_badge(line)
        except InputError:  # its message may quote most of someone's PIN
            door.complain(InputError("the reader gave something that is no badge or PIN"))
