"""The tables of docs/model.md: `python -m bench.accuracy lfw.npz [OTHER.npz ...]`."""

from contextlib import suppress
from pathlib import Path

import click
import numpy as np

from heagg.codes import Model
from heagg.errors import InputError
from heagg.evaluation import Protocol, evaluate, held_out
from heagg.evaluation.trials import Trials
from heagg.faces import DescriptorSet
from tests.codes.populations import narrow_slice, through_camera, without_second_names

# Group sizes for each number of photos. Those of 1, 2, 5, 10 and 50 have part-filled codes.
SIZES = {1: (1, 2, 5, 10, 20, 50, 100, 1000), 3: (20, 200)}
ENOUGH_VISITS, MOST_ROUNDS = 20_000, 25
FILE = click.Path(exists=True, dir_okay=False, path_type=Path)


def row(*cells):
    click.echo(f"| {' | '.join(map(str, cells))} |")


def heading(*cells):
    click.echo()
    row(*cells)
    row(*["---"] * len(cells))


def interval(estimate, scale=1, digits=3):
    values = (f"{scale * value:.{digits}f}" for value in vars(estimate).values())
    return "{} ({}–{})".format(*values)


def accuracy(model, people):
    protocols = [
        Protocol(group_sizes=(1, 4, 20, 100, 1000), rounds=10),
        Protocol(group_sizes=(20, 100, 200), photos=3, rounds=10),
        Protocol(group_sizes=(100,), members_per_code=1, rounds=3),
    ]
    found = [evaluate(model, people, protocol) for protocol in protocols]
    rates = (0.01, 0.001, 0.0001)
    heading("Photos", *(f"FAR {100 * rate:g} %" for rate in rates))
    for each in found[:2]:
        row(each.protocol.photos, *(interval(each.by_code.tar_at_far[rate]) for rate in rates))
    heading("Members", "Photos", "A code holds", "Members accepted", "False accepts ÷ stated")
    for each in found:
        photos, fill, far = each.protocol.photos, each.protocol.members_per_code, each.protocol.far
        for group in each.by_group:
            multiple = interval(group.far, 1 / far, 1)
            row(f"{group.members:,}", photos, fill, interval(group.tar), multiple)


def false_accepts(model, people, photos, wanted):
    """For each size, whether each stranger's visit was accepted."""
    accepted, trials = {}, None
    for size in wanted:
        with suppress(InputError):  # too few people, or too few photos of them
            trials = Trials(model, people, Protocol(photos=photos, group_sizes=(size,)))
            if size <= 0.7 * trials.people:
                accepted[size] = []
    for number in range(MOST_ROUNDS):
        if sizes := [size for size, seen in accepted.items() if len(seen) < ENOUGH_VISITS]:
            for size, visits in zip(sizes, trials.round(number, sizes), strict=True):
                accepted[size].extend(visits.margin[~visits.is_member] >= 0)
    return accepted


def guarantee(model, populations):
    columns = [(photos, size) for photos, sizes in SIZES.items() for size in sizes]
    heading("Population", "People", *(f"{size:,} × {photos}" for photos, size in columns))
    for name, people in populations:
        found = {photos: false_accepts(model, people, photos, SIZES[photos]) for photos in SIZES}
        visits = (found[photos].get(size) for photos, size in columns)
        cells = (f"{np.mean(v) / Protocol.far:.1f} ({np.sum(v)})" if v else "" for v in visits)
        row(name, f"{len(set(people.person)):,}", *cells)


def harder(people):
    rng = np.random.default_rng(0)
    yield "Held-out people", people
    yield "Narrow slice", narrow_slice(people, 600, rng)
    yield "Narrower slice", narrow_slice(people, 150, rng)
    yield "Offset 0.1", through_camera(people, 0.1, rng)
    yield "Offset 0.15 and noise", through_camera(people, 0.15, rng, noise=0.5)
    yield "Offset 0.25", through_camera(people, 0.25, rng)
    yield "Offset 0.2 on a fifth", through_camera(people, 0.2, rng, share_of_people=0.2)


@click.command()
@click.argument("data", type=FILE)
@click.argument("others", type=FILE, nargs=-1)
@click.option("--model", "model_file", type=FILE, help="A model file, in place of the default.")
@click.option("--only", type=click.Choice(["accuracy", "others", "simulated"]))
def main(data, others, model_file, only):
    """Measure accuracy on DATA's test part, and false accepts on OTHERS and on harder forms of it.

    Each is a descriptor set, as `heagg embed` writes them.
    """
    model = Model.load(model_file) if model_file else Model.default()
    people = held_out(DescriptorSet.load(data))
    if only in (None, "accuracy"):
        accuracy(model, people)
    if only in (None, "others") and others:
        sets = ((path.stem, DescriptorSet.load(path)) for path in others)
        guarantee(model, ((name, without_second_names(each)) for name, each in sets))
    if only in (None, "simulated"):
        guarantee(model, harder(without_second_names(people)))


if __name__ == "__main__":
    main()
