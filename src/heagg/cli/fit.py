"""`heagg fit`."""

import math
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click
from click.core import ParameterSource

from heagg.cli.calibrate import outlook
from heagg.cli.destination import overwrite_option, require_free
from heagg.cli.embed import labels_option, read_people
from heagg.cli.learning import measuring_options
from heagg.cli.output import count, json_option, progress_bar, report
from heagg.cli.paths import EXISTING, FILE

if TYPE_CHECKING:
    from heagg.faces import DescriptorSpec


def _per_channel(_: click.Context, option: click.Parameter, text: str) -> list[float]:
    values = [click.FLOAT(part) for part in text.split(",")]
    if len(values) not in (1, 3) or not all(map(math.isfinite, values)):
        raise click.BadParameter("give one number, or three with commas between them")
    if option.name == "std" and min(values) <= 0:
        raise click.BadParameter("it must be above 0")
    return values


@click.command(context_settings={"show_default": True})
@click.argument("data", type=EXISTING)
@click.option("-o", "--output", type=FILE, required=True, help="The model to write.")
@overwrite_option
@labels_option
@click.option("--network", type=EXISTING, help="An ONNX face network, so that it takes photos.")
@click.option("--mean", default="127.5", callback=_per_channel, help="Taken from pixels of 0-255.")
@click.option("--std", default="127.5", callback=_per_channel, help="They are then divided by it.")
@click.option("--bgr", is_flag=True, help="The network takes blue first.")
@measuring_options
@json_option
def fit(
    data: Path,
    output: Path,
    overwrite: bool,
    labels: Path | None,
    network: Path | None,
    mean: list[float],
    std: list[float],
    bgr: bool,
    as_json: bool,
    **protocol: Any,
) -> None:
    """Make a model for another face network's vectors, for `enroll --model`.

    DATA shows a few hundred different people: an (n, d) array in a .npy file, a descriptor set,
    or a folder or list of .npy files. With --network it can be a folder or list of photos. If
    some people are in it twice and are labelled, the errors to expect are measured too.
    """
    from heagg.evaluation import Protocol
    from heagg.evaluation.fitting import fit_and_measure
    from heagg.files import write_atomically

    require_free(output, overwrite)
    spec = _spec(data, network, mean, std, bgr)
    people = read_people(data, spec, labels)
    with progress_bar("step") as progress:
        model, found = fit_and_measure(people, spec, Protocol(rounds=3, **protocol), progress)
    write_atomically(output, model.data)

    name, rows = click.format_filename(output), len(people.without_test_part())
    report(
        as_json,
        {"output": str(output), "vectors": rows, "dimension": spec.dimension}
        | (found.to_json() if found else {}),
        f"Wrote {name}, fitted to {count(rows, 'vector')} of {spec.dimension} values.",
        *(outlook(found) if found else ["Nobody is labelled twice, so no errors were measured."]),
        f"Use it with: heagg enroll GROUP PATH --model {name}",
    )


def _spec(
    data: Path, network: Path | None, mean: list[float], std: list[float], bgr: bool
) -> DescriptorSpec:
    from heagg.faces.arrays import spec_of_vectors

    if network:
        from heagg.faces.networks.importing import import_network

        return import_network(network, mean, std, bgr=bgr)
    source = click.get_current_context().get_parameter_source
    if any(source(name) is not ParameterSource.DEFAULT for name in ("mean", "std", "bgr")):
        raise click.UsageError("--mean, --std and --bgr describe a --network")
    return spec_of_vectors(data)
