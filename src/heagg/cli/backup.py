from dataclasses import asdict
from pathlib import Path

import click

from heagg.cli.output import count, json_option, report
from heagg.cli.paths import ANY_PATH
from heagg.cli.session import open_admin


@click.command()
@click.argument("file", type=ANY_PATH)
@json_option
def backup(file: Path, as_json: bool) -> None:
    """Copy all groups and the list of terminals to FILE."""
    names = open_admin().backup(file)
    report(
        as_json,
        {"file": str(file), "groups": names},
        f"{file}: {count(len(names), 'group')}",
        "Only the admin key opens it. Keep a copy of admin.key too, somewhere else.",
    )


@click.command()
@click.argument("file", type=ANY_PATH, required=False)
@click.argument("groups", metavar="[GROUP]...", nargs=-1)
@click.option("--force", is_flag=True, help="Go on even if this undoes later changes.")
@click.option(
    "--in-place",
    is_flag=True,
    help="With no FILE: make every machine accept a database that was put back to an older state.",
)
@json_option
def restore(
    file: Path | None, groups: tuple[str, ...], force: bool, in_place: bool, as_json: bool
) -> None:
    """Put back these groups, or all, from the backup FILE. Terminals go on untouched."""
    if in_place == bool(file):
        raise click.UsageError("give either a FILE or --in-place")
    restored = open_admin().restore(file, groups or None, force=force)
    lines = []
    for each in restored:
        lines.append(f"{each.group}: restored {count(each.members, 'member')}")
        lines += (f"{each.group}: back in: {name}" for name in each.returning or ())
        lines += (f"{each.group}: dropped: {name}" for name in each.lost or ())
        lines += (f"{each.group}: undone: {change}" for change in each.undone)
        lines += (f"{each.group}: stays removed: {name}" for name in each.kept_out)
        if each.returning is None:
            lines.append(f"{each.group}: anyone else who was removed since is back in")
    lines += (f"revoked: {each}" for each in restored[0].revoked)
    report(as_json, [asdict(each) for each in restored], *lines)


@click.command()
@click.option("--remove", is_flag=True, help="Keep the key with no passphrase.")
@json_option
def passphrase(remove: bool, as_json: bool) -> None:
    """Seal the admin key under a passphrase. Nobody can reset a forgotten one."""
    new = None
    if not remove:
        new = click.prompt("New passphrase", hide_input=True, confirmation_prompt=True, err=True)
    open_admin().set_passphrase(new)
    state = "has no" if remove else "now needs its"
    report(as_json, {"sealed": not remove}, f"The admin key {state} passphrase.")
