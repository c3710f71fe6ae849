"""A door as a card reader on an existing control panel's OSDP bus. Needs the `osdp` extra."""

import time
from contextlib import suppress
from pathlib import Path
from queue import Empty, SimpleQueue

from heagg.door.events import Controller, ControllerError, LockError
from heagg.door.lock import LOCK_SECONDS
from heagg.errors import HeaggError, InputError
from heagg.files import unicode_text

try:
    import osdp
    import serial
except ImportError:
    raise HeaggError('OSDP needs libosdp: in a clone of heagg, pip install ".[osdp]"') from None

_WITH_PARITY = (26, 34, 37)
_RECONNECT_SECONDS = 1
_INSTALLATION_KEY = bytes(range(0x30, 0x40))  # printed in the standard, and so no secret


def card(number: str, bits: int) -> osdp.events.CardRead:
    """Encode a decimal number. The Wiegand formats put it between an even and an odd parity bit."""
    width = bits - 2 * (bits in _WITH_PARITY)
    if not (number.isascii() and number.isdecimal()) or int(number) >> width:
        raise InputError(f"a card of {bits} bits holds a decimal number below {2**width:,}")
    digits, half = f"{int(number):0{width}b}", (width + 1) // 2
    if width < bits:
        digits = f"{digits[:half].count('1') % 2}{digits}{1 - digits[-half:].count('1') % 2}"
    data = (int(digits, 2) << -bits % 8).to_bytes((bits + 7) // 8)
    return osdp.events.CardRead(format=osdp.CardFormat.Wiegand, data=data, bits=bits)


def read_key(file: Path) -> bytes:
    with suppress(ValueError), file.open("rb") as contents:
        key = bytes.fromhex(unicode_text(contents.read(1024)))
        if key == _INSTALLATION_KEY:
            raise InputError(f"{file} holds OSDP's public default key", "set a key of your own")
        if len(key) == len(_INSTALLATION_KEY):
            return key
    raise InputError(f"{file} must hold the secure channel's key, as 32 hexadecimal digits")


class Bus(osdp.Channel):
    """A serial port, or a serial server at socket://host:port. It is opened again if it fails."""

    def __init__(self, port: str, baud: int) -> None:
        try:
            self.port = serial.serial_for_url(
                port, baud, timeout=0, write_timeout=1, do_not_open=True
            )
        except ValueError as error:
            raise InputError(f"the panel's port cannot be used: {error}") from None
        self.failure, self._retry = "", 0.0

    def read(self, max_bytes: int) -> bytes:
        try:
            if not self.port.is_open:
                if time.monotonic() < self._retry:
                    return b""
                self.port.open()
            data: bytes = self.port.read(max_bytes)
        except OSError as error:
            self.port.close()
            self.failure, self._retry = str(error), time.monotonic() + _RECONNECT_SECONDS
            return b""
        if data:
            self.failure = ""
        return data

    def write(self, buf: bytes) -> int:
        with suppress(OSError):  # the next read fails too
            return self.port.write(buf) or 0
        return -1

    def flush(self) -> None:
        """Do nothing: received bytes are kept, and a failing port must fail in `read`."""


class Panel(Controller):
    """On accept, presents the visitor's badge or a fixed credential over the secure channel."""

    def __init__(
        self, bus: Bus, key: bytes, address: int, bits: int, credential: str | None
    ) -> None:
        self._bus, self._bits = bus, bits
        self._fixed = None if credential is None else card(credential, bits)
        self._settled: SimpleQueue[osdp.CompletionStatus] = SimpleQueue()
        flags, kinds = [osdp.LibFlag.EnforceSecure], osdp.Capability
        self._reader = osdp.PeripheralDevice(
            osdp.PDInfo(address, bus, key, flags=flags, baud_rate=bus.port.baudrate),
            osdp.PDCapabilities(
                [
                    (kinds.CardDataFormat, 1, 0),
                    (kinds.LEDControl, 1, 1),
                    (kinds.AudibleControl, 1, 1),
                ]
            ),
            osdp.LogLevel.Emergency,
            self._answer,
            lambda _, status: self._settled.put(status),
        )
        self._reader.start()
        self._reader.sc_wait(LOCK_SECONDS)

    def check(self) -> None:
        if self._bus.failure or not self._reader.is_sc_active():
            raise ControllerError(
                f"there is no secure channel to the panel: {self._bus.failure or 'it opens none'}",
                "check the wiring, and that the panel has this reader's speed, address and key",
            )

    def unlock(self, badge: str | None) -> None:
        try:
            event = self._fixed or card(badge or "", self._bits)
        except InputError as error:
            raise LockError(f"the badge cannot be passed on: {error}", "see --osdp-bits") from None
        self._settled = SimpleQueue()
        with suppress(Empty):
            if self._reader.submit_event(event) and (
                self._settled.get(timeout=LOCK_SECONDS) is osdp.CompletionStatus.Ok
            ):
                return
        self._reader.flush_events()  # or a panel that came back would open the door to nobody
        raise LockError(f"the panel did not take the card within {LOCK_SECONDS} s")

    def close(self) -> None:
        self._reader.teardown()
        self._bus.port.close()

    def _answer(self, command: osdp.commands.Command) -> osdp.commands.Command | None:
        """Acknowledge the lights and sounds that panels ask for, and report no tampering."""
        self._reader.get_command(-1)  # the library would keep them all
        match command:
            case osdp.commands.LED() | osdp.commands.Buzzer():
                return None
            case osdp.commands.Status(type=osdp.StatusReportType.Local):
                return osdp.commands.Status(type=command.type, report=bytes(2))
        raise osdp.NakError(osdp.NakCode.Record)  # a new key, say, would be lost at a restart
