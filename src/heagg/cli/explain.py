"""`heagg explain`."""

from dataclasses import asdict
from pathlib import Path

import click

from heagg.cli.output import format_score, json_option, report
from heagg.cli.paths import ANY_PATH
from heagg.cli.session import group_argument, open_admin


@click.command()
@group_argument
@click.argument("member")
@click.argument("photo", type=ANY_PATH)
@json_option
def explain(group: str, member: str, photo: Path, as_json: bool) -> None:
    """Say why PHOTO of MEMBER is rejected by GROUP, and what would help.

    It runs in the clear on the administrator's machine, and changes nothing.
    """
    found = open_admin().explain(group, member, photo)
    lines = [found.summary, *found.advice]
    if found.score is not None:
        lines.append(f"Score {format_score(found.score)} (0.5 matches); cosine {found.cosine:.2f}.")
    report(as_json, asdict(found), *lines)
