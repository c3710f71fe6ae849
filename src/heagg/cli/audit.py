"""`heagg audit`."""

from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from heagg.cli.destination import require_page
from heagg.cli.embed import read_people
from heagg.cli.output import json_option, print_notice, progress_bar, report
from heagg.cli.paths import EXISTING, EXISTING_FOLDER, FILE

if TYPE_CHECKING:
    from heagg.codes import Model


@click.command()
@click.argument("data", type=EXISTING, required=False)
@click.option("--quick", is_flag=True, help="Make fewer trials, and use no PyTorch.")
@click.option("--model", "model_file", type=EXISTING, help="Audit this model, not the default.")
@click.option(
    "--compare", type=EXISTING, multiple=True, help="Add this model's bare codes. Repeatable."
)
@click.option(
    "--add", metavar="MODULE:CLASS", multiple=True, help="Add an attack or a scheme. Repeatable."
)
@click.option("--only", metavar="ATTACK", multiple=True, help="Run just this attack. Repeatable.")
@click.option(
    "--photos", type=EXISTING_FOLDER, help="Photos for the face-image attack.  [default: DATA]"
)
@click.option("--members-per-code", type=click.IntRange(2, 16), default=4, show_default=True)
@click.option("--seed", type=click.IntRange(min=0), help="Fixes the draws of people, not the keys.")
@click.option("--report", "page", type=FILE, help="Write an HTML report.")
@json_option
def audit(
    data: Path | None,
    quick: bool,
    model_file: Path | None,
    compare: tuple[Path, ...],
    add: tuple[str, ...],
    photos: Path | None,
    page: Path | None,
    as_json: bool,
    **options: Any,
) -> None:
    """Attack heagg's own templates, in a temporary store, and report what each attacker gets.

    DATA is a descriptor set, a folder with a subfolder of photos for each person, or a CSV list
    of names and photos. Without it, people are generated. For another network's descriptor set,
    a model is fitted to the training part. Exits with 1 if a claim fails.
    """
    from heagg.audit import FULL, QUICK, run_audit
    from heagg.audit.plugins import load_plugin
    from heagg.audit.report import write_report
    from heagg.audit.schemes.product import BareCodes
    from heagg.audit.wording import lines
    from heagg.codes import Model

    require_page(page)
    model = Model.load(model_file) if model_file else _model_for(data)
    compared = [BareCodes(f"{path.stem}, bare code", Model.load(path)) for path in compare]
    extra = [*compared, *map(load_plugin, add)]
    people = read_people(data, model.descriptor) if data else None
    with progress_bar("attack") as progress:
        found = run_audit(
            model,
            people,
            effort=QUICK if quick else FULL,
            photos=photos or (data if data and data.is_dir() else None),
            extra=extra,
            progress=progress,
            **options,
        )
    report(as_json, found.to_json(), *lines(found))
    for note in found.notes:
        print_notice("note", note)
    if page:
        write_report(found, page, f"Audit of {model_file.name if model_file else 'heagg'}")
    if not found.passed:
        raise click.exceptions.Exit(1)


def _model_for(data: Path | None) -> Model:
    """The default model, or one fitted to a descriptor set that the default cannot read."""
    from heagg.codes import Model, fit_model
    from heagg.evaluation import with_test_part
    from heagg.faces import DEFAULT_DESCRIPTOR, DescriptorSet
    from heagg.faces.arrays import spec_of_vectors

    if not data or data.suffix.lower() != ".npz":
        return Model.default()
    people = DescriptorSet.load(data)
    made_by = people.descriptor_sha256, people.descriptors.shape[1]
    if made_by == (DEFAULT_DESCRIPTOR.sha256, DEFAULT_DESCRIPTOR.dimension):
        return Model.default()
    training = (with_test_part(people) if people.test is None else people).without_test_part()
    print_notice("note", f"{data} is another network's, so a model is fitted to its training part")
    return fit_model(training.raw, spec_of_vectors(data), training.person)
