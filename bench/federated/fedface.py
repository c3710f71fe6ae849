"""FedFace beside its start, central fine-tuning, and itself with a part left out."""

import click
import numpy as np
import torch
from torch import nn
from torch.nn import functional

from bench.federated.sites import difference, federate, kept, mean, row, sources_argument
from heagg.evaluation.metrics import roc
from heagg.federated.founding import found
from heagg.federated.task import open_task
from heagg.training.loop import fit
from heagg.training.optimiser import Schedule

CLIENTS, FAR = 400, 0.001
RATES = (1e-4, 3e-4, 1e-3, 3e-3)
VARIANTS = {
    "FedFace": {},
    "random class vectors": {"class_vectors": "random"},
    "no spreadout": {"spreadout": 0},
}


class CosFace(nn.Module):
    """The softmax over all people that FedFace stands in for, with a margin of 0.35."""

    def __init__(self, head, clients):
        super().__init__()
        means = [head.lift(torch.tensor(c.descriptors)).mean(dim=0).detach() for c in clients]
        self.head, self.vectors = head, nn.Parameter(torch.stack(means))

    def forward(self, faces, person):
        cosines = self.head.lift(faces) @ functional.normalize(self.vectors).T
        margins = 0.35 * functional.one_hot(person, len(self.vectors))
        return functional.cross_entropy(30 * (cosines - margins), person)


def central(head, clients, rate):
    faces = torch.tensor(np.concatenate([client.descriptors for client in clients]))
    person = torch.arange(len(clients)).repeat_interleave(torch.tensor(list(map(len, clients))))
    fit(CosFace(head, clients), lambda _: (faces, person), Schedule(60, rate))
    return head


@torch.no_grad()
def verified(head, people):
    """For each person, the share of their pairs of photos that match, among all pairs."""
    features = head.lift(torch.tensor(people.descriptors)).numpy()
    _, person = np.unique(people.person, return_inverse=True)
    first, second = np.triu_indices(len(person), 1)
    cosines, same = (features @ features.T)[first, second], person[first] == person[second]
    matched = cosines[same] >= roc(cosines[same], cosines[~same]).threshold_at_far(FAR)
    _, owner = np.unique(person[first][same], return_inverse=True)
    return np.bincount(owner, matched) / np.bincount(owner)


@click.command()
@sources_argument
def fedface(sources):
    """The clients and the test people all come from the first source."""
    source = sources[0]
    for head in ("shipped", "lift"):

        def measure(head=head):
            federation = found(["a", "b"], "fedface", options={"head": head})
            task = open_task(federation.plan)
            clients = task.split(source.training, CLIENTS)
            heads = {"start": task.started(federation.start)}
            tuned = (central(task.started(federation.start), clients, rate) for rate in RATES)
            heads["central"] = max(tuned, key=lambda each: verified(each, source.held).mean())
            for name, options in VARIANTS.items():
                options = options | {"head": head, "guard": False}
                heads[name] = federate(clients, "fedface", encrypted=False, options=options)[1][
                    0
                ].trained.head
            return {name: verified(each, source.test) for name, each in heads.items()}

        figures = kept(f"fedface {source.name} {head}", measure)
        for name, by_person in figures.items():
            row(head, name, mean(by_person), difference(by_person, figures["start"]))
