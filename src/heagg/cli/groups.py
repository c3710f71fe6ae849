from dataclasses import asdict
from pathlib import Path

import click

from heagg.cli.output import count, json_option, print_json, print_line, progress_bar, report
from heagg.cli.paths import ANY_PATH
from heagg.cli.session import confirms, group_argument, open_admin
from heagg.errors import InputError


@click.command()
@json_option
def groups(as_json: bool) -> None:
    """List the groups."""
    found = open_admin().groups()
    if as_json:
        print_json([asdict(group) for group in found])
        return
    for group in found:
        bare = ", NOT MASKED" if group.protection == "none" else ""
        expiry = f", valid until {group.expires:%Y-%m-%d %H:%M} UTC" if group.expires else ""
        size = f"{count(group.members, 'member')} in {count(group.codes, 'code')}"
        print_line(f"{group.name}: {size}{bare}{expiry}")


@click.command()
@group_argument
@click.option("--yes", is_flag=True, help="Do not ask first.")
@json_option
def delete(group: str, yes: bool, as_json: bool) -> None:
    """Delete GROUP, with its codes and roster."""
    if not (yes or confirms(f"Delete {group!r} and all of its members?", otherwise=True)):
        raise InputError("nothing was deleted")
    open_admin().delete(group)
    report(as_json, {"deleted": group}, f"{group}: deleted")


@click.command()
@click.argument("names", metavar="[GROUP]...", nargs=-1)
@json_option
def rotate(names: tuple[str, ...], as_json: bool) -> None:
    """Give these groups, or all, new keys and masks. Terminals go on untouched."""
    admin = open_admin()
    chosen = list(names) or [group.name for group in admin.groups()]
    for name in chosen:
        with progress_bar(" codes") as progress:
            admin.rotate(name, progress)
        if not as_json:  # at once, since the next group may fail
            print_line(f"{name}: new keys")
    report(as_json, {"rotated": chosen})


@click.command()
@group_argument
@click.option(
    "--model", type=ANY_PATH, help="A model file.  [default: the one that ships with heagg]"
)
@json_option
def migrate(group: str, model: Path | None, as_json: bool) -> None:
    """Rebuild GROUP for another model, with no photos."""
    with progress_bar(" codes") as progress:
        open_admin().migrate(group, model, progress)
    report(as_json, {"migrated": group}, f"{group}: now uses {model or 'the default model'}")
