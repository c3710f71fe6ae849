"""`heagg watch`."""

from collections.abc import Callable
from dataclasses import asdict
from pathlib import Path
from typing import Any

import click
from click.core import ParameterSource

from heagg.cli.destination import overwrite_option, require_free
from heagg.cli.options import together
from heagg.cli.output import count, json_option, print_notice, report
from heagg.cli.paths import ANY_PATH, FILE

ALARM_EXIT = 1

_ENROLMENT_RATE = 2

_profile_option = click.option("--profile", type=FILE, help="[default: the one in HEAGG_HOME]")
_source_options = together(
    click.option("--camera", type=click.IntRange(0, 99), help="Its number.  [default: 0]"),
    click.option("--video", type=FILE, help="A file, in its place."),
)


def _source(camera: int | None, video: Path | None) -> int | Path:
    if video and camera is not None:
        raise click.UsageError("give --camera or --video, not both")
    return video or camera or 0


def _profile_path(chosen: Path | None) -> Path:
    from heagg.client.home import Home
    from heagg.watch.profile import PROFILE_FILE

    return chosen or Home.at(None).file(PROFILE_FILE)


def _between(low: float, high: float) -> Callable[[str], float]:
    def number(text: str) -> float:
        if not low <= float(text) <= high:  # click's own range lets NaN through
            raise ValueError(f"{text} is not from {low:g} to {high:g}")
        return float(text)

    return number


@click.group(invoke_without_command=True, context_settings={"show_default": True})
@_source_options
@_profile_option
@click.option("--run", "line", metavar="COMMAND", help="Run this at each alarm, or on an error.")
@click.option("--once", is_flag=True, help="Stop at the first alarm.")
@click.option("--rate", type=_between(0.1, 120), default=4, help="Frames to judge in a second.")
@click.option(
    "--absence", type=_between(0.1, 86400), help="Seconds until the user has left.  [default: 10]"
)
@click.option("--threshold", type=_between(1, 20), help="Higher is stricter.  [default: 5]")
@json_option
@click.pass_context
def watch(
    context: click.Context,
    /,
    camera: int | None,
    video: Path | None,
    profile: Path | None,
    line: str | None,
    once: bool,
    rate: float,
    as_json: bool,
    **limits: Any,
) -> None:
    """Follow a camera, and signal when the enrolled user is replaced or leaves.

    Exits with 0 if the user was there throughout, 1 if not, and 2 on any error.
    """
    if context.invoked_subcommand:
        if ParameterSource.COMMANDLINE in map(context.get_parameter_source, context.params):
            raise click.UsageError(f"put any options of `{context.invoked_subcommand}` after it")
        return
    from heagg.door.camera import read_frames
    from heagg.terminal.spoof_check import detector_in_use
    from heagg.watch.follow import follow
    from heagg.watch.presence import Presence
    from heagg.watch.profile import Profile

    alarm, source, states = _alarm(line), _source(camera, video), set()
    presence = Presence(**{name: value for name, value in limits.items() if value is not None})
    try:
        user = Profile.load(_profile_path(profile))
        for event in follow(read_frames(source, rate), user, detector_in_use(), presence):
            report(as_json, asdict(event), f"{event.seconds:8.2f} s  {event.state}")
            states.add(event.state)
            if event.state != "present":
                alarm()
                if once:
                    break
    except Exception:  # pulling out the camera must not leave the screen open
        alarm()
        raise
    context.exit(0 if states == {"present"} else ALARM_EXIT)


def _alarm(line: str | None) -> Callable[[], None]:
    """A screen locker may run until it is unlocked, so it gets no limit of time."""
    if line is None:
        return lambda: None
    import subprocess

    from heagg.door.lock import Command

    words = Command.parse(line).words

    def alarm() -> None:
        if status := subprocess.run(words, stdout=subprocess.DEVNULL).returncode:
            print_notice("warning", f"{words[0]} exited with {status}")

    return alarm


@watch.command()
@click.argument("paths", metavar="[PATH]...", nargs=-1, type=ANY_PATH)
@_source_options
@_profile_option
@overwrite_option
@json_option
def enroll(
    paths: tuple[Path, ...],
    camera: int | None,
    video: Path | None,
    profile: Path | None,
    overwrite: bool,
    as_json: bool,
) -> None:
    """Enrol this device's user, from photos or else from ten seconds in front of the camera."""
    from heagg.people import list_photos
    from heagg.watch.profile import Profile, describe_user

    if paths and (video or camera is not None):
        raise click.UsageError("give photos, --camera or --video, but only one of them")
    file = _profile_path(profile)
    require_free(file, overwrite)
    if paths:
        faces = describe_user(list_photos(paths))
    else:
        from heagg.door.camera import read_frames
        from heagg.watch.follow import film_user

        faces = film_user(read_frames(_source(camera, video), _ENROLMENT_RATE))
    Profile.fit(faces).save(file)
    told = {"profile": str(file), "faces": len(faces)}
    report(as_json, told, f"Wrote {file}, from {count(len(faces), 'face')}.")


@watch.command()
def forget() -> None:
    """Delete the profile of this device's user."""
    _profile_path(None).unlink(missing_ok=True)
