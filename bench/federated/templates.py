"""What a FedFace file gives away and what it has learnt, with and without noise."""

import click
import numpy as np

from bench.federated.fedface import verified
from bench.federated.sites import difference, federate, kept, mean, row, sources_argument
from heagg.audit.methods.overheard import inverted_updates
from heagg.evaluation.metrics import auc
from heagg.faces import DEFAULT_DESCRIPTOR
from heagg.federated.founding import found
from heagg.federated.task import open_task

PARTICIPANTS, MOST_GUESSES = 400, 64  # small federations are repeated until there are this many


def attack(federation, head, own, others):
    """Whether each unseen photo matches an eigenvector, and how much of a suspect it is."""
    start = federation.start["projection"]
    change = head.projection.detach().numpy() - start
    guesses = inverted_updates(start, change, min(len(federation.plan.sites), MOST_GUESSES))
    figures = {}
    for side, faces in {"own": own, "others": others}.items():
        features = faces @ start / np.linalg.norm(faces @ start, axis=1, keepdims=True)
        figures[f"{side} suspected"] = (faces @ change * features).sum(axis=1)
        best = np.abs(faces @ guesses.T).max(axis=1)
        figures[f"{side} matched"] = best >= DEFAULT_DESCRIPTOR.same_person
    return figures


def measure(source, sites, epsilon, head, people):
    """Participants have three photos or more, of which training never sees the first."""
    task = open_task(found(["a", "b"], "fedface").plan)
    ranked = task.split(source.own, 2 * min(people, PARTICIPANTS))
    ranked = [each for each in ranked if len(each) > 2]
    clients, runs = ranked[:people], []
    others = source.test.descriptors[np.unique(source.test.person, return_index=True)[1]]
    privacy = {"kind": "client", "epsilon": epsilon} if epsilon else None
    for first in range(0, len(clients) - sites + 1, sites):
        some = clients[first : first + sites]
        data = [each.select(np.arange(1, len(each))) for each in some]
        options = {"head": head, "guard": False}
        federation, (site, *_) = federate(data, "fedface", privacy=privacy, options=options)
        own = np.array([each.descriptors[0] for each in some])
        runs.append(attack(federation, site.trained.head, own, others))
    figures = {name: np.concatenate([run[name] for run in runs]) for name in runs[0]}
    start = task.started(federation.start)
    return figures | {
        "start": verified(start, source.test),
        "trained": verified(site.trained.head, source.test),
    }


@click.command()
@sources_argument
@click.option("--sites", type=int, multiple=True, default=(4, 20, 400))
@click.option("--epsilon", type=float, multiple=True, default=(0, 8, 1), help="0 is no noise.")
@click.option("--head", default="shipped")
def templates(sources, sites, epsilon, head):
    """Participants and others recovered, the AUC of membership, and the change in accuracy."""
    source = sources[0]
    for count in sites:
        for goal in epsilon:
            found = kept(
                f"templates {source.name} {head} {count} {goal}",
                lambda count=count, goal=goal: measure(source, count, goal, head, max(count, 100)),
            )
            row(
                count,
                goal or "none",
                mean(found["own matched"]),
                f"{np.mean(found['others matched']):.1%}",
                f"{auc(found['own suspected'], found['others suspected']):.2f}",
                difference(found["trained"], found["start"]),
            )
