"""The options of `heagg door` and `heagg kiosk`, and the running door that they describe."""

import signal
import sys
from collections.abc import Iterator
from contextlib import ExitStack, closing, contextmanager, suppress
from dataclasses import asdict, dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from heagg.cli.options import together
from heagg.cli.output import print_error, print_notice, report
from heagg.cli.paths import FILE
from heagg.cli.session import open_terminal

if TYPE_CHECKING:
    from heagg.door.attempts import Door
    from heagg.door.events import Controller, Event

door_options = together(
    click.argument("groups", metavar="GROUP...", nargs=-1, required=True),
    click.option("--title", help="The door's name on a page, or in Home Assistant."),
    click.option("--lock-command", help="Run this on accept, with no shell."),
    click.option(
        "--lock-url", envvar="HEAGG_LOCK_URL", show_envvar=True, help="Call this on accept."
    ),
    click.option(
        "--lock-method",
        type=click.Choice(["POST", "PUT", "GET"]),
        default="POST",
        help="How to call that URL.",
    ),
    click.option("--attended", is_flag=True, help="State that someone watches this door."),
    click.option("--badges", metavar="DEVICE", help="A USB reader, or - for standard input."),
    click.option(
        "--mqtt", metavar="URL", envvar="HEAGG_MQTT", show_envvar=True, help="Publish events here."
    ),
    click.option("--osdp", metavar="PORT", help="Be a card reader on a control panel's bus."),
    click.option("--osdp-key", type=FILE, help="A file with the secure channel's key."),
    click.option("--osdp-address", type=click.IntRange(0, 126), default=0, help="On the bus."),
    click.option("--osdp-baud", type=click.IntRange(9600, 230400), default=9600, help="Its speed."),
    click.option(
        "--osdp-bits", type=click.Choice([26, 32, 34, 37, 56, 64]), default=26, help="Of a card."
    ),
    click.option(
        "--osdp-credential",
        metavar="NUMBER",
        envvar="HEAGG_OSDP_CREDENTIAL",
        show_envvar=True,
        help="The card to present, in place of the visitor's badge.",
    ),
)


@dataclass(frozen=True)
class DoorOptions:
    groups: tuple[str, ...]
    title: str | None
    lock_command: str | None
    lock_url: str | None
    lock_method: str
    attended: bool
    badges: str | None
    mqtt: str | None
    osdp: str | None
    osdp_key: Path | None
    osdp_address: int
    osdp_baud: int
    osdp_bits: int
    osdp_credential: str | None

    @property
    def name(self) -> str:
        return self.title or ", ".join(self.groups)

    @contextmanager
    def open(self, is_live: bool = True, **settings: Any) -> Iterator[Door]:
        """Run a door until the block ends or is interrupted. `settings` are Door's own."""
        from heagg.client.home import Home
        from heagg.door.attempts import Door
        from heagg.door.badges import listen
        from heagg.door.setup import Safeguards, Supervisor, back_off_for, choose_lock
        from heagg.faces.networks.model_files import check_models
        from heagg.people import clean_names

        signal.signal(signal.SIGTERM, lambda *_: sys.exit())
        home, groups = Home.at(None), clean_names(self.groups)
        lock = choose_lock(self.lock_command, self.lock_url, self.lock_method)
        self._check_panel(has_lock=lock is not None)
        drives_lock, takes_badges = bool(lock or self.mqtt or self.osdp), self.badges is not None
        safeguards = Safeguards(home, drives_lock, self.attended or takes_badges, _note)
        safeguards.enforce()
        check_models()
        with ExitStack() as stack, suppress(KeyboardInterrupt):
            # The broker is first, so that one which has gone silent keeps the lock from running.
            controllers = [stack.enter_context(closing(each)) for each in self._adapters()]
            door = Door(
                open_terminal(),
                groups,
                controllers=[*controllers, lock] if lock else controllers,
                complain=print_error,
                takes_badges=takes_badges,
                **{"back_off": back_off_for(home, groups), **settings},
            )
            stack.enter_context(Supervisor(door, safeguards, open_terminal).running())
            if self.badges is not None and is_live:
                listen(door, self.badges)
            yield door

    def _check_panel(self, has_lock: bool) -> None:
        if not self.osdp and (self.osdp_key or self.osdp_credential):
            raise click.UsageError("name the panel's port with --osdp")
        if self.osdp and has_lock:
            raise click.UsageError("a door has one lock: give --osdp or a --lock option, not both")
        if self.osdp and not (self.osdp_key and (self.osdp_credential or self.badges)):
            raise click.UsageError("--osdp needs --osdp-key, and --badges or --osdp-credential")

    def _adapters(self) -> Iterator[Controller]:
        from heagg.client.home import Home

        if self.mqtt:
            from heagg.door.mqtt import Broker

            installed = Home.at(None).terminal_file()
            yield Broker(self.mqtt, installed.name if installed else self.name, self.name)
        if self.osdp and self.osdp_key:
            from heagg.door.osdp import Bus, Panel, read_key

            bus, key = Bus(self.osdp, self.osdp_baud), read_key(self.osdp_key)
            yield Panel(bus, key, self.osdp_address, self.osdp_bits, self.osdp_credential)


def print_event(event: Event, as_json: bool) -> None:
    line = f"{event.seconds:8.2f} s  {event.event.replace('_', ' ')}  {event.detail}"
    report(as_json, asdict(event), line.rstrip())


def _note(text: str) -> None:
    print_notice("note", text)
