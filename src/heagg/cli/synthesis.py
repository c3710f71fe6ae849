"""`heagg synthesis`."""

from dataclasses import asdict
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from heagg.cli.destination import overwrite_option, require_free
from heagg.cli.learning import COUNT, Number
from heagg.cli.output import count, json_option, print_line, print_notice, progress_bar, report
from heagg.cli.paths import EXISTING_FILE, EXISTING_FOLDER, FILE
from heagg.cli.session import open_terminal
from heagg.errors import InputError

if TYPE_CHECKING:
    from heagg.faces.networks.generator import Generator
    from heagg.faces.pairs import Pairs

_RESTART = "Restart a running door."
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
@click.option("--batch", type=COUNT, help="[default: 4]")
@click.option("--learning-rate", type=Number(0, 1), help="[default: 0.003]")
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
    rows = measure_synthesis(_unseen(folder, network), network)
    report(
        as_json,
        {row: {name: asdict(each) for name, each in rows[row].items()} for row in rows},
        f"{'':12}" + "".join(f"{row:26}" for row in rows).rstrip(),
        *(
            f"{name:12}" + "".join(f"{rows[row][name]:.3f}".ljust(26) for row in rows).rstrip()
            for name in rows["raw"]
        ),
    )


@synthesis.command()
@click.argument("generator", type=EXISTING_FILE)
@_pairs_argument
@json_option
def use(generator: Path, folder: Path, as_json: bool) -> None:
    """Calibrate GENERATOR on PAIRS, and put every face at this machine's terminal through it.

    PAIRS has 100 people or more, from this terminal's camera, whom it was not trained on.
    """
    from heagg.client.home import Home
    from heagg.evaluation.sources import calibrate_source
    from heagg.faces.networks.generator import Generator
    from heagg.terminal.synthesis import CalibratedGenerator

    network, models = Generator.load(generator), open_terminal().models()
    if not models:
        raise InputError("this terminal has no group to calibrate for", "enrol or grant one first")
    pairs = _unseen(folder, network).whole()
    stretches = {model.network_hash: calibrate_source(model, network, pairs) for model in models}
    CalibratedGenerator(network, stretches).install(Home.at(None))
    report(
        as_json,
        {"pairs": len(pairs), "stretch": {key.hex(): each for key, each in stretches.items()}},
        f"This terminal now puts every face through {generator}. {_RESTART}",
        f"Its thresholds are {max(stretches.values()) - 1:.0%} higher, to keep the stated rate.",
    )


@synthesis.command()
def off() -> None:
    """Take this machine's faces as ordinary photos again."""
    from heagg.client.home import SYNTHESIS_FILE, Home

    Home.at(None).file(SYNTHESIS_FILE).unlink(missing_ok=True)
    print_line(f"This terminal now takes ordinary photos. {_RESTART}")


def _unseen(folder: Path, generator: Generator) -> Pairs:
    """The pairs of the people whom the generator was not trained on, who would flatter it."""
    import numpy as np

    pairs = _read(folder)
    seen = np.unique(pairs.person[list(map(generator.was_trained_on, pairs.source))])
    if len(seen):
        raise InputError(
            f"{folder}: the generator was trained on {len(seen):,} of its people, as on {seen[0]}",
            "keep some people out of training, in a folder of their own",
        )
    return pairs


def _read(folder: Path) -> Pairs:
    from heagg.faces.pairs import read_pairs

    with progress_bar("photo") as progress:
        pairs = read_pairs(folder, progress)
    for error in pairs.skipped:
        print_notice("skipped", str(error))
    return pairs
