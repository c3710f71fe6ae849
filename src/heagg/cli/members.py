from dataclasses import asdict
from typing import TYPE_CHECKING, Any

import click

from heagg.cli.options import together
from heagg.cli.output import count, json_option, report
from heagg.cli.session import group_argument, open_admin

if TYPE_CHECKING:
    from heagg.admin.records import MemberRecord
    from heagg.admin.removal import Receipt

schedule_options = together(
    click.option("--start", metavar="DATE", help="Their first day."),
    click.option("--until", metavar="DATE", help="Their last day, as in 2027-03-31, or never."),
    click.option("--hours", help="As in 'Mon-Fri 08:00-18:00; Sat 09:00-13:00', or always."),
)


@click.command()
@group_argument
@json_option
def members(group: str, as_json: bool) -> None:
    """List the members of GROUP."""
    roster = open_admin().roster(group)
    report(as_json, [asdict(record) for record in roster], *(record.name for record in roster))


@click.command()
@click.argument("name")
@json_option
def member(name: str, as_json: bool) -> None:
    """Show all that is held on the person with this NAME or ID."""
    held, lines = open_admin().member(name), []
    for record in held.memberships:
        since = f"since {record.since:%Y-%m-%d %H:%M} UTC" if record.since else "date not recorded"
        lines += [
            f"{record.group}: {record.name}, {since}",
            f"  face descriptors and file hashes of {count(record.photos, 'photo')}, and no photo",
            f"  {_access(record)}",
            *["  vouched for as a twin or lookalike"] * record.is_lookalike,
            *["  a badge number or PIN"] * record.has_badge,
        ]
    lines += [
        f"{group}: removed; keyed hashes keep them out of lists" for group in held.kept_out_of
    ]
    report(as_json, asdict(held), *lines or [f"Nothing is held on {name}."])


@click.command()
@group_argument
@click.argument("names", metavar="MEMBER...", nargs=-1, required=True)
@schedule_options
@json_option
def schedule(group: str, names: tuple[str, ...], as_json: bool, **limits: Any) -> None:
    """Set the dates and weekly hours of members of GROUP."""
    if all(limit is None for limit in limits.values()):
        raise click.UsageError("give --start, --until or --hours")
    records = open_admin().schedule(group, names, **limits)
    lines = (f"{record.group}: {record.name} {_access(record)}" for record in records)
    report(as_json, [asdict(record) for record in records], *lines)


@click.command()
@click.argument("words", metavar="[GROUP] MEMBER...", nargs=-1, required=True)
@click.option("--all-groups", is_flag=True, help="Remove a leaver everywhere; give no GROUP.")
@json_option
def remove(words: tuple[str, ...], all_groups: bool, as_json: bool) -> None:
    """Erase members from GROUP, by name or ID, and keep them out of later lists."""
    from heagg.admin.removal import StillInError

    def show(receipt: Receipt) -> None:
        lines = [f"{group}: removed {', '.join(names)}" for group, names in receipt.removed.items()]
        report(as_json, asdict(receipt), *lines, *receipt_lines(receipt))

    if len(words) < 2 and not all_groups:
        raise click.UsageError("give a group and its members, or --all-groups and members")
    try:
        show(open_admin().erase(words) if all_groups else open_admin().erase(words[1:], words[0]))
    except StillInError as error:
        show(error.receipt)
        raise


def receipt_lines(receipt: Receipt) -> list[str]:
    matches = len(receipt.still_in) + len(receipt.twins) or "none"
    return [
        f"Erased from the store at {receipt.time:%Y-%m-%d %H:%M:%S} UTC. Backups are not changed.",
        f"Compared with {count(receipt.compared, 'remaining member')}: {matches} matched.",
        *(f"Vouched for as twins: {note}." for note in receipt.twins),
        *(f"Not compared with {name}, which uses another network." for name in receipt.unchecked),
    ]


def _access(record: MemberRecord) -> str:
    limits = {"from": record.start, "until": record.until, "on": record.hours}
    words = " ".join(f"{word} {limit}" for word, limit in limits.items() if limit)
    return f"may come in {words} ({record.time_zone})" if words else "may come in at any time"
