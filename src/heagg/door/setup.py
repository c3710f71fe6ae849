"""Sets a door up, refuses a set-up that would be unsafe, and watches what the door depends on."""

import threading
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass

from heagg.client.home import Home
from heagg.door.attempts import Door
from heagg.door.backoff import BackOff
from heagg.door.events import CameraError, Controller
from heagg.door.lock import Command, Relay
from heagg.errors import AccessError, InputError, ModelError, UnavailableError
from heagg.protocol.encoding import digest
from heagg.terminal.spoof_check import use_detector
from heagg.terminal.terminal import Terminal

_SERVER_SECONDS, _WIRING_SECONDS = 3, 0.5  # between checks
_BLIND_SECONDS = 20


def choose_lock(command: str | None, url: str | None, method: str) -> Controller | None:
    if command is not None and url is not None:
        raise InputError("a door has one lock", "give --lock-command or --lock-url, not both")
    if command is not None:
        return Command.parse(command)
    return None if url is None else Relay.parse(url, method)


def back_off_for(home: Home, groups: Sequence[str]) -> BackOff:
    return BackOff(home.file(f"rejections-{digest('\n'.join(sorted(groups)).encode()).hex()[:16]}"))


@dataclass(frozen=True)
class Safeguards:
    """What a door's home must satisfy. `is_guarded` means that a face alone gets nobody through."""

    home: Home
    drives_lock: bool
    is_guarded: bool
    notify: Callable[[str], None]

    def enforce(self) -> None:
        if self.drives_lock and self.home.admin_key_file():
            raise AccessError(
                f"{self.home.path} holds the admin key, which must not be kept at a door",
                "drive a lock from a terminal: see `heagg terminal add`",
            )
        if self.drives_lock and not self.is_guarded and self.home.detector_hash() is None:
            from heagg.liveness.minifasnet import minifasnet

            try:
                use_detector(minifasnet(), self.home.path)
            except ModelError as error:
                raise ModelError(
                    f"with no spoof detector, a printed photo would open this lock: {error}",
                    f"{error.hint}; or pass --attended if someone watches this door",
                ) from None
            self.notify("a lock needs a spoof detector, so this terminal now uses MiniFASNet")


class Supervisor:
    """Keeps a door out of service while its server, terminal, controllers or camera are down."""

    def __init__(
        self, door: Door, safeguards: Safeguards, open_terminal: Callable[[], Terminal]
    ) -> None:
        self._door, self._safeguards, self._open_terminal = door, safeguards, open_terminal
        self._installed = self._installation()

    @contextmanager
    def running(self) -> Iterator[None]:
        """Check once, raising what waiting will not mend, and then go on checking in threads."""
        try:
            self.check_terminal()
        except UnavailableError as error:  # after a power cut, a door may be up before its server
            self._door.report("terminal", error)
        self._run("wiring", self.check_wiring)
        stop = threading.Event()

        def repeat(source: str, check: Callable[[], None], seconds: float) -> None:
            while not stop.wait(seconds):
                self._run(source, check)

        for job in (
            ("terminal", self.check_terminal, _SERVER_SECONDS),
            ("wiring", self.check_wiring, _WIRING_SECONDS),
        ):
            threading.Thread(target=repeat, args=job, daemon=True).start()
        try:
            yield
        finally:
            stop.set()

    def check_terminal(self) -> None:
        """Take up a terminal's file or a detector that was installed since, then ask the server."""
        door = self._door
        if self._installation() != self._installed:
            self._safeguards.enforce()
            installed = self._installation()
            door.terminal, self._installed = self._open_terminal(), installed
        door.terminal.check(door.groups)
        for group in door.groups:
            if door.terminal.takes_badges(group) != door.takes_badges:
                raise InputError(
                    f"the group {group!r} has {'no ' * door.takes_badges}badges",
                    "leave out --badges" if door.takes_badges else "name a reader with --badges",
                )

    def check_wiring(self) -> None:
        for controller in self._door.controllers:
            controller.check()
        if self._door.seconds_without_frames() > _BLIND_SECONDS:
            self._door.report("camera", CameraError("no frames come from the camera"))

    def _installation(self) -> object:
        home = self._safeguards.home
        return home.terminal_file(), home.detector_hash()

    def _run(self, source: str, check: Callable[[], None]) -> None:
        try:
            check()
        except Exception as error:  # whatever it is, this thread must go on
            self._door.report(source, error)
        else:
            self._door.report(source, None)
