from collections.abc import Callable
from typing import TYPE_CHECKING, Any

import click

from heagg.cli.destination import require_page
from heagg.cli.options import together
from heagg.cli.output import json_option, print_error, report
from heagg.cli.paths import FILE
from heagg.cli.session import group_argument, open_terminal

if TYPE_CHECKING:
    from heagg.pages.site import Page


def page_options(port: int) -> Callable[[Any], Any]:
    on_port = click.option(
        "--port",
        type=click.IntRange(0, 65535),
        default=port,
        show_default=True,
        help="On loopback.",
    )
    browser = click.option("--browser/--no-browser", default=True, help="Open the page at once.")
    link_file = click.option(
        "--link-file", type=FILE, help="Write the secret link to this .html file, and not out."
    )
    return together(on_port, browser, link_file, json_option)


def show(page: Page, as_json: bool, **options: Any) -> None:
    from heagg.pages.launch import launch

    def announce(link: str) -> None:
        advice = "Whoever has this link can use the page, until Ctrl-C stops it."
        report(as_json, {"link": link}, f"Open {link}", advice)

    require_page(options["link_file"])
    launch(page, announce=announce, **options)


@click.command()
@group_argument
@click.option("--title", help="The door's name on the page.  [default: GROUP]")
@click.option("--lock-command", help="Run this on accept, with no shell.")
@click.option("--lock-url", envvar="HEAGG_LOCK_URL", show_envvar=True, help="Call this on accept.")
@click.option(
    "--lock-method",
    type=click.Choice(["POST", "PUT", "GET"]),
    default="POST",
    show_default=True,
    help="How to call that URL.",
)
@click.option("--attended", is_flag=True, help="State that someone watches this door.")
@click.option("--with-badge", is_flag=True, help="State that this door needs a badge too.")
@page_options(port=8471)
def kiosk(
    group: str,
    title: str | None,
    lock_command: str | None,
    lock_url: str | None,
    lock_method: str,
    attended: bool,
    with_badge: bool,
    **options: Any,
) -> None:
    """Show a door's camera page, which accepts the members of GROUP.

    To drive a lock it must be an installed terminal, with a spoof detector, --attended or
    --with-badge.
    """
    from heagg.door.setup import choose_lock, open_door
    from heagg.pages.kiosk import door_page

    lock = choose_lock(lock_command, lock_url, lock_method)
    door = open_door(open_terminal(), group, lock, attended or with_badge, print_error)
    show(door_page(door, title or group), **options)
