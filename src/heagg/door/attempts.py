"""A door's attempts: from a stream of frames to one decision for each visitor.

The page only shows what this says. It never gets a score, or the result of a single frame.
"""

import threading
import time
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from typing import Literal

from PIL.Image import Image

from heagg.door.backoff import BackOff
from heagg.door.guidance import ADVICE, decoded, flaw_of_framing
from heagg.door.lock import Lock, LockError
from heagg.errors import HeaggError, InputError, PhotoError, UnavailableError
from heagg.terminal.terminal import Terminal

FRAMES = 3  # always all of them, or the number of queries would tell the server the decision
HOLD_SECONDS = 3  # how long a decision stays on the screen
ERROR_SECONDS = 6
ABSENCE_SECONDS = 3  # with no usable frame for this long, an attempt is dropped
PATIENCE_SECONDS = 10  # after this long, whoever was in a frame may have gone

State = Literal["idle", "checking", "accepted", "rejected", "spoof", "paused", "error"]


def decide(accepted: Sequence[bool]) -> bool:
    """The last frame must pass, so an attempt lets in no more strangers than one photo does.

    Any frame, or a majority, would let in more. docs/kiosk.md has the argument.
    """
    *earlier, last = accepted
    return last and any(earlier)


@dataclass(frozen=True)
class Screen:
    """`seconds` is how long it lasts, and `progress` the share of an attempt that is done."""

    state: State
    advice: str = ""
    seconds: float = 0
    progress: float = 0


class Door:
    def __init__(
        self,
        terminal: Terminal,
        group: str,
        back_off: BackOff,
        lock: Lock | None,
        complain: Callable[[Exception], None],
        clock: Callable[[], float] = time.monotonic,
    ) -> None:
        self._terminal, self._group, self._back_off, self._lock = terminal, group, back_off, lock
        self._complain, self._clock = complain, clock
        self._turn = threading.Lock()  # a second tab shares the attempt, and gains no tries
        self._attempt: list[bool] | None = None
        self._last_seen = self._held_until = clock()
        self._held = Screen("idle")

    def screen(self) -> Screen:
        with self._turn:
            return self._waiting() or Screen("idle")

    def see(self, frame: bytes) -> Screen:
        if not frame.startswith(b"\xff\xd8\xff"):  # a descriptor has no liveness to check
            raise InputError("a frame must be a JPEG")
        arrived = self._clock()
        with self._turn:
            try:
                return self._waiting() or self._advance(decoded(frame), arrived)
            except (HeaggError, OSError) as error:
                self._attempt = None
                self._complain(error)
                return self._hold(Screen("error", _cause(error), ERROR_SECONDS))

    def _waiting(self) -> Screen | None:
        if (seconds := self._held_until - self._clock()) > 0:
            return replace(self._held, seconds=seconds)
        if seconds := self._back_off.seconds_left():
            return Screen("paused", seconds=seconds)
        return None

    def _advance(self, frame: Image, arrived: float) -> Screen:
        if arrived - self._last_seen > ABSENCE_SECONDS:
            self._attempt = None
        if flaw := flaw_of_framing(frame):
            return self._progress(ADVICE[flaw])
        if self._attempt is None:  # the visitor is still stepping up, so this frame is not judged
            self._attempt, self._last_seen = [], self._clock()
            return self._await_frame()
        try:
            decision = self._terminal.verify(self._group, frame)
        except PhotoError as error:  # no query was sent, so the frame does not count
            if error.flaw is None:
                raise
            return self._progress(ADVICE[error.flaw])
        self._last_seen = self._clock()
        if decision.spoof:
            return self._reject("spoof")
        self._attempt.append(decision.accepted)
        if len(self._attempt) < FRAMES:
            return self._await_frame()
        return self._accept(arrived) if decide(self._attempt) else self._reject("rejected")

    def _await_frame(self) -> Screen:
        """The next query's key is made now, so that the last frame's decision does not wait."""
        self._terminal.prepare_key(self._group)
        return self._progress()

    def _progress(self, advice: str = "") -> Screen:
        if self._attempt is None:
            return Screen("idle", advice)
        return Screen("checking", advice, progress=len(self._attempt) / FRAMES)

    def _accept(self, arrived: float) -> Screen:
        self._attempt = None
        if self._clock() - arrived > PATIENCE_SECONDS:
            raise UnavailableError(f"the answer took over {PATIENCE_SECONDS} s, too late to use")
        self._back_off.accepted()
        if self._lock:
            self._lock()
        return self._hold(Screen("accepted", seconds=HOLD_SECONDS))

    def _reject(self, state: State) -> Screen:
        self._attempt = None
        self._back_off.rejected()
        return self._hold(Screen(state, seconds=HOLD_SECONDS))

    def _hold(self, screen: Screen) -> Screen:
        self._held, self._held_until = screen, self._clock() + screen.seconds
        return screen


def _cause(error: Exception) -> str:
    """For the wall. The error itself may name hosts and files, and goes to the log."""
    if isinstance(error, LockError):
        return "You were recognised, but the lock did not work."
    if isinstance(error, UnavailableError):
        return "The server is not answering."
    return "This door needs its administrator."
