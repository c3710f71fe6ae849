from dataclasses import asdict
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from heagg.cli.output import count, json_option, print_json, print_line, print_notice, progress_bar
from heagg.cli.paths import ANY_PATH
from heagg.cli.session import group_argument, open_admin

if TYPE_CHECKING:
    from heagg import Enrolment


@click.command()
@group_argument
@click.argument("paths", metavar="PATH...", nargs=-1, required=True, type=ANY_PATH)
@click.option("--replace", is_flag=True, help="Drop the earlier photos of the members listed.")
@click.option("--sync", is_flag=True, help="Also remove whoever is not listed.")
@click.option("--skip-bad", is_flag=True, help="Enrol the rest when some photos cannot be used.")
@click.option("--dry-run", is_flag=True, help="Show the changes, and make none.")
@click.option("--far", type=float, help="The share of strangers let in.  [new groups: 0.001]")
@click.option("--members-per-code", type=int, help="Fewer are more accurate.  [new groups: 4]")
@click.option(
    "--protection",
    type=click.Choice(["masked", "none"], case_sensitive=False),
    help="With none, for research, the server can tell who the members are.  [new groups: masked]",
)
@click.option(
    "--valid-days",
    type=float,
    help="Stop verifying this long after the last change; 0 for never.  [new groups: 0]",
)
@click.option(
    "--model", type=ANY_PATH, help="A model file from `heagg train` or `heagg calibrate`."
)
@json_option
def enroll(group: str, paths: tuple[Path, ...], as_json: bool, **options: Any) -> None:
    """Add members to GROUP, creating it if need be.

    A photo is one member, named after the file. In a folder, each file is a member, and each
    subfolder is one member with several photos. A CSV file lists names and photos.
    """
    with progress_bar("") as progress:
        result = open_admin().enroll(group, paths, progress=progress, **options)
    for skipped in result.skipped:
        print_notice("skipped", skipped)
    for warning in result.warnings:
        print_notice("warning", warning)
    if as_json:
        print_json({**asdict(result), "dry_run": options["dry_run"]})
    else:
        _print_summary(result, options["dry_run"])


def _print_summary(result: Enrolment, dry_run: bool) -> None:
    changes = {"added": result.added, "updated": result.updated, "removed": result.removed}
    for change, names in changes.items():
        for name in names if dry_run or change == "removed" else ():
            print_line(f"{'would be ' if dry_run else ''}{change}: {name}")
    done = ", ".join(f"{len(names):,} {change}" for change, names in changes.items() if names)
    print_line(
        f"{result.group}: {done or 'no member changed'}{' (dry run)' if dry_run else ''}; "
        f"{count(result.members, 'member')} in {count(result.codes, 'code')}"
    )
    rejected = (
        f"about {result.rejection_rate:.1%}" if result.rejection_rate >= 0.001 else "under 0.1%"
    )
    print_line(
        f"Expect at most 1 stranger in {1 / result.far:,.0f} to be accepted, "
        f"and {rejected} of members' photos to be rejected."
    )
    if result.advice:
        print_line(f"To lower that, {result.advice}.")
