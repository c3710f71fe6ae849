"""How commands speak: results on standard output, errors and progress on standard error."""

import json
import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress

import click

ERROR_EXIT = 2
_JOINERS = "\u200c\u200d"  # part of the spelling in Persian and Indic scripts

json_option = click.option("--json", "as_json", is_flag=True, help="Print JSON.")


def printable(text: str) -> str:
    """Escape control characters, so that a file name cannot drive the user's terminal."""
    return "".join(c if c.isprintable() or c in _JOINERS else ascii(c)[1:-1] for c in text)


def print_json(value: object) -> None:
    click.echo(json.dumps(value, default=lambda moment: moment.isoformat()))


def print_line(text: str) -> None:
    click.echo(printable(text))


def report(as_json: bool, value: object, *lines: str) -> None:
    if as_json:
        print_json(value)
    elif lines:
        click.echo("\n".join(map(printable, lines)))


def print_notice(kind: str, text: str) -> None:
    """Print to standard error, and leave any progress bar whole."""
    from tqdm import tqdm

    with tqdm.external_write_mode(sys.stderr):
        for line in text.split("\n"):
            click.echo(f"heagg: {kind}: {printable(line)}", err=True)


def print_error(error: Exception) -> None:
    with suppress(OSError):  # a full log must not turn the error's status into a rejection's
        if isinstance(error, OSError) and error.filename:
            print_notice("error", f"{error.filename}: {error.strerror}")
        else:
            print_notice("error", str(error))
        if hint := getattr(error, "hint", None):
            print_notice("hint", hint)


def count(number: int, noun: str) -> str:
    return f"{number:,} {noun}{'' if number == 1 else 's'}"


def format_score(score: float) -> str:
    """Truncate to three decimals. Rounding could show a rejection as 0.500."""
    return f"{int(score * 1000) / 1000:.3f}"


@contextmanager
def progress_bar(unit: str) -> Iterator[Callable[[int, int], None]]:
    """Give a `progress(done, total)` callback that draws a bar when a person is watching."""
    from tqdm import tqdm

    with tqdm(unit=unit, disable=None, leave=False, delay=0.5) as bar:

        def progress(done: int, total: int) -> None:
            bar.total = total
            bar.update(done - bar.n)

        yield progress
