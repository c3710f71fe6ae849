from dataclasses import asdict
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from heagg.cli.members import receipt_lines, schedule_options
from heagg.cli.output import count, json_option, print_json, print_line, print_notice, progress_bar
from heagg.cli.paths import ANY_PATH
from heagg.cli.session import confirms, group_argument, open_admin

if TYPE_CHECKING:
    from heagg import Enrolment

descriptors_option = click.option(
    "--descriptors",
    type=click.Choice(["sface", "model"], case_sensitive=False),
    help="What made the .npy files: SFace, or the network that the group's model carries.",
)


@click.command()
@group_argument
@click.argument("paths", metavar="PATH...", nargs=-1, required=True, type=ANY_PATH)
@click.option("--replace", is_flag=True, help="Drop the earlier photos of the members listed.")
@click.option("--sync", is_flag=True, help="Make the group equal the list, photos and all.")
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
    help="The whole group expires so long after its last change; 0 for never.  [new groups: 0]",
)
@click.option(
    "--model", type=ANY_PATH, help="A model file from `heagg fit`, `train` or `calibrate`."
)
@descriptors_option
@schedule_options
@click.option("--time-zone", help="Of the members' dates and hours.  [new groups: this machine's]")
@click.option(
    "--column",
    "columns",
    metavar="COLUMN=HEADING",
    multiple=True,
    callback=lambda _context, _option, given: {key.lower(): to for key, to in _pairs(given)},
    help="A list's heading for id, name, first, last, photo, status, consent, until, hours...",
)
@click.option(
    "--value",
    "values",
    metavar="TEXT=in|out",
    multiple=True,
    callback=lambda _context, _option, given: {text: _is_in(to) for text, to in _pairs(given)},
    help="What a status or a consent in a list means.",
)
@click.option("--date-order", type=click.Choice(["dmy", "mdy"]), help="How to read 01/02/2027.")
@click.option("--max-removals", type=int, help="Allow so many.  [default: a tenth, or 5]")
@click.option("--vouch", metavar="NAME", multiple=True, help="Their photos are right: a twin, say.")
@click.option("--readmit", metavar="NAME", multiple=True, help="Let a removed person back in.")
@click.option("--badges", is_flag=True, help="From now on require the badges in a list's column.")
@click.option("--badge", help="The badge number or PIN of the one person given.")
@json_option
def enroll(
    group: str, paths: tuple[Path, ...], as_json: bool, badge: str | None, **options: Any
) -> None:
    """Add members to GROUP, creating it if need be.

    A photo is one member, named after the file. In a folder, each file is a member, and each
    subfolder is one member with several photos. A CSV or .xlsx file is a staff list.
    """
    from heagg.admin.enrolment import EnrolmentError
    from heagg.admin.members import gather_people
    from heagg.people import ListFormat

    if badge is not None:
        person, *others = gather_people(paths, ListFormat())
        if others:
            raise click.UsageError("--badge is for one person; for more, give a list and --badges")
        options["badges"] = {person.label: badge}
    admin = open_admin()
    while True:
        try:
            with progress_bar("") as progress:
                result = admin.enroll(group, paths, progress=progress, **options)
        except EnrolmentError as error:
            if error.done:
                _report(error.done, as_json, options["dry_run"], is_whole=False)
            if not (error.drop and confirms(f"{error.errors[0]}. Go on?", otherwise=False)):
                raise
            options["max_removals"] = error.drop
        else:
            return _report(result, as_json, options["dry_run"], is_whole=True)


def _pairs(given: tuple[str, ...]) -> list[tuple[str, str]]:
    if wrong := [text for text in given if "=" not in text]:
        raise click.BadParameter(f"{wrong[0]!r} has no =")
    return [(left.strip(), right.strip()) for left, _, right in (t.partition("=") for t in given)]


def _is_in(word: str) -> bool:
    if word.lower() not in ("in", "out"):
        raise click.BadParameter(f"a value means in or out, not {word!r}")
    return word.lower() == "in"


def _report(result: Enrolment, as_json: bool, dry_run: bool, is_whole: bool) -> None:
    from heagg.admin.enrolment.request import HAD_LIMITS, KEPT_OUT

    for skipped in result.skipped:
        print_notice("skipped", skipped)
    for warning in result.warnings:
        print_notice("warning", warning)
    if KEPT_OUT in result.left_out.values():
        print_notice("hint", "--readmit NAME lets back in someone who was removed by hand")
    if HAD_LIMITS in result.left_out.values():
        print_notice("hint", "pass --readmit NAME, then set their limits with `heagg schedule`")
    if as_json:
        print_json({**asdict(result), "dry_run": dry_run})
        return
    _print_changes(result, dry_run)
    if is_whole:
        _print_outlook(result)


def _print_changes(result: Enrolment, dry_run: bool) -> None:
    changes = {"added": result.added, "updated": result.updated, "removed": result.removed}
    is_first = len(result.added) == result.members and not result.removed
    for change, names in changes.items():
        for name in names if dry_run or not is_first else ():
            print_line(f"{'would be ' if dry_run else ''}{change}: {name}")
    for name, reason in result.left_out.items():
        print_line(f"left out: {name}, as {reason}")
    done = ", ".join(f"{len(names):,} {change}" for change, names in changes.items() if names)
    print_line(
        f"{result.group}: {done or 'no member changed'}{' (dry run)' if dry_run else ''}; "
        f"{count(result.members, 'member')} in {count(result.codes, 'code')}"
    )
    for line in receipt_lines(result.receipt) if result.receipt else ():
        print_line(line)


def _print_outlook(result: Enrolment) -> None:
    if result.time_zone:
        print_line(f"Members' dates and hours are those of {result.time_zone}.")
    if result.expires:
        print_line(
            f"The whole group expires at {result.expires:%Y-%m-%d %H:%M} UTC unless it is renewed. "
            "For one member's end date, use --until."
        )
    outlook = f"Expect at most 1 stranger in {1 / result.far:,.0f} to be accepted"
    if (rate := result.rejection_rate) is not None:
        rejected = f"about {rate:.1%}" if rate >= 0.001 else "under 0.1%"
        outlook += f", and {rejected} of members' photos to be rejected"
    print_line(f"{outlook}.")
    if result.advice:
        print_line(f"To lower that, {result.advice}.")
