import gc
from collections.abc import Callable, Iterator
from contextlib import contextmanager, nullcontext
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from heagg.cli.output import (
    ERROR_EXIT,
    format_score,
    json_option,
    print_error,
    print_json,
    print_line,
    print_notice,
)
from heagg.cli.paths import ANY_PATH
from heagg.cli.session import group_argument, open_terminal, scheme_option
from heagg.errors import HeaggError, InputError, PhotoError

if TYPE_CHECKING:
    from heagg import Decision, Terminal
    from heagg.terminal.visit import Visit

Judge = Callable[["Visit"], bool]
Prepare = Callable[["Terminal"], tuple[list[str], Judge]]  # with the groups that it asks about

REJECTED_EXIT = 1

photos_argument = click.argument("paths", metavar="PATH...", nargs=-1, required=True, type=ANY_PATH)
badge_option = click.option("--badge", help="The badge number or PIN shown with the face.")


@click.command()
@group_argument
@photos_argument
@click.option(
    "--encrypted/--plaintext",
    default=True,
    help="Encrypted is the default. Plaintext is the baseline, for a local store only.",
)
@scheme_option
@badge_option
@json_option
def verify(group: str, paths: tuple[Path, ...], as_json: bool, **options: Any) -> None:
    """Is the face in each photo a member of GROUP?

    A folder stands for the files under it. Exits with 0 if all are accepted, 1 if any is
    rejected, and 2 on any error.
    """

    def prepare(terminal: Terminal) -> tuple[list[str], Judge]:
        def judge(visit: Visit) -> bool:
            photo, decision = str(visit.photo), terminal.verify(group, visit, **options)
            if as_json:
                print_json({"photo": photo, **_fields(decision)})
            elif decision.spoof:
                print_line(f"rejected  spoof  {photo}")
            else:
                verdict = "accepted" if decision.accepted else "rejected"
                print_line("  ".join(filter(None, (verdict, _score(decision), photo))))
            return decision.accepted

        return [group], judge

    _judge_each(paths, prepare, as_json)


@click.command()
@photos_argument
@scheme_option
@badge_option
@json_option
def search(paths: tuple[Path, ...], as_json: bool, **options: Any) -> None:
    """Which of this terminal's groups is the face in?

    Exits with 0 if every face is in some group, 1 if any is in none, and 2 on any error.
    """

    def prepare(terminal: Terminal) -> tuple[list[str], Judge]:
        if not (groups := terminal.groups()):
            raise InputError("there is no group to search", "`heagg enroll` makes one")

        def judge(visit: Visit) -> bool:
            photo, found = str(visit.photo), terminal.search(visit, groups, **options)
            for name in found.expired:
                print_notice("warning", f"the group {name!r} has expired, and was not searched")
            if as_json:
                each = [{"group": decision.group, **_fields(decision)} for decision in found]
                verdict = {"accepted": bool(found), **_spoof(found.spoof)}
                print_json({"photo": photo, **verdict, "groups": each})
            elif found.spoof:
                print_line(f"{photo}: rejected as a spoof")
            else:
                names = ", ".join(map(_match, found))
                print_line(f"{photo}: {names or 'in no group'}")
            return bool(found)

        return groups, judge

    _judge_each(paths, prepare, as_json)


def _judge_each(paths: tuple[Path, ...], prepare: Prepare, as_json: bool) -> None:
    """Print a result for each photo. An error that is not one photo's stops the queries."""
    from heagg.people import list_photos

    photos, status = list_photos(paths), 0
    if not photos:
        raise InputError(f"there is no photo in {', '.join(map(str, paths))}")
    for index, photo in enumerate(photos):
        try:
            with nullcontext() if index else _starting_up():
                if not index:
                    terminal = open_terminal()
                    groups, judge = prepare(terminal)
                    visits = terminal.visits(photos, groups)
                status = max(status, 0 if judge(next(visits)) else REJECTED_EXIT)
        except BrokenPipeError:
            raise
        except (HeaggError, OSError) as error:
            status = ERROR_EXIT
            is_fatal = not isinstance(error, PhotoError)
            print_error(error)
            for failed in (photos[index:] if is_fatal else [photo]) if as_json else ():
                print_json({"photo": str(failed), "accepted": False, "error": str(error)})
            if is_fatal:
                break
    click.get_current_context().exit(status)


@contextmanager
def _starting_up() -> Iterator[None]:
    """Pause the garbage collector, which would take a twentieth of a cold start."""
    gc.disable()
    try:
        yield
    finally:
        gc.enable()


def _score(decision: Decision) -> str:
    return "" if decision.score is None else format_score(decision.score)


def _match(decision: Decision) -> str:
    return f"{decision.group} ({score})" if (score := _score(decision)) else decision.group


def _spoof(is_spoof: bool) -> dict[str, bool]:
    """Give the JSON field for a spoof. False would claim a live face that no detector saw."""
    return {"spoof": True} if is_spoof else {}


def _fields(decision: Decision) -> dict[str, object]:
    return {
        "accepted": decision.accepted,
        **_spoof(decision.spoof),
        "score": decision.score,
        "inner_product": decision.inner_product,
        "bits": decision.bits,
        "codes": decision.codes,
        "timings_ms": {stage: round(ms, 3) for stage, ms in decision.timings_ms.items()},
        "bytes": decision.bytes,
    }
