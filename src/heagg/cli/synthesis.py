"""`heagg synthesis`."""

from dataclasses import asdict
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from heagg.cli.destination import overwrite_option, require_free
from heagg.cli.learning import COUNT, Number
from heagg.cli.output import count, json_option, print_notice, progress_bar, report
from heagg.cli.paths import EXISTING_FILE, EXISTING_FOLDER, FILE

if TYPE_CHECKING:
    from heagg.faces.pairs import Pairs

_pairs_argument = click.argument("folder", metavar="PAIRS", type=EXISTING_FOLDER)


@click.group(context_settings={"show_default": True})
def synthesis() -> None:
    """Verify faces from another spectrum, such as a thermal camera's.

    PAIRS is a folder that holds source/NAME/ and visible/NAME/ for each person.
    """


@synthesis.command()
@_pairs_argument
@click.option("-o", "--output", type=FILE, default="generator.onnx")
@overwrite_option
@click.option("--steps", type=COUNT, help="[default: 2000]")
@click.option("--batch", type=COUNT, help="[default: 32]")
@click.option("--learning-rate", type=Number(0, 1), help="[default: 0.002]")
@click.option("--identity", type=Number(0, 1e6), help="The identity loss's weight.  [default: 1]")
@json_option
def train(folder: Path, output: Path, overwrite: bool, as_json: bool, **choices: Any) -> None:
    """Train a generator that turns the source's faces into visible ones."""
    require_free(output, overwrite)

    from heagg.files import write_atomically
    from heagg.training.synthesis.network import Recipe, train_generator

    pairs = _read(folder).whole()
    recipe = Recipe(**{name: value for name, value in choices.items() if value is not None})
    with progress_bar("step") as progress:
        network = train_generator(pairs, recipe, progress)
    write_atomically(output, network)
    report(
        as_json,
        {"output": str(output), "pairs": len(pairs)},
        f"Wrote {output}, from {count(len(pairs), 'pair')}.",
        "Measure it on other people with `heagg synthesis evaluate`.",
    )


@synthesis.command()
@click.argument("generator", type=EXISTING_FILE)
@_pairs_argument
@json_option
def evaluate(generator: Path, folder: Path, as_json: bool) -> None:
    """Compare raw and synthesised faces, on people whom GENERATOR was not trained on."""
    from heagg.faces.networks.generator import Generator
    from heagg.training.synthesis.measures import measure_synthesis

    network = Generator.load(generator)
    rows = measure_synthesis(_read(folder), network)
    report(
        as_json,
        {row: {name: asdict(each) for name, each in rows[row].items()} for row in rows},
        f"{'':12}" + "".join(f"{row:26}" for row in rows).rstrip(),
        *(
            f"{name:12}" + "".join(f"{rows[row][name]:.3f}".ljust(26) for row in rows).rstrip()
            for name in rows["raw"]
        ),
    )


def _read(folder: Path) -> Pairs:
    from heagg.faces.pairs import read_pairs

    with progress_bar("photo") as progress:
        pairs = read_pairs(folder, progress)
    for error in pairs.skipped:
        print_notice("skipped", str(error))
    return pairs
