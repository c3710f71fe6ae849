from collections.abc import Callable
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from heagg.cli.destination import require_page
from heagg.cli.door_options import DoorOptions, door_options, print_event
from heagg.cli.options import together
from heagg.cli.output import json_option, report
from heagg.cli.paths import FILE

if TYPE_CHECKING:
    from heagg.door.events import Event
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


@click.command(context_settings={"show_default": True})
@door_options
@page_options(port=8471)
def kiosk(port: int, browser: bool, link_file: Path | None, as_json: bool, **options: Any) -> None:
    """Run a door whose camera and screen are a page, and which accepts the members of any GROUP.

    To drive a lock it must be an installed terminal. It then checks for spoofs, unless it is
    --attended or takes --badges.
    """
    from heagg.pages.kiosk import door_page

    def tell(event: Event) -> None:
        if as_json:
            print_event(event, as_json)

    wiring = DoorOptions(**options)
    with wiring.open(tell=tell) as door:
        show(door_page(door, wiring.name), as_json, port=port, browser=browser, link_file=link_file)
