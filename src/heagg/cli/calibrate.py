"""`heagg calibrate`."""

from collections.abc import Iterator
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from heagg.cli.destination import overwrite_option, require_free
from heagg.cli.embed import read_people
from heagg.cli.learning import measuring_options
from heagg.cli.output import count, json_option, progress_bar, report
from heagg.cli.paths import EXISTING, FILE

if TYPE_CHECKING:
    from heagg.evaluation import Evaluation


@click.command(context_settings={"show_default": True})
@click.argument("data", type=EXISTING)
@click.option("-o", "--output", type=FILE, required=True, help="The model to write.")
@overwrite_option
@click.option("--model", "model_file", type=EXISTING, help="Start from this, not the default.")
@measuring_options
@json_option
def calibrate(
    data: Path,
    output: Path,
    overwrite: bool,
    model_file: Path | None,
    as_json: bool,
    **protocol: Any,
) -> None:
    """Fit a model's thresholds to one site's cameras and people, and say what errors to expect.

    DATA is a folder with a subfolder of photos for each person, a CSV list of names and photos,
    or a descriptor set. It needs 20 people with two photos or more. The network stays the same;
    apply the new file with `heagg migrate GROUP --model`.
    """
    from heagg.codes import Model
    from heagg.codes.calibration.fitting import calibrate_for_site
    from heagg.evaluation import Protocol, evaluate, held_out
    from heagg.files import write_atomically

    require_free(output, overwrite)
    start = Model.load(model_file) if model_file else Model.default()
    people = read_people(data, start.descriptor)
    model = calibrate_for_site(start, people)
    with progress_bar("step") as progress:
        found = evaluate(model, held_out(people), Protocol(rounds=3, **protocol), progress)
    write_atomically(output, model.data)

    name = click.format_filename(output)
    report(
        as_json,
        {"output": str(output)} | found.to_json(),
        f"Wrote {name}.",
        *outlook(found),
        f"Apply it with: heagg migrate GROUP --model {name}",
    )


def outlook(found: Evaluation) -> Iterator[str]:
    """Give the lines that say what errors to expect."""
    from heagg.evaluation.table import percent

    who = "held-out" if found.held_out else "the same"
    yield f"Measured on {who} people ({found.people:,}), with 95 % intervals:"
    for result in found.by_group:
        tar, far = result.tar, result.far
        yield (
            f"  {count(result.members, 'member')}, {count(found.protocol.photos, 'photo')} each: "
            f"{1 - tar.value:.1%} of members' visits rejected ({1 - tar.high:.1%} to "
            f"{1 - tar.low:.1%}), {far.value:.3%} of strangers' accepted ({far.low:.3%} to "
            f"{far.high:.3%}; {percent(found.protocol.far)} stated)"
        )
