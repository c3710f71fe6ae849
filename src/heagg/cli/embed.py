"""`heagg embed`, and what the commands that read labelled photos share."""

from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING

import click

from heagg.cli.destination import overwrite_option, require_free
from heagg.cli.output import count, json_option, print_notice, progress_bar, report
from heagg.cli.paths import EXISTING, FILE

if TYPE_CHECKING:
    from heagg.faces import DescriptorSet, DescriptorSpec

labels_option = click.option(
    "--labels",
    type=EXISTING,
    help="Who is in each row of an array: a name on each line, or a .npy.",
)


def read_people(
    path: Path, spec: DescriptorSpec, labels: Path | None = None, *, lfw: bool = False
) -> DescriptorSet:
    from heagg.evaluation.lfw import describe_lfw
    from heagg.faces import Describer, load_people

    with progress_bar("photo") as progress:
        load = describe_lfw if lfw else partial(load_people, labels=labels)
        people = load(path, Describer(spec), progress)
    for error in people.skipped:
        print_notice("skipped", str(error))
    return people


@click.command()
@click.argument("photos", type=EXISTING)
@click.option("-o", "--output", type=FILE, required=True, help="The .npz to write.")
@overwrite_option
@click.option("--model", type=EXISTING, help="Use this model file's descriptor network.")
@labels_option
@click.option("--hold-out", is_flag=True, help="Mark half of the people as the test part.")
@click.option("--lfw", is_flag=True, help="PHOTOS is LFW's lfw.tgz, or the folder that holds it.")
@json_option
def embed(
    photos: Path,
    output: Path,
    overwrite: bool,
    model: Path | None,
    labels: Path | None,
    hold_out: bool,
    lfw: bool,
    as_json: bool,
) -> None:
    """Describe labelled photos once, for train, calibrate and evaluate.

    PHOTOS is a folder with a subfolder for each person, or a CSV list of names and photos.
    Unusable photos are named and left out. With a model from `heagg fit`, it can be an array.
    """
    from heagg.codes import Model
    from heagg.evaluation import with_test_part
    from heagg.faces import DEFAULT_DESCRIPTOR

    require_free(output, overwrite)
    people = read_people(
        photos, Model.load(model).descriptor if model else DEFAULT_DESCRIPTOR, labels, lfw=lfw
    )
    (with_test_part(people) if hold_out else people).save(output)
    persons, skipped = len(set(people.person)), [str(error) for error in people.skipped]
    report(
        as_json,
        {"output": str(output), "photos": len(people), "people": persons, "skipped": skipped},
        f"Wrote {count(len(people), 'descriptor')} of {count(persons, 'name')} to {output}; "
        f"skipped {count(len(skipped), 'photo')}.",
    )
