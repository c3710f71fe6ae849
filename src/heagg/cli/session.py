"""The administrator and the terminal, as the environment configures them."""

import sys
from typing import TYPE_CHECKING

import click

from heagg.cli.output import printable

if TYPE_CHECKING:
    from heagg import Admin, Terminal

group_argument = click.argument("group")
scheme_option = click.option(
    "--scheme",
    type=click.Choice(["bfv", "ckks"], case_sensitive=False),
    default="bfv",
    show_default=True,
    help="Both give the same scores; BFV is faster.",
)


def open_admin() -> Admin:
    from heagg import Admin

    return Admin.open(passphrase=ask_passphrase)


def open_terminal() -> Terminal:
    from heagg import Terminal

    return Terminal.open(passphrase=ask_passphrase)


def ask_passphrase() -> str:
    if not (sys.stdin and sys.stdin.isatty()):
        return ""
    return str(click.prompt("Passphrase of the admin key", hide_input=True, err=True))


def confirms(question: str, otherwise: bool) -> bool:
    """Ask the person at the keyboard. A script gets the answer `otherwise`."""
    is_attended = sys.stdin and sys.stdin.isatty()
    return click.confirm(printable(question), err=True) if is_attended else otherwise
