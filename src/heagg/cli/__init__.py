"""The `heagg` command. Commands import the library inside their bodies, so help stays quick."""

import atexit
import gc
import importlib
import io
import sys
import traceback
import warnings
from contextlib import suppress
from typing import Any

import click

from heagg.cli.output import ERROR_EXIT, print_error
from heagg.errors import HeaggError

# Each command is the function of that name in the module on the right.
_COMMANDS = {
    "enroll": "enroll",
    "verify": "verify",
    "search": "verify",
    "groups": "groups",
    "members": "groups",
    "remove": "groups",
    "delete": "groups",
    "demo": "demo",
    "doctor": "doctor",
    "serve": "server",
    "token": "server",
    "terminal": "terminal",
    "log": "server",
    "rotate": "groups",
    "backup": "backup",
    "restore": "backup",
    "passphrase": "backup",
    "migrate": "groups",
    "embed": "embed",
    "train": "train",
    "experiments": "experiments",
    "evaluate": "evaluate",
    "calibrate": "calibrate",
    "audit": "audit",
    "federate": "federate",
    "kiosk": "kiosk",
    "console": "console",
    "liveness": "liveness",
    "watch": "watch",
}


class _Heagg(click.Group):
    def list_commands(self, ctx: click.Context) -> list[str]:
        return list(_COMMANDS)

    def get_command(self, ctx: click.Context, cmd_name: str) -> click.Command | None:
        if cmd_name not in _COMMANDS:
            return None
        module = importlib.import_module(f"heagg.cli.{_COMMANDS[cmd_name]}")
        command: click.Command = getattr(module, cmd_name)
        return command

    def invoke(self, ctx: click.Context) -> Any:
        try:
            return super().invoke(ctx)
        except click.ClickException, click.exceptions.Exit:
            raise
        except KeyboardInterrupt, click.Abort, BrokenPipeError:
            pass
        except (HeaggError, OSError) as error:
            print_error(error)
        except Exception:
            with suppress(OSError):
                traceback.print_exc()
        raise click.exceptions.Exit(ERROR_EXIT)  # never 1, which a script reads as "rejected"


@click.group(cls=_Heagg)
@click.version_option(package_name="heagg", message="heagg %(version)s")
def main() -> None:
    """Check whether a face is in a group, without the server learning the face or the answer."""
    # A pipe on Windows has a code page, and a name outside it must not fail a finished change.
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="backslashreplace")
    warnings.filterwarnings("ignore", module=r"PIL\.")  # a photo's faults have their own errors
    atexit.register(gc.freeze)  # a last look for garbage would take a sixth of a short command
