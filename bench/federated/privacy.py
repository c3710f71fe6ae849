"""Accuracy against ε, the number of sites and the number of rounds."""

from pathlib import Path

import click
import numpy as np
from matplotlib.figure import Figure
from matplotlib.ticker import NullLocator, PercentFormatter

from bench.federated.sites import SCRATCH, accepted, federate, joined, kept, row, sources_argument
from heagg.federated.task import open_task
from heagg.federated.tasks.people import dealt

PLOT = Path(__file__).parents[2] / "docs" / "images" / "federated-privacy.png"
MOST_SITES, REPEATS = 64, 2
OPTIONS = SCRATCH | {"steps": 2, "learning_rate": 0.01}
USUAL = {"sites": 16, "rounds": 10}
NAMES = {"nbafl": "NbAFL", "client": "Client-level", "none": "No noise"}
AXES = {"epsilon": "Stated ε", "sites": "Sites", "rounds": "Rounds"}
SITES, ROUNDS = (4, 8, 16, 32, 64), (1, 2, 5, 10, 20, 40)
# For each panel and curve: its fixed settings, and the values along the axis.
CURVES = {
    "epsilon": [
        ({"kind": "nbafl"}, (25, 50, 100, 200, 400, 1600)),
        ({"kind": "client"}, (1, 8, 64, 400, 1600)),
    ],
    "sites": [
        ({"kind": "nbafl", "epsilon": 200}, SITES),
        ({"kind": "client", "epsilon": 64}, SITES),
    ],
    "rounds": [({"kind": "nbafl", "epsilon": epsilon}, ROUNDS) for epsilon in (100, 200)],
}


def trainer(sources, part):
    """Sites are all of one size, so more sites have more people, as in NbAFL's experiments."""
    people = joined([source.own for source in sources])
    names, photos = np.unique(people.person, return_counts=True)
    data = dealt(people.select(np.isin(people.person, names[photos > 1])), MOST_SITES)

    def train(seed, kind, epsilon, sites, rounds):
        privacy = {"kind": kind, "epsilon": epsilon} if epsilon else None
        if kind == "nbafl":
            least = min(int(0.7 * len(np.unique(each.person))) for each in data)
            privacy |= {"least_examples": least, "exposures": 1}
        choices = {"rounds": rounds, "quorum": sites, "seed": seed, "privacy": privacy}
        federation, (site, *_) = federate(data[:sites], options=OPTIONS, **choices)
        start = open_task(federation.plan).started(federation.start).head
        head = start if kind == "start" else site.trained.head
        figure = np.concatenate(
            [accepted(head, getattr(source, part)) for source in sources]
        ).mean()
        return float(figure), privacy and federation.plan.privacy.accounted_epsilon

    return train


@click.command()
@sources_argument
def privacy(sources):
    """Draw docs/images/federated-privacy.png, and print its points."""
    train = trainer(sources, "test")

    def point(kind, epsilon=None, **size):
        setting = (kind, epsilon, *(USUAL | size).values())
        runs = [
            kept(f"privacy {setting} {s}", lambda s=s: train(s, *setting)) for s in range(REPEATS)
        ]
        figures = [figure for figure, _ in runs]
        row(*setting, *(f"{f(figures):.1%}" for f in (np.mean, min, max)), runs[0][1])
        return np.mean(figures), min(figures), max(figures)

    start, noiseless = point("start", sites=2, rounds=1)[0], point("none")[0]
    figure = Figure(figsize=(11, 3.8), layout="constrained")
    for axes, (axis, curves) in zip(
        figure.subplots(1, 3, sharey=True), CURVES.items(), strict=True
    ):
        for fixed, values in curves:
            middle, low, high = np.transpose([point(**fixed, **{axis: value}) for value in values])
            label = NAMES[fixed["kind"]] + (
                f", ε = {fixed['epsilon']}" if "epsilon" in fixed else ""
            )
            colour = (
                "C1" if fixed["kind"] == "client" else "C2" if fixed.get("epsilon") == 100 else "C0"
            )
            axes.plot(values, middle, "o-", color=colour, label=label)
            axes.fill_between(values, low, high, color=colour, alpha=0.2, linewidth=0)
        axes.axhline(start, color="grey", linestyle=":", label="Untrained")
        axes.set(xscale="log", xlabel=AXES[axis])
        if axis == "epsilon":
            axes.axhline(noiseless, color="grey", linestyle="--", label=NAMES["none"])
        else:
            axes.set_xticks(values, map(str, values))
            axes.xaxis.set_minor_locator(NullLocator())
        axes.yaxis.set_major_formatter(PercentFormatter(1, 0, symbol=" %"))
        axes.spines[["top", "right"]].set_visible(False)
        axes.grid(alpha=0.25)
        axes.legend(loc="best", fontsize="small")
    figure.axes[0].set_ylabel("Members accepted at FAR 1 %")
    figure.savefig(PLOT, dpi=100)
