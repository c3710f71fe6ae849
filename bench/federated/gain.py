"""One site alone, the federation and the pooled faces; and what the default options give."""

from dataclasses import asdict, replace

import click
import numpy as np

from bench.federated.sites import (
    SCRATCH,
    accepted,
    difference,
    federate,
    interval,
    joined,
    kept,
    mean,
    row,
    sources_argument,
)
from heagg.codes import Model
from heagg.codes.calibration.fitting import FEWEST_AT_A_SITE, calibrate_for_site
from heagg.evaluation import Protocol, evaluate
from heagg.federated.founding import found
from heagg.federated.task import open_task
from heagg.federated.tasks.heads import MEMBERS_PER_CODE
from heagg.federated.tasks.verdict import model_file
from heagg.training.loop import fit
from heagg.training.optimiser import Schedule
from heagg.training.sampling import GroupSampler, PairSampler

ROUNDS, STEPS, SEEDS = 60, 5, 3
RATES = (1e-3, 3e-3, 1e-2, 3e-2, 1e-1)


def central(people, rate, seed, steps=ROUNDS * STEPS):
    federation = found(["a", "b"], seed=seed, options=SCRATCH)
    network = open_task(federation.plan).started(federation.start)
    load = people.descriptors.__getitem__
    groups = GroupSampler(load, people.person, SCRATCH["batch"], MEMBERS_PER_CODE)
    fit(network, groups, Schedule(steps if rate else 0, rate, seed=seed))
    return network.head


@click.command()
@sources_argument
def gain(sources):
    """Each way of training takes the rate that does best on the held-out people."""
    own = [source.own for source in sources]
    pooled = joined([source.training for source in sources])
    # As many people as all the sites draw between them, so that pooling is at no disadvantage.
    drawn = sum(min(SCRATCH["batch"], len(PairSampler(s.training.person))) for s in sources)
    pooled_steps = ROUNDS * STEPS * drawn // SCRATCH["batch"]

    def federated(rate, seed):
        options = SCRATCH | {"steps": STEPS, "learning_rate": rate}
        return federate(own, rounds=ROUNDS, seed=seed, options=options)[1][0].trained.head

    ways = {s.name: lambda *run, s=s: central(s.training, *run) for s in sources}
    ways |= {"federated": federated, "pooled": lambda *run: central(pooled, *run, pooled_steps)}

    def run(way, rate, seed):
        def measure():
            head = ways[way](rate, seed)
            return {p: [accepted(head, getattr(s, p)) for s in sources] for p in ("held", "test")}

        return kept(f"gain {way} {rate} {seed}", measure)

    def tuned(way, places):
        """The best rate for these sites, and their test people's figures, averaged over seeds."""

        def figures(rate, seed, part):
            return np.concatenate([run(way, rate, seed)[part][place] for place in places])

        rates = RATES if way in ("federated", "pooled") else (0, *RATES)
        rate = max(rates, key=lambda rate: figures(rate, 0, "held").mean())
        return rate, np.mean([figures(rate, seed, "test") for seed in range(SEEDS)], axis=0)

    everywhere = range(len(sources))
    found_by = {way: tuned(way, everywhere) for way in ways}
    start = np.mean(
        [np.concatenate(run("pooled", 0, seed)["test"]) for seed in range(SEEDS)], axis=0
    )
    row("start", "", mean(start), f"{len(start)} people")
    for way, (rate, figures) in found_by.items():
        row(way, rate, mean(figures))
    together, central_figures = found_by["federated"][1], found_by["pooled"][1]
    alone = [found_by[source.name][1] for source in sources]
    at_home = [tuned(source.name, [place])[1] for place, source in enumerate(sources)]
    for name, baseline in {
        "a site, on average": np.mean(alone, axis=0),
        "the best site": max(alone, key=np.mean),
        "each site on its own people": np.concatenate(at_home),
    }.items():
        share = interval(
            lambda a, f, p: (f - a) / (p - a), baseline, together, central_figures, form="{:.0%}"
        )
        row(name, mean(baseline), difference(central_figures, baseline), share)


@click.command()
@sources_argument
@click.option("--head", default="shipped")
def defaults(sources, head):
    """Each site's trained model at its own thresholds, beside the shipped one calibrated alike."""
    options = {} if head == "shipped" else {"head": head, "bits": 1024, "learning_rate": 1e-4}

    def figures(model, people):
        sizes = (10, 100) if len(np.unique(people.person)) > 300 else (10,)
        result = evaluate(model, people, Protocol(group_sizes=sizes))
        return {r.members: [asdict(r.tar), asdict(r.far)] for r in result.by_group}

    def measure():
        _, sites = federate([source.own for source in sources], options=options)
        measured = {}
        for source, site in zip(sources, sites, strict=True):
            product = model_file(replace(site.trained, helped=True), head)
            shipped = Model.default()
            if len(PairSampler(source.held.person)) >= FEWEST_AT_A_SITE:
                shipped = calibrate_for_site(shipped, source.held)
            models = {"federated": Model(product.data)} | ({} if options else {"shipped": shipped})
            heads = (site.trained.head, site.trained.rival or site.trained.head)
            measured[source.name] = {
                "notes": [*product.notes, f"The vote keeps it: {site.trained.helped}."],
                "models": {name: figures(model, source.test) for name, model in models.items()},
                "codes": [accepted(each, source.test, 0.001) for each in heads],
            }
        return measured

    for name, measured in kept(f"defaults {head}", measure).items():
        row(name, *measured["notes"], *map(mean, measured["codes"]), difference(*measured["codes"]))
        for model, by_size in measured["models"].items():
            for size, (tar, far) in by_size.items():
                true = "{value:.1%} ({low:.1%} to {high:.1%})".format(**tar)
                row(name, model, size, true, "{value:.3%} ({low:.3%} to {high:.3%})".format(**far))
