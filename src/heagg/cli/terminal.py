from pathlib import Path

import click

from heagg.cli.output import json_option, report
from heagg.cli.paths import ANY_PATH
from heagg.cli.session import open_admin, open_terminal

budget_option = click.option(
    "--budget", type=click.IntRange(1), help="Queries an hour, for each group."
)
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
@budget_option
@trust_option
@json_option
def add(
    name: str,
    groups: tuple[str, ...],
    output: Path,
    server: str | None,
    budget: int | None,
    trust_with_faces: bool,
    as_json: bool,
) -> None:
    """Write the file that a new terminal needs to verify against these groups."""
    open_admin().terminals.add(
        name, groups, output, budget=budget, server=server, trust_with_faces=trust_with_faces
    )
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
    """List the terminals."""
    found = open_admin().terminals.all()
    report(
        as_json,
        [{"name": each.name, "groups": each.groups, "budget": each.budget} for each in found],
        *(f"{t.name}: {', '.join(t.groups)}; {t.budget:,} queries an hour" for t in found),
    )


@terminal.command()
@click.argument("name")
@click.argument("groups", metavar="[GROUP]...", nargs=-1)
@budget_option
@trust_option
@json_option
def change(
    name: str, groups: tuple[str, ...], budget: int | None, trust_with_faces: bool, as_json: bool
) -> None:
    """Give a terminal other groups or another budget, with no visit to it."""
    open_admin().terminals.change(name, groups or None, budget, trust_with_faces=trust_with_faces)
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
