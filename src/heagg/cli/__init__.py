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

# Under who uses them. Each command is the function of that name in the module on the right.
_SECTIONS = {
    "For the administrator": {
        "demo": "demo",
        "enroll": "enroll",
        "console": "console",
        "groups": "groups",
        "members": "members",
        "member": "members",
        "explain": "explain",
        "schedule": "members",
        "remove": "members",
        "delete": "groups",
        "terminal": "terminal",
        "rotate": "groups",
        "migrate": "groups",
        "backup": "backup",
        "restore": "backup",
        "passphrase": "backup",
        "doctor": "doctor",
    },
    "At a door or a desk": {
        "verify": "verify",
        "search": "verify",
        "door": "door",
        "kiosk": "kiosk",
        "liveness": "liveness",
        "watch": "watch",
    },
    "For the server's operator": {
        "serve": "server",
        "token": "server",
        "log": "server",
    },
    "For other models and cameras": {
        "fit": "fit",
        "embed": "embed",
        "calibrate": "calibrate",
        "evaluate": "evaluate",
    },
    "For researchers": {
        "train": "train",
        "experiments": "experiments",
        "federate": "federate",
        "synthesis": "synthesis",
        "audit": "audit",
    },
}
_COMMANDS = {name: module for section in _SECTIONS.values() for name, module in section.items()}


def _load(name: str) -> click.Command:
    command: click.Command = getattr(importlib.import_module(f"heagg.cli.{_COMMANDS[name]}"), name)
    return command


class _Heagg(click.Group):
    def list_commands(self, ctx: click.Context) -> list[str]:
        return list(_COMMANDS)

    def get_command(self, ctx: click.Context, cmd_name: str) -> click.Command | None:
        return _load(cmd_name) if cmd_name in _COMMANDS else None

    def format_commands(self, ctx: click.Context, formatter: click.HelpFormatter) -> None:
        width = max(map(len, _COMMANDS))
        room = formatter.width - width - 6
        for title, names in _SECTIONS.items():
            with formatter.section(title):
                formatter.write_dl(
                    [(n.ljust(width), _load(n).get_short_help_str(room)) for n in names]
                )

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
    atexit.register(_skip_last_collection)


def _skip_last_collection() -> None:
    """Skip the garbage collection at exit, which would take a sixth of a short command."""
    if "torch" not in sys.modules:  # Triton prints a list of the objects that were not freed
        gc.freeze()
