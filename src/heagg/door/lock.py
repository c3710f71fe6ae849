"""What an accept sets off: a command or a request, once, and within a limit of time."""

import os
import shlex
import shutil
import signal
import subprocess
from contextlib import suppress
from dataclasses import dataclass, field
from urllib.parse import unquote

from urllib3.exceptions import HTTPError
from urllib3.util import Url, make_headers, parse_url

from heagg.client.transport import NETWORK_ERRORS, Request, Transport, root_cause
from heagg.door.events import Controller, LockError
from heagg.errors import InputError

LOCK_SECONDS = 5
_IS_POSIX = os.name == "posix"
_SHELL_WORDS = {"&", "&&", "|", "||", ";", "<", ">", ">>"}


@dataclass(frozen=True)
class Command(Controller):
    words: list[str]
    seconds: float = LOCK_SECONDS

    @classmethod
    def parse(cls, line: str) -> Command:
        try:  # on Windows a backslash is part of a path, and escapes nothing
            words = shlex.split(line if _IS_POSIX else line.replace("\\", "\\\\"))
        except ValueError as error:
            raise InputError(f"the command cannot be read: {error}") from None
        if _SHELL_WORDS.intersection(words):
            raise InputError("the command runs with no shell", "put it in a script")
        if not (program := shutil.which(words[0]) if words else None):
            raise InputError(f"the command {''.join(words[:1])!r} is not a program here")
        return cls([program, *words[1:]])

    def unlock(self, badge: str | None = None) -> None:
        try:
            process = subprocess.Popen(
                self.words,
                stdin=subprocess.DEVNULL,
                stdout=subprocess.DEVNULL,
                env={k: v for k, v in os.environ.items() if not k.startswith("HEAGG_")},
                start_new_session=True,
            )
        except OSError as error:
            raise LockError(f"the lock's command cannot be run: {error.strerror}") from None
        try:
            status = process.wait(self.seconds)
        except subprocess.TimeoutExpired:
            _stop(process)
            raise LockError(f"the lock's command did not end within {self.seconds} s") from None
        if status:
            raise LockError(f"the lock's command exited with {status}")


def _stop(process: subprocess.Popen[bytes]) -> None:
    """With its children, which could open the door later. It gets a second to lock again."""
    if _IS_POSIX:
        os.killpg(process.pid, signal.SIGTERM)
        with suppress(subprocess.TimeoutExpired):
            process.wait(1)
        with suppress(ProcessLookupError):
            os.killpg(process.pid, signal.SIGKILL)
    process.kill()
    process.wait()


@dataclass(frozen=True)
class Relay(Controller):
    """No proxy, redirect or repeat. Its address may hold a password, so no error shows it."""

    address: Url = field(repr=False)
    method: str
    seconds: float = LOCK_SECONDS

    @classmethod
    def parse(cls, url: str, method: str) -> Relay:
        with suppress(HTTPError):
            address = parse_url(url)
            if address.scheme in ("http", "https") and address.host:
                return cls(address, method)
        raise InputError("the lock's URL must look like https://host/path")

    def unlock(self, badge: str | None = None) -> None:
        headers = make_headers(basic_auth=self.address.auth and unquote(self.address.auth))
        target = self.address.request_uri
        request = Request(self.method, target, headers, None, self.seconds, None, may_repeat=False)
        try:
            status, _ = Transport(self.address).exchange(request)
        except TimeoutError:
            raise LockError(f"the lock did not answer within {self.seconds} s") from None
        except NETWORK_ERRORS as error:
            raise LockError(f"the lock cannot be reached: {root_cause(error)}") from None
        if not 200 <= status < 300:
            raise LockError(f"the lock answered with status {status}")
