"""From a score for each frame to who is there: Page's test for a change, in both directions."""

from typing import Literal

State = Literal["present", "replaced", "spoof", "left"]

# Strangers score higher on the user's own camera than among photos from many, where 3 would do.
THRESHOLD = 5.0
ABSENCE_SECONDS = 10.0

# No frame counts for more than this, so a change needs three frames and one bad frame is harmless.
_MOST_EVIDENCE, _ENOUGH = 2.0, 5.0


class Presence:
    """Each method takes one frame, and gives the new state if that frame changes it.

    An alarm is given again after each `absence` without the user, since the screen may have been
    unlocked by someone who was never recognised.
    """

    def __init__(self, threshold: float = THRESHOLD, absence: float = ABSENCE_SECONDS) -> None:
        self._threshold, self._absence = threshold, absence
        self._state: State | None = None
        self._favour = self._against = 0.0
        self._since: float | None = 0.0

    def face(self, seconds: float, score: float) -> State | None:
        if score >= self._threshold:  # false for NaN
            self._since = seconds
            return self._weigh(seconds, min(score - self._threshold, _MOST_EVIDENCE), "replaced")
        return self._weigh(seconds, max(-_MOST_EVIDENCE, score - self._threshold), "replaced")

    def spoof(self, seconds: float) -> State | None:
        return self._weigh(seconds, -_MOST_EVIDENCE, "spoof")

    def nobody(self, seconds: float) -> State | None:
        """Only the user's own face restarts the clock, so hiding or blurring one is no use."""
        if self._is_overdue(seconds):
            self._favour = 0.0
            return self._sound("left")
        return None

    def _weigh(self, seconds: float, evidence: float, alarm: State) -> State | None:
        self._favour = min(max(self._favour + evidence, 0), _ENOUGH)
        self._against = min(max(self._against - evidence, 0), _ENOUGH)
        if self._against == _ENOUGH:
            is_due = self._state != alarm or self._is_overdue(seconds)
            return self._sound(alarm) if is_due else None
        if self._favour == _ENOUGH and self._state != "present":
            self._state = "present"
            return self._state
        return self.nobody(seconds)

    def _is_overdue(self, seconds: float) -> bool:
        if self._since is None:
            self._since = seconds
        return seconds - self._since >= self._absence

    def _sound(self, alarm: State) -> State:
        # The clock starts at the next frame: a locker may hold up the frames until it is unlocked,
        # and whoever unlocks it needs time to be recognised.
        self._state, self._since = alarm, None
        return alarm
