"""`heagg evaluate`."""

from pathlib import Path
from typing import Any

import click

from heagg.cli.destination import require_page
from heagg.cli.embed import read_people
from heagg.cli.learning import COUNT, measuring_options
from heagg.cli.output import json_option, print_json, print_notice, progress_bar
from heagg.cli.paths import EXISTING, FILE


@click.command(context_settings={"show_default": True})
@click.argument("data", type=EXISTING)
@click.option("--model", "model_file", type=EXISTING, help="A model file, in place of the default.")
@click.option(
    "--seen",
    type=EXISTING,
    multiple=True,
    help="A descriptor set that the model was fitted to; its people are left out. Repeatable.",
)
@measuring_options
@click.option("--rounds", type=COUNT, default=5, help="Draws of photos and groups.")
@click.option("--seed", type=click.IntRange(min=0), default=0, help="Fixes every draw.")
@click.option("--report", type=FILE, help="Write a one-file HTML report.")
@click.option("--plot", type=FILE, help="Write the ROC curves as an image.")
@json_option
def evaluate(
    data: Path,
    model_file: Path | None,
    seen: tuple[Path, ...],
    report: Path | None,
    plot: Path | None,
    as_json: bool,
    **protocol: Any,
) -> None:
    """Measure a model's error rates, by code and by whole group.

    DATA is a descriptor set, a folder with a subfolder of photos for each person, or a CSV list
    of names and photos. If a descriptor set has a test part, only that part is used.
    """
    from heagg import evaluation
    from heagg.codes import Model
    from heagg.evaluation.table import cautions, summary, table
    from heagg.faces import DescriptorSet
    from heagg.files import require_folder_of

    require_page(report)
    if plot:
        if plot.suffix.lower() not in (".png", ".svg", ".pdf"):
            raise click.UsageError("the name given to --plot must end in .png, .svg or .pdf")
        require_folder_of(plot)
    model = Model.load(model_file) if model_file else Model.default()
    fitted = [DescriptorSet.load(path) for path in seen]
    people = evaluation.held_out(read_people(data, model.descriptor), fitted)
    with progress_bar("step") as progress:
        found = evaluation.evaluate(model, people, evaluation.Protocol(**protocol), progress)

    if as_json:
        print_json(found.to_json())
    else:
        click.echo(f"{summary(found)}\n")
        _print_table(table(found))
    for caution in cautions(found):
        print_notice("warning", caution)
    if plot or report:
        from heagg.evaluation.report import write_plot, write_report

        if plot:
            write_plot(found, plot)
        if report:
            name = model_file.name if model_file else "The default model"
            write_report(found, report, f"{name} on {data.resolve().name}")


def _print_table(rows: list[list[str]]) -> None:
    widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
    for row in rows:
        click.echo("  ".join(map(str.ljust, row, widths, strict=True)).rstrip())
