"""How long a door waits after rejections. Neither a reload nor a restart shortens it."""

import time
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path

from heagg.files import write_atomically

WAITS = (0, 0, 0, 10, 20, 40, 80, 160, 300)  # seconds, by the number of rejections held
# Forgetting no faster than the longest wait means that pausing gains a stranger no tries.
FORGET_SECONDS = WAITS[-1]


class BackOff:
    def __init__(self, file: Path, clock: Callable[[], float] = time.monotonic) -> None:
        self._file, self._clock = file, clock  # one byte for each rejection
        self._rejections, self._last = 0, clock()
        with suppress(FileNotFoundError):
            saved = file.stat()
            self._rejections = min(saved.st_size, len(WAITS) - 1)
            self._last -= max(0, time.time() - saved.st_mtime)

    def seconds_left(self) -> float:
        return max(0, self._last + WAITS[self._rejections] - self._clock())

    def rejected(self) -> None:
        now = self._clock()
        held = max(0, self._rejections - int((now - self._last) // FORGET_SECONDS))
        self._rejections, self._last = min(held + 1, len(WAITS) - 1), now
        write_atomically(self._file, b"x" * self._rejections)

    def accepted(self) -> None:
        self._rejections = 0
        self._file.unlink(missing_ok=True)
