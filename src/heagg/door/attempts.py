"""A door's rules: from a stream of frames to one decision for each visit.

A page only shows what this says. It never gets a score, or the result of a single frame.
"""

import math
import threading
import time
from collections.abc import Callable, Sequence
from dataclasses import dataclass

from PIL.Image import Image

from heagg.door.backoff import BackOff
from heagg.door.events import CameraError, Controller, Event, Kind, Outcome, Screen, cause_of
from heagg.door.guidance import ADVICE, OVAL, FreezeDetector, Zone
from heagg.door.visitor import FRAMES, Visitor, decide
from heagg.errors import Flaw, HeaggError, UnavailableError
from heagg.terminal.terminal import Terminal

FRAME_RATE = 5  # a second: far enough apart for the frames of an attempt to differ
HOLD_SECONDS = 3  # how long a decision stays on the screen
ERROR_SECONDS = 6
LEAVING_SECONDS = 1.5  # with nobody in view for this long, the visit is over
STALE_SECONDS = 3  # with no usable frame for this long, an attempt is dropped
PATIENCE_SECONDS = 10  # after this long, whoever was in a frame or showed a badge may have gone


@dataclass
class Door:
    """Turns frames and badges into decisions, events and unlocks.

    Threads can share one. A second tab shares the visit, and gains no tries.
    """

    terminal: Terminal
    groups: Sequence[str]
    back_off: BackOff
    controllers: Sequence[Controller] = ()
    tell: Callable[[Event], None] = lambda _: None
    complain: Callable[[Exception], None] = lambda _: None
    clock: Callable[[], float] = time.monotonic
    zone: Zone = OVAL
    takes_badges: bool = False

    def __post_init__(self) -> None:
        self._turn, self._freezes, self._visitor = threading.RLock(), FreezeDetector(), Visitor()
        self._started = self._last_frame = self.clock()
        self._empty_since: float | None = None
        self._badge: tuple[str, float] | None = None  # shown, and not yet used
        self._faults: dict[str, tuple[Exception, float]] = {}  # by source, each until a time
        self._announced: str | None = None

    def see(self, frame: Image, taken: float | None = None) -> Screen:
        """Take the next frame, which was `taken` at that time of the door's clock, or just now."""
        taken = self.clock() if taken is None else taken
        with self._turn:
            flaw = None
            try:
                flaw = self._advance(frame, taken)
            except (HeaggError, OSError) as error:
                self.report("attempt", error, ERROR_SECONDS)
            self._last_frame = self.clock()
            return self._screen(flaw)

    def show_badge(self, badge: str) -> None:
        """Take a badge or PIN for the next attempt. The same one again is a retry if it failed."""
        with self._turn:
            visitor, now = self._visitor, self.clock()
            is_over = visitor.outcome in ("rejected", "spoof") and not self._is_holding()
            if badge != visitor.badge or is_over:
                self._badge = badge, now + PATIENCE_SECONDS

    def awaits_badge(self) -> bool:
        """Whether someone is at the door who has yet to show a badge."""
        with self._turn:
            return self._empty_since is None and self._needs_badge()

    def report(self, source: str, error: Exception | None, seconds: float = math.inf) -> None:
        """Put the door out of service, until `source` reports no error or `seconds` have passed."""
        with self._turn:
            if error:
                self._faults[source], self._visitor.frames = (error, self.clock() + seconds), None
                self._announce()
            else:
                self._faults.pop(source, None)

    def seconds_without_frames(self) -> float:
        with self._turn:
            return self.clock() - self._last_frame

    def _advance(self, frame: Image, taken: float) -> Flaw | None:
        observation = self.zone.observe(frame)
        is_repeat = self._freezes.is_repeat(observation, taken)
        self.report("camera", self._freezes.error)
        self._announce()  # here, since a door is not ready until it has a frame
        self._follow(observation.face is not None, taken)
        if self._badge and taken > self._badge[1]:
            self._badge = None
        # A frozen picture may flicker at each key frame, and that must not add up to an attempt.
        if self._freezes.is_stuck(taken) or taken - self._visitor.active > STALE_SECONDS:
            self._visitor.frames = None
        if is_repeat or self._fault() or self.back_off.seconds_left():
            return None
        flaw = observation.flaw or self._judge(frame, taken)
        visitor = self._visitor
        if flaw and observation.face and not visitor.outcome and flaw not in visitor.advised:
            visitor.advised.add(flaw)
            self._emit("advice", flaw)
        return flaw

    def _follow(self, is_present: bool, taken: float) -> None:
        """End the visit after frames that show nobody. Missing frames do not count."""
        if is_present:
            self._empty_since = None
        elif self._empty_since is None:
            self._empty_since = taken
        elif taken - self._empty_since >= LEAVING_SECONDS:
            self._visitor = Visitor()

    def _judge(self, frame: Image, taken: float) -> Flaw | None:
        if self._badge and self._visitor.outcome != "accepted":
            self._visitor, self._badge = Visitor(self._badge[0]), None
        visitor = self._visitor
        if self.takes_badges and not visitor.badge:
            return None
        if visitor.frames is None and not visitor.outcome:  # still stepping up, so not judged
            visitor.frames = []
            self._await_frame()
            return None
        visit = next(self.terminal.visits([frame], self.groups))
        if visit.refusal:  # no query was sent, so the frame does not count
            if visit.refusal.flaw is None:
                raise visit.refusal
            return visit.refusal.flaw
        face = visit.descriptor()
        if visitor.frames is None:
            if visitor.is_replaced_by(face):
                self._visitor = Visitor()
        elif not visitor.is_like(face):
            self._visitor = Visitor()
        elif visit.is_spoof:
            visitor.remember(face)
            self._end("spoof", taken)
        else:
            visitor.remember(face)
            matches = self.terminal.search(visit, self.groups, badge=visitor.badge)
            visitor.frames.append({match.group for match in matches})
            if len(visitor.frames) < FRAMES:
                self._await_frame()
            else:
                self._end("accepted" if decide(visitor.frames) else "rejected", taken)
        return None

    def _await_frame(self) -> None:
        """Make the next query's key now, so that the last frame's decision does not wait."""
        self.terminal.prepare_key(self.groups[0])
        self._visitor.active = self.clock()

    def _end(self, outcome: Outcome, taken: float) -> None:
        visitor = self._visitor
        if outcome == "accepted":
            if self.clock() - taken > PATIENCE_SECONDS:
                raise UnavailableError(
                    f"the answer took over {PATIENCE_SECONDS} s, too late to use"
                )
            for controller in self.controllers:
                controller.check()
        # Before the lock runs: one that fails may have opened, and must not run again.
        visitor.frames, visitor.outcome, visitor.active = None, outcome, -math.inf
        if outcome == "accepted":
            for controller in self.controllers:
                controller.unlock(visitor.badge)
            self.back_off.accepted()
        else:
            self.back_off.rejected()
        visitor.active = self.clock()
        self._emit(outcome)
        if seconds := self.back_off.seconds_left():
            self._emit("paused", f"{math.ceil(seconds)} s")

    def _needs_badge(self) -> bool:
        return self.takes_badges and not (self._badge or self._visitor.badge)

    def _is_holding(self) -> bool:
        return self.clock() < self._visitor.active + HOLD_SECONDS

    def _fault(self) -> Exception | None:
        now = self.clock()
        return next((error for error, until in self._faults.values() if now < until), None)

    def _announce(self) -> None:
        """Report each change between being ready and being out of service, and its cause."""
        error = self._fault()
        part = cause_of(error)[0] if error else ""
        if part != self._announced:
            self._announced = part
            self._emit("out_of_service" if error else "ready", part)
            if error:
                self.complain(error)

    def _emit(self, kind: Kind, detail: str = "") -> None:
        event = Event(kind, round(self.clock() - self._started, 2), detail)
        for controller in self.controllers:
            controller.tell(event)
        self.tell(event)

    def _screen(self, flaw: Flaw | None) -> Screen:
        visitor, advice = self._visitor, ADVICE[flaw] if flaw else ""
        if error := self._fault():
            return Screen(
                "camera" if isinstance(error, CameraError) else "error", cause_of(error)[1]
            )
        if visitor.outcome and self._is_holding():
            return Screen(visitor.outcome)
        if seconds := self.back_off.seconds_left():
            return Screen("paused", seconds=seconds)
        if visitor.outcome:
            return Screen("done")
        if visitor.frames is not None:
            return Screen("checking", advice, progress=len(visitor.frames) / FRAMES)
        return Screen(
            "idle", "Show your badge, or enter your PIN" if self._needs_badge() else advice
        )
