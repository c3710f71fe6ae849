from datetime import UTC, datetime
from typing import Any

import click

from heagg.cli.output import json_option, report
from heagg.cli.paths import EXISTING_FILE
from heagg.cli.session import open_admin


@click.command()
@click.option("--host", default="127.0.0.1", show_default=True, help="The address to listen on.")
@click.option("--port", type=click.IntRange(1, 65535), default=8470, show_default=True)
@click.option("--workers", type=click.IntRange(1, 256), default=1, show_default=True)
@click.option(
    "--database", help="A SQLite file or a postgresql:// URL.  [default: HEAGG_DATABASE, or SQLite]"
)
@click.option("--tls-cert", type=EXISTING_FILE, help="The server's certificate chain, as PEM.")
@click.option("--tls-key", type=EXISTING_FILE, help="Its private key, as PEM.")
@click.option("--behind-tls-proxy", is_flag=True, help="State that a proxy in front provides TLS.")
@click.option(
    "--cache-mb",
    type=click.IntRange(1),
    default=2048,
    show_default=True,
    help="Each worker's memory for prepared codes.",
)
@click.option(
    "--log-days",
    type=click.IntRange(2, 36_500),
    default=90,
    show_default=True,
    help="How long the log keeps a query. It keeps changes for ever.",
)
def serve(**options: Any) -> None:
    """Run the server. It holds no key, and never sees a face."""
    from heagg.service.launch import launch

    launch(**options)


@click.group()
def token() -> None:
    """Create and revoke administrators' tokens."""


@token.command()
@click.argument("name")
@click.argument("groups", metavar="[GROUP]...", nargs=-1)
@json_option
def create(name: str, groups: tuple[str, ...], as_json: bool) -> None:
    """Print a new token, for these groups or for everything. It is shown this once.

    Make the first one on the server's own machine, with HEAGG_SERVER unset.
    """
    secret = open_admin().tokens.create(name, groups or None)
    report(as_json, {"name": name, "token": secret}, secret)


@token.command("list")
@json_option
def list_tokens(as_json: bool) -> None:
    """List the administrators' tokens."""
    found = open_admin().tokens.all()
    report(
        as_json,
        [{"name": each.name, "groups": each.groups} for each in found],
        *(f"{each.name}: {', '.join(each.groups or ['all groups'])}" for each in found),
    )


@token.command()
@click.argument("name")
@json_option
def revoke(name: str, as_json: bool) -> None:
    """Refuse a token from now on."""
    open_admin().tokens.revoke(name)
    report(as_json, {"revoked": name}, f"{name}: revoked")


@click.command()
@click.option("--limit", type=click.IntRange(1, 1000), default=50, show_default=True)
@click.option("--before", type=click.IntRange(1, 2**63 - 1), help="Only events below this number.")
@json_option
def log(limit: int, before: int | None, as_json: bool) -> None:
    """Show the latest changes and queries. The log never knows who was at a door."""
    from msgspec import to_builtins

    events = open_admin().log(limit, before)[::-1]
    lines = (
        f"{e.number}  {datetime.fromtimestamp(e.time, UTC):%Y-%m-%d %H:%M:%SZ}  "
        f"{e.actor}: {e.action} {e.subject}"
        for e in events
    )
    report(as_json, to_builtins(events), *lines)
