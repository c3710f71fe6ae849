import numpy as np
import pytest
import torch

from heagg.audit.methods.overheard import inverted_updates
from heagg.codes import Model
from heagg.errors import InputError
from heagg.federated.founding import found
from heagg.federated.messages import Reply, decode, unpack_floats
from heagg.federated.simulation import simulate
from heagg.federated.task import open_task
from heagg.federated.tasks.fedface import PositiveOnly, spread_out
from heagg.federated.tasks.heads import shipped_head
from heagg.federated.tasks.people import generated
from tests.federated.toys import meddling

CLIENTS = 6
PEOPLE = generated(CLIENTS, 4)


def run(rounds=1, data=None, **options):
    """The trained projection, and the class vectors that the server saw in the last round."""
    seen = {}

    def note(site, request, reply):
        if (answer := decode(reply, Reply)).step == 2 * rounds - 1:
            seen[site] = unpack_floats(answer.body)
        return reply

    federation = found(list("abcdef"), "fedface", rounds=rounds, options=options)
    data = data or open_task(federation.plan).split(PEOPLE, CLIENTS)
    sites, _ = simulate(federation, data, link=meddling(note))
    return sites[0].trained.head.projection.detach().numpy(), np.array(list(seen.values()))


def templates():
    features = shipped_head().lift(torch.tensor(PEOPLE.descriptors)).detach().numpy()
    means = features.reshape(CLIENTS, 4, -1).mean(axis=1)
    return means / np.linalg.norm(means, axis=1, keepdims=True)


def test_the_loss_is_a_squared_hinge_on_the_cosine():
    head, face = shipped_head(), torch.tensor(PEOPLE.descriptors[:1])
    along = head.lift(face)[0].detach()
    assert PositiveOnly(head, 3 * along)(face) == 0
    assert PositiveOnly(head, -along)(face).item() == pytest.approx(1.9**2)


def test_spreadout_is_a_step_down_the_published_penalty():
    vectors = torch.tensor(templates(), dtype=torch.float64, requires_grad=True)
    distances = (1 - vectors @ vectors.T)[~torch.eye(CLIENTS, dtype=bool)]
    (1.0 - distances).relu().square().sum().backward()
    expected = torch.nn.functional.normalize(vectors - 0.3 * vectors.grad).detach()
    assert vectors.grad.abs().max() > 0.01
    np.testing.assert_allclose(spread_out(vectors.detach().numpy(), 1.0, 0.3), expected, atol=1e-12)


def test_class_vectors_are_templates_unless_they_are_hidden_or_random():
    for options, low, high in [
        ({"hide": False}, 0.99, 1.01),
        ({}, -0.55, 0.55),
        ({"hide": False, "class_vectors": "random", "learning_rate": 1e-3}, -0.55, 0.55),
    ]:
        cosines = (run(**options)[1] * templates()).sum(axis=1)
        assert low < cosines.min() <= cosines.max() < high


def test_hiding_changes_nothing_in_what_is_learnt_and_spreadout_does():
    start = shipped_head().projection.detach().numpy()
    (hidden, turned), (bare, vectors) = (
        run(3, hide=h, margin=1.2, spreadout=1) for h in (True, False)
    )
    alone, close = run(3, spreadout=0)
    np.testing.assert_allclose(hidden, bare, atol=1e-6)
    np.testing.assert_allclose(turned @ turned.T, vectors @ vectors.T, atol=1e-5)
    assert np.abs(bare - start).max() > 1e-3
    assert np.abs(bare - alone).max() > 1e-4
    assert (vectors @ vectors.T).sum() < (close @ close.T).sum() - 1


@pytest.mark.parametrize("rows", [slice(1), slice(None)])
def test_a_site_needs_several_photos_of_one_person(rows):
    with pytest.raises(InputError, match="all of one person"):
        run(data=[PEOPLE.select(rows)] * CLIENTS)


@pytest.mark.parametrize("privacy", [None, {"kind": "client", "epsilon": 8}])
def test_the_file_holds_templates_and_is_marked_unless_there_is_noise(privacy):
    federation = found(list("abcdef"), "fedface", privacy=privacy, options={"guard": False})
    site = simulate(federation, open_task(federation.plan).split(PEOPLE, CLIENTS))[0][0]
    start = federation.start["projection"]
    change = site.trained.head.projection.detach().numpy() - start
    cosines = np.abs(PEOPLE.descriptors @ inverted_updates(start, change, CLIENTS).T)
    recovered = (cosines.max(axis=1) > 0.363).mean()
    assert recovered < 0.2 if privacy else recovered > 0.7
    assert any(step.served for step in federation.steps) == (not privacy)
    model = Model(site.product().data)
    assert model.recalibrated(model.calibration).network.holds_templates == (not privacy)
