import copy

import numpy as np
import pytest
import torch

from heagg.errors import InputError
from heagg.federated.founding import found
from heagg.federated.messages import Reply, decode, unpack_floats
from heagg.federated.simulation import simulate
from heagg.federated.task import Seat, open_task
from heagg.federated.tasks.cut import activations, halves, upper_loss
from heagg.federated.tasks.people import generated
from tests.federated.toys import NAMES, meddling

CUTS = [
    ("shipped", "lift"),
    ("lift", "lift"),
    ("lift", "code"),
    ("netvlad", "lift"),
    ("netvlad", "pooling"),
    ("netvlad", "code"),
    ("sum", "lift"),
    ("gem", "pooling"),
]
DATA = [generated(30, 2, seed) for seed in range(3)]


def federation(head, cut, rounds=1, **options):
    options = {"head": head, "cut": cut, "batch": 16, "steps": 1, "guard": False} | options
    options |= {} if head == "shipped" else {"bits": 256, "loss": "wmw"}
    return found(NAMES, "splitnn", rounds=rounds, options=options)


def batch_of(task, site, step=0):
    return task.groups(DATA[site])(Seat(task.plan, site, {}, b"").rng(step))


@pytest.mark.parametrize(("head", "cut"), CUTS)
def test_the_halves_gradients_are_those_of_the_uncut_network(head, cut):
    made = federation(head, cut)
    task = open_task(made.plan)
    uncut, batch = task.started(made.start).train(), batch_of(task, 0)
    lower, upper = halves(uncut, cut, batch)
    uncut(*batch).backward()

    rows = activations(lower.head, cut, batch)
    received = rows.detach().requires_grad_()
    upper_loss(upper, received, batch.is_member).backward()
    if rows.requires_grad:
        rows.backward(received.grad)

    sides = [dict(half.named_parameters()) for half in (lower, upper)]
    for name, whole in uncut.named_parameters():
        if whole.requires_grad:
            (part,) = [side[name] for side in sides if name in side and side[name].requires_grad]
            assert whole.grad.abs().max() > 0
            assert (part.grad - whole.grad).abs().max() <= 1e-5 * whole.grad.abs().max()


@pytest.mark.parametrize(("head", "cut"), [("shipped", "lift"), *CUTS[4:6]])
def test_a_split_run_ends_where_central_training_on_the_same_batches_does(head, cut):
    made = federation(head, cut, rounds=2, hide=False)
    task = open_task(made.plan)
    central = task.started(made.start).train()
    rule = torch.optim.Adam(central.parameters(), task.options.learning_rate)
    course = torch.optim.lr_scheduler.CosineAnnealingLR(rule, 2)
    for step in range(2):
        rule.zero_grad()
        (sum(central(*batch_of(task, site, step)) for site in range(3)) / 3).backward()
        rule.step()
        course.step()

    split = simulate(made, DATA)[0][2].trained.head.state_dict()
    for name, weight in central.head.named_parameters():
        moved = (weight - torch.tensor(made.start[f"head.{name}"])).norm()
        assert (split[name] - weight).norm() <= 0.02 * moved  # Adam magnifies rounding near zero


@pytest.mark.parametrize(("head", "cut"), [("shipped", "lift"), *CUTS[4:6]])
def test_by_default_the_server_gets_distances_and_no_directions(head, cut):
    def sent(hide):
        seen = []
        link = meddling(lambda site, request, reply: seen.append(reply) or reply)
        simulate(federation(head, cut, **({} if hide else {"hide": False})), DATA, link=link)
        rows = unpack_floats(decode(seen[0], Reply).body).reshape(32 if cut == "lift" else 20, -1)
        return rows / np.linalg.norm(rows, axis=1, keepdims=True)

    hidden, bare = sent(hide=True), sent(hide=False)
    np.testing.assert_allclose(hidden @ hidden.T, bare @ bare.T, atol=1e-5)
    assert np.abs((hidden * bare).sum(axis=1)).max() < 0.55


def test_the_rejoined_network_computes_what_the_hidden_halves_did():
    made = federation("netvlad", "pooling", learning_rate=1e-12)
    (site, *_), _ = simulate(made, DATA)
    task, head = open_task(made.plan), copy.deepcopy(site.trained.head).train()
    lower, upper = task.halves(made.start)
    batch, (disguise, _) = batch_of(task, 1), task.disguise(site._seat, 1024)
    rows = disguise(activations(lower.head, "pooling", batch))[:4, None]
    expected = upper.head.pool(rows)
    torch.testing.assert_close(head.pool(head.lift(batch.members)), expected, atol=1e-3, rtol=0)


@pytest.mark.parametrize(
    ("head", "cut", "options"),
    [("shipped", "pooling", {}), ("gem", "lift", {}), ("sum", "lift", {"batch": 18})],
)
def test_a_cut_that_cannot_work_is_refused(head, cut, options):
    with pytest.raises(InputError):
        federation(head, cut, **options)


def test_a_site_too_small_for_a_batch_says_so():
    with pytest.raises(InputError, match="this site can train on 21"):
        simulate(federation("sum", "lift", batch=64), DATA)
