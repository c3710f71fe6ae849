"""Sets a door up, and refuses a set-up that would be unsafe."""

from collections.abc import Callable

from heagg.client.home import Home
from heagg.door.attempts import Door
from heagg.door.backoff import BackOff
from heagg.door.lock import Command, Lock, Relay
from heagg.errors import AccessError, InputError, UnavailableError
from heagg.faces.networks.model_files import check_models
from heagg.people import clean_name
from heagg.protocol.encoding import digest
from heagg.terminal.terminal import Terminal


def choose_lock(command: str | None, url: str | None, method: str) -> Lock | None:
    if command is not None and url is not None:
        raise InputError("a door has one lock", "give --lock-command or --lock-url, not both")
    if command is not None:
        return Command.parse(command)
    return None if url is None else Relay.parse(url, method)


def open_door(
    terminal: Terminal,
    group: str,
    lock: Lock | None,
    is_guarded: bool,
    complain: Callable[[Exception], None],
) -> Door:
    """`is_guarded` is the operator's word that a face alone gets nobody through."""
    home, group = Home.at(None), clean_name(group)
    if lock and home.admin_key_file():
        raise AccessError(
            f"{home.path} holds the admin key, which must not be kept at a door",
            "drive a lock from a terminal: see `heagg terminal add`",
        )
    if lock and not (terminal.checks_liveness or is_guarded):
        raise InputError(
            "with no spoof detector, a printed photo would open this lock",
            "see `heagg liveness use`, or pass --attended or --with-badge if that is so",
        )
    check_models()
    try:
        terminal.prepare(group)
    except UnavailableError as error:  # after a power cut, the door may be up before its server
        complain(error)
    back_off = BackOff(home.file(f"rejections-{digest(group.encode()).hex()[:16]}"))
    return Door(terminal, group, back_off, lock, complain)
