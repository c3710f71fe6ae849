"""`heagg door`."""

import sys
import tempfile
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from heagg.cli.door_options import DoorOptions, door_options, print_event
from heagg.cli.output import ERROR_EXIT, json_option

if TYPE_CHECKING:
    from heagg.door.events import Event


@click.command(context_settings={"show_default": True})
@click.option(
    "--camera",
    metavar="SOURCE",
    envvar="HEAGG_CAMERA",
    show_envvar=True,
    required=True,
    help="A device's number or path, an RTSP or MJPEG URL, or a video file.",
)
@click.option(
    "--min-face",
    type=click.IntRange(5, 60),
    default=15,
    help="How large a face starts an attempt, in percent of the picture's short side.",
)
@door_options
@json_option
def door(camera: str, min_face: int, as_json: bool, **options: Any) -> None:
    """Run a door with no screen, which accepts the members of any GROUP.

    To drive a lock it must be an installed terminal. It then checks for spoofs, unless it is
    --attended or takes --badges.
    """
    from heagg.door.backoff import BackOff
    from heagg.door.badges import STANDARD_INPUT, from_input
    from heagg.door.camera import parse_source
    from heagg.door.feed import VideoClock, follow, play
    from heagg.door.guidance import Zone

    source, zone, wiring = parse_source(camera), Zone(min_face / 100), DoorOptions(**options)
    kinds = set()

    def tell(event: Event) -> None:
        kinds.add(event.event)
        print_event(event, as_json)

    if not isinstance(source, Path):
        with wiring.open(tell=tell, zone=zone) as running:
            follow(running, source)
        return
    if wiring.badges not in (None, STANDARD_INPUT):
        raise click.UsageError("a video file takes its badges from standard input: --badges -")
    # A recording has its own time, and its rejections must not hold up the real door.
    clock = VideoClock()
    with tempfile.TemporaryDirectory() as folder:
        back_off = BackOff(Path(folder, "rejections"), clock)
        with wiring.open(
            is_live=False, tell=tell, zone=zone, clock=clock, back_off=back_off
        ) as running:
            play(running, source, clock, from_input(running))
    sys.exit(ERROR_EXIT if "out_of_service" in kinds else 0)
