"""`heagg experiments`."""

from dataclasses import asdict
from typing import Any

import click

from heagg.cli.output import json_option, print_notice, report
from heagg.cli.paths import EXISTING_FILE, FOLDER


@click.command()
@click.argument("first", metavar="SET", type=EXISTING_FILE)
@click.argument("second", metavar="[SECOND_SET]", type=EXISTING_FILE, required=False)
@click.option("--steps", type=click.IntRange(min=1), default=450, show_default=True)
@click.option("--bits", type=click.IntRange(1, 16_384), default=1024, show_default=True)
@click.option(
    "--head",
    "heads",
    multiple=True,
    help="Compare this head with AggNet, in place of the paper's rows: lift, sum, gem or "
    "module:Class. Repeatable.",
)
@click.option(
    "--cache",
    type=FOLDER,
    help="Keep finished rows in this folder, so that an interrupted run can go on.",
)
@json_option
def experiments(as_json: bool, **options: Any) -> None:
    """Rerun the AggNet paper's experiments on descriptor sets from `heagg embed`.

    Each head is tuned and trained on the training part of SET. A second set adds a second
    training set and a second table. It takes about twelve minutes on one core.
    """
    from heagg.training.experiments import markdown, run_experiments
    from heagg.training.stages import Watcher

    study = run_experiments(**options, watcher=Watcher(say=print_notice))
    report(as_json, asdict(study), *markdown(study).splitlines())
