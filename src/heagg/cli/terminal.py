from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from heagg.cli.output import json_option, report
from heagg.cli.paths import ANY_PATH
from heagg.cli.session import open_admin, open_terminal

if TYPE_CHECKING:
    from heagg.protocol.directory import TerminalEntry

budget_option = click.option(
    "--budget", type=click.IntRange(1), help="Queries an hour, for each group."
)
daily_budget_option = click.option(
    "--daily-budget", type=click.IntRange(1), help="Queries a day, for each group."
)
_SCORES_HELP = "Give it scores, with which it can read out the codes, and not only yes or no."
trust_option = click.option(
    "--trust-with-faces", is_flag=True, help="Allow it a model that holds face templates."
)


@click.group()
def terminal() -> None:
    """Add, install and revoke the terminals at doors."""


@terminal.command()
@click.argument("name")
@click.argument("groups", metavar="GROUP...", nargs=-1, required=True)
@click.option("--output", "-o", type=ANY_PATH, required=True, help="The secret file to write.")
@click.option("--server", help="The server's URL as the door sees it.  [default: HEAGG_SERVER]")
@click.option("--scores", is_flag=True, help=_SCORES_HELP)
@budget_option
@daily_budget_option
@trust_option
@json_option
def add(name: str, groups: tuple[str, ...], output: Path, as_json: bool, **options: Any) -> None:
    """Write the file that a new terminal needs to verify against these groups."""
    open_admin().terminals.add(name, groups, output, **options)
    report(
        as_json,
        {"terminal": name, "file": str(output)},
        f"{output} holds the key and the token of {name}.",
        "Carry it to the door, run `heagg terminal install` on it there, then delete it.",
    )


@terminal.command()
@click.argument("file", type=ANY_PATH)
@json_option
def install(file: Path, as_json: bool) -> None:
    """Make this machine the terminal that FILE was written for."""
    from heagg import Terminal

    groups = Terminal.install(file).groups()
    report(as_json, {"groups": groups}, f"Installed, for {', '.join(groups)}. Now delete {file}.")


@terminal.command("list")
@json_option
def list_terminals(as_json: bool) -> None:
    """List the terminals, with what each learns and its budgets."""
    terminals = open_admin().terminals
    found, stopped = terminals.all(), terminals.stopped()
    fields = [
        {
            "name": each.name,
            "groups": each.groups,
            "scores": not each.one_bit,
            "budget": each.budget,
            "daily_budget": each.daily_budget,
            "stopped": each.name in stopped,
        }
        for each in found
    ]
    report(as_json, fields, *(_line(each, each.name in stopped) for each in found))


def _line(entry: TerminalEntry, is_stopped: bool) -> str:
    ending = "learns yes or no" if entry.one_bit else "learns scores"
    daily = f" and {entry.daily_budget:,} a day" if entry.daily_budget else ""
    line = f"{entry.name}: {', '.join(entry.groups)}; {ending}; {entry.budget:,} queries an hour"
    return line + daily + ("; STOPPED for cheating" if is_stopped else "")


@terminal.command()
@click.argument("name")
@click.argument("groups", metavar="[GROUP]...", nargs=-1)
@click.option("--scores/--no-scores", default=None, help=_SCORES_HELP)
@budget_option
@daily_budget_option
@trust_option
@click.option("--resume", is_flag=True, help="Let it go on, after the server stopped it.")
@json_option
def change(name: str, groups: tuple[str, ...], as_json: bool, **options: Any) -> None:
    """Give a terminal other groups, budgets or answers, with no visit to it."""
    open_admin().terminals.change(name, groups or None, **options)
    report(as_json, {"changed": name}, f"{name}: changed")


@terminal.command()
@click.argument("name")
@json_option
def revoke(name: str, as_json: bool) -> None:
    """Shut a terminal out and re-key its groups. The other doors go on untouched."""
    groups = open_admin().terminals.revoke(name)
    lines = (f"{group}: new keys" for group in groups)
    report(as_json, {"revoked": name, "rotated": groups}, f"{name}: revoked", *lines)


@terminal.command()
@json_option
def clear(as_json: bool) -> None:
    """Let this terminal go on, after replies failed their checks."""
    open_terminal().clear_failed_checks()
    report(as_json, {"cleared": True}, "This terminal verifies again.")
