"""The sites of the federated experiments, and how a head is measured on them."""

import json
from dataclasses import dataclass
from pathlib import Path

import click
import numpy as np

from heagg.evaluation import with_test_part
from heagg.faces import DescriptorSet
from heagg.federated.founding import found
from heagg.federated.simulation import simulate
from heagg.federated.tasks.people import SitePeople
from heagg.training.experiments.scoring import Scores, head_scorer

# The default head from a random start, and narrow, so that it has much to learn.
SCRATCH = {"head": "lift", "bits": 1024, "batch": 256}
RESAMPLES = 1000
KEPT = Path(__file__).parents[2] / ".benchmarks" / "federated"


@dataclass(frozen=True)
class Source:
    """`own` is what a site holds: those it trains on, and those that settings are chosen on."""

    name: str
    own: DescriptorSet
    training: DescriptorSet
    held: DescriptorSet
    test: DescriptorSet


def read_sources(_context, _argument, names):
    sources = []
    for name in names:
        paths = [Path(path) for path in name.split(",")]
        parts = [DescriptorSet.load(path) for path in paths]
        people = parts[0] if len(parts) == 1 else joined(parts)
        people = with_test_part(people) if people.test is None else people
        own, test = people.select(~people.test), people.select(people.test)
        split = SitePeople.of(own)
        sources.append(
            Source("+".join(p.stem for p in paths), own, split.training, split.held, test)
        )
    return sources


sources_argument = click.argument("sources", nargs=-1, required=True, callback=read_sources)


def joined(sets):
    return DescriptorSet(
        np.concatenate([each.descriptors for each in sets]),
        np.concatenate([np.char.add(f"{n}/", each.person) for n, each in enumerate(sets)]),
        np.concatenate([each.photo for each in sets]),
    )


def federate(data, task="aggnet", **choices):
    federation = found([f"site-{n}" for n in range(len(data))], task, **choices)
    return federation, simulate(federation, data)[0]


def accepted(head, people, far=0.01):
    """For each person, the share of their visits that their own code accepts at this rate."""
    scores = Scores.draw(head_scorer(head), people, members_per_code=4)
    threshold = scores.curve().threshold_at_far(far)
    _, person = np.unique(scores.person[scores.is_member], return_inverse=True)
    return np.bincount(person, scores.score[scores.is_member] >= threshold) / np.bincount(person)


def interval(statistic, *by_person, form="{:.1%}"):
    """A statistic of some means over people, and its 95 % interval from redrawing those people."""
    table = np.array(by_person)
    draws = np.random.default_rng(0).integers(table.shape[1], size=(RESAMPLES, table.shape[1]))
    low, high = np.quantile(statistic(*table[:, draws].mean(axis=2)), (0.025, 0.975))
    value, low, high = (
        form.format(x).rstrip("%") for x in (statistic(*table.mean(axis=1)), low, high)
    )
    return f"{value} ({low} to {high})"


def mean(by_person):
    return interval(lambda value: value, by_person)


def difference(first, second):
    return interval(np.subtract, first, second, form="{:+.1%}")


def row(*cells):
    click.echo(f"| {' | '.join(map(str, cells))} |")


def kept(name, measure):
    """Figures stay on disk, so that a long experiment can be stopped and taken up again."""
    path = KEPT / f"{name}.json"
    if not path.exists():
        figures = json.dumps(measure(), default=np.ndarray.tolist)
        KEPT.mkdir(parents=True, exist_ok=True)
        path.write_text(figures)
    return json.loads(path.read_text())
