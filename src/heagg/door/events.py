"""What a door shows, what it reports, and what it is wired to. None of it names a person."""

from dataclasses import dataclass, field
from datetime import UTC, datetime
from typing import Literal

from heagg.errors import HeaggError, UnavailableError

type Outcome = Literal["accepted", "rejected", "spoof"]
type State = Literal["idle", "checking", "done", "paused", "error", "camera"] | Outcome
type Kind = Literal["accepted", "rejected", "spoof", "paused", "advice", "ready", "out_of_service"]


@dataclass(frozen=True)
class Screen:
    """What the door's display shows.

    `seconds` is what is left of a pause, and `progress` the share of an attempt that is done.
    """

    state: State
    advice: str = ""
    seconds: float = 0
    progress: float = 0


@dataclass(frozen=True)
class Event:
    """A line of the log. `seconds` counts from the start of the door, or of its video file."""

    event: Kind
    seconds: float
    detail: str = ""
    time: datetime = field(default_factory=lambda: datetime.now(UTC))


class CameraError(UnavailableError):
    """The camera gives no new pictures."""


class LockError(HeaggError):
    """The lock did not confirm that it opened."""


class ControllerError(UnavailableError):
    """The broker or the control panel cannot be reached."""


class ReaderError(UnavailableError):
    """The badge reader cannot be read."""


_CAUSES: dict[type[Exception], tuple[str, str]] = {
    CameraError: ("camera", "The camera gives no new pictures."),
    LockError: ("lock", "You were recognised, but the lock did not work."),
    ControllerError: ("controller", "The door’s controller is not answering."),
    ReaderError: ("reader", "The badge reader is not working."),
    UnavailableError: ("server", "The server is not answering."),
    Exception: ("terminal", "This door needs its administrator."),
}


def cause_of(error: Exception) -> tuple[str, str]:
    """Give the part that failed, and a text for visitors that names no host or file."""
    return next(cause for kind, cause in _CAUSES.items() if isinstance(error, kind))


class Controller:
    """Something that an accept sets off: a command, a relay, a broker or a control panel."""

    def unlock(self, badge: str | None) -> None:
        """Return once the accept is confirmed, or raise LockError. Never deliver it later."""
        raise NotImplementedError

    def check(self) -> None:
        """Raise ControllerError if an accept is known not to get through now. It must not block."""

    def tell(self, event: Event) -> None:
        """Pass an event on, if there is anyone to pass it to."""

    def close(self) -> None:
        """Release the connection, if there is one."""
