"""Real federations in one process, and what their coordinator or one of their sites gets to see."""

from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np

from heagg.codes.network import Floats, unit
from heagg.codes.projection import PROJECTION
from heagg.faces import DescriptorSet
from heagg.federated.averaging import Trainer
from heagg.federated.founding import found
from heagg.federated.messages import Reply, decode, unpack_floats
from heagg.federated.plan import Federation
from heagg.federated.simulation import LocalLink, simulate
from heagg.federated.task import Seat, Vector
from heagg.federated.tasks.aggnet import AggNet
from heagg.federated.tasks.cut import activations
from heagg.federated.tasks.heads import MEMBERS_PER_CODE
from heagg.federated.tasks.people import SitePeople, labelled
from heagg.federated.tasks.splitnn import SplitNN
from heagg.he.sums.format import PRIME, unpack_share
from heagg.training.sampling import into_groups


class Watched(AggNet):
    """The default task, on all of a site's people. The last site only watches."""

    def parts(self, data: DescriptorSet) -> SitePeople:
        return SitePeople(data, data)

    def trainer(self, module: Any, seat: Seat, data: DescriptorSet) -> Trainer:
        watches = seat.number == len(self.plan.sites) - 1
        return (lambda _: None) if watches else super().trainer(module, seat, data)


def site_names(count: int) -> list[str]:
    return [f"site-{number}" for number in range(count)]


def overheard(federation: Federation, data: Sequence[Any], step: int) -> Floats:
    """What each site sent in that step. A ciphertext's coefficients are taken for its numbers."""
    size = federation.steps[step].size
    rows = np.zeros((len(data), size), np.float32)

    class Tap(LocalLink):
        def receive(self) -> Iterator[tuple[int, bytes | None]]:
            for site, message in super().receive():
                if (reply := decode(message or b"", Reply)).step == step and reply.body:
                    rows[site] = _numbers(reply.body, size)
                yield site, message

    simulate(federation, data, link=Tap)
    return rows


def _numbers(body: bytes, size: int) -> Vector:
    """By its length, so that an update which ought to be encrypted is read if it is not."""
    if len(body) == 4 * size:
        return unpack_floats(body)
    return unpack_share(body, size)[0].ravel()[:size] / PRIME - 0.5


def _one_round(sites: int, **choices: Any) -> Federation:
    task = f"{__name__}:Watched"
    return found(site_names(sites), task, rounds=1, options={"guard": False}, **choices)


def updates_at_the_coordinator(sites: Floats, **choices: Any) -> tuple[Floats, Floats]:
    """The projection that everyone starts from, and each site's change to it."""
    federation = _one_round(len(sites) + 1, **choices)
    start = federation.start[PROJECTION]
    sent = overheard(federation, [*map(labelled, sites), labelled(sites[0])], step=1)
    return start, sent[:-1, :-1].reshape(-1, *start.shape)


def updates_at_a_site(sites: Floats, others: Floats, **choices: Any) -> tuple[Floats, Floats]:
    """The same as a third site sees it: mixed with the change of one of the `others`."""
    federation, changes = _one_round(3, quorum=3, **choices), []
    start = federation.start[PROJECTION]
    for victim, other in zip(sites, others, strict=True):
        *_, watcher = simulate(federation, [labelled(victim), labelled(other), labelled(other)])[0]
        changes.append(watcher.trained.head.projection.detach().numpy() - start)
    return start, np.array(changes)


def inverted_updates(start: Floats, changes: Floats, people: int) -> Floats:
    """Training pulls two photos x and y together, which adds about xyᵀ + yxᵀ to the metric PPᵀ.

    So the leading eigenvectors of the change span the people that were trained on.
    """
    pulls = changes @ start.T
    vectors = np.linalg.eigh(pulls + pulls.mT).eigenvectors[..., -people:].mT
    return np.asarray(vectors, np.float32)


def cut_layer(faces: Floats, known: Floats, **options: Any) -> tuple[Floats, Floats]:
    """What the server gets for each of `faces`, and what the public start gives for `known`."""
    batch = len(faces) // MEMBERS_PER_CODE * MEMBERS_PER_CODE
    options |= {"batch": batch, "steps": 1, "guard": False}
    federation = found(site_names(2), f"{__name__}:Cut", rounds=1, options=options)
    task, data = Cut(federation.plan), labelled(np.stack([faces, faces], axis=1))
    head = task.started(federation.start).head.eval()
    example = into_groups(known[:MEMBERS_PER_CODE], known, MEMBERS_PER_CODE)
    public = activations(head, task.options.cut, example)[-len(known) :].detach().numpy()
    rows = overheard(federation, [data, data], step=0)[0].reshape(-1, public.shape[1])[-batch:]
    asked = task.groups(data)(Seat(federation.plan, 0, {}, b"").rng(0)).queries.numpy()
    return rows[(faces @ asked.T).argmax(axis=1)], public


class Cut(SplitNN):
    parts = Watched.parts


def class_vectors(faces: Floats, known: Floats, **options: Any) -> tuple[Floats, Floats]:
    """The same for FedFace, where each of `faces` is a site."""
    federation = found(site_names(len(faces)), "fedface", rounds=1, options=options)
    sent = overheard(federation, [labelled(np.stack([f, f])[None]) for f in faces], step=1)
    return sent, unit(known @ federation.start["projection"])


def turned_back(seen: Floats, anchors: Floats) -> Floats:
    """Undo a rotation, as far as guesses at the first few rows' true directions allow."""
    left, _, right = np.linalg.svd(seen[: len(anchors)].T @ anchors, full_matrices=False)
    rank = min(anchors.shape)
    return unit(seen @ left[:, :rank] @ right[:rank])
