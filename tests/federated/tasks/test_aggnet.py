import json
from dataclasses import replace

import numpy as np
import pytest
import torch
from click.testing import CliRunner

from heagg.cli import main
from heagg.codes import Member, Model, arrange, fit_rule
from heagg.codes.network import unit
from heagg.evaluation import Protocol, evaluate
from heagg.faces import DescriptorSet
from heagg.federated.founding import found
from heagg.federated.simulation import simulate
from heagg.federated.tasks.heads import exported, shipped_head
from heagg.federated.tasks.people import dealt, generated
from heagg.federated.tasks.verdict import misses
from tests.federated.toys import NAMES


def federate(*arguments):
    return CliRunner().invoke(main, ["federate", *map(str, arguments)])


@pytest.fixture(scope="module")
def halves(shared_data):
    people = DescriptorSet.load(shared_data / "lfw.npz")
    return people.select(~people.test), people.select(people.test)


def test_a_split_gives_each_person_to_one_site_and_shares_out_the_useful_ones(halves):
    sites = dealt(halves[0], 5)
    counts = [np.unique(site.person, return_counts=True)[1] for site in sites]
    assert sum(map(len, sites)) == len(halves[0])
    assert sum(map(len, counts)) == len(set(halves[0].person))
    assert np.ptp([(photos > 1).sum() for photos in counts]) <= 1


def test_the_shipped_projection_survives_the_way_out_and_back():
    head, faces, shipped = shipped_head(), generated(8, 1).descriptors, Model.default()
    assert exported(head, "shipped").network_hash == shipped.network_hash
    torch.manual_seed(0)
    head.projection.data += 0.02 * torch.randn_like(head.projection)
    model = exported(head, "shipped")
    np.testing.assert_allclose(
        model.lift(faces), head.lift(torch.tensor(faces)).detach(), atol=1e-6
    )
    # The query has a graph of its own, which must have the new projection too.
    codes = model.codes(faces[:, None]).astype(int)
    assert ((codes * model.queries(faces)).sum(1) > (codes * shipped.queries(faces)).sum(1)).all()


@pytest.mark.parametrize("noise", [0.005, 0.05])
def test_a_changed_projection_never_lowers_a_threshold(noise):
    head, faces = shipped_head(), generated(4, 1).descriptors
    torch.manual_seed(0)
    head.projection.data += noise * torch.randn_like(head.projection)
    members = [Member(str(number), face[None]) for number, face in enumerate(faces)]
    new, old = (
        fit_rule(model, arrange(model, members, 4), 0.001).thresholds
        for model in (exported(head, "shipped"), Model.default())
    )
    assert new >= old * (1.1 if noise > 0.01 else 1)


def test_sites_together_teach_a_new_head_what_helps_other_people(halves):
    options = {"head": "lift", "bits": 512, "learning_rate": 0.01, "batch": 64}
    federation = found(NAMES, rounds=6, options=options)
    (site, *_), _ = simulate(federation, dealt(halves[0], 3))
    start = site._task.started(federation.start).head
    assert misses(site.trained.head, halves[1]) < misses(start, halves[1]) - 0.03


def test_a_simulation_gives_a_model_that_keeps_its_stated_rate(halves, shared_data, tmp_path):
    output, short = tmp_path / "site.heagg", ["--rounds=2", "--set=steps=2", "--set=guard=false"]
    result = federate("simulate", shared_data / "lfw.npz", "-o", output, *short, "--json")
    report = json.loads(result.stdout)
    assert report["trained"]
    assert report["calibrating_people"] > 20
    assert report["run"]["attendance"] == {f"site-{n}": 3 for n in (1, 2, 3, 4)}
    protocol = Protocol(far=0.01, group_sizes=(100,), rounds=1, resamples=20)
    some = halves[1].select(np.isin(halves[1].person, np.unique(halves[1].person)[:1200]))
    (group,) = evaluate(Model.load(output), some, protocol).by_group
    assert group.far.low <= 0.01
    assert group.tar.value > 0.9


def test_a_run_that_helps_a_distorted_camera_is_kept():
    def seen_badly(people):
        """Most of a descriptor's change between photos lies in four directions."""
        glare = np.random.default_rng(len(people)).normal(0, 0.6, (len(people), 4))
        faces = people.descriptors + (glare @ np.eye(4, 128)).astype(np.float32)
        return replace(people, descriptors=unit(faces))

    federation = found(NAMES[:2], rounds=5, options={"batch": 64, "learning_rate": 0.004})
    (site, _), _ = simulate(federation, [seen_badly(generated(n, 2, n)) for n in (120, 140)])
    product = site.product()
    assert product.figures["trained"]
    assert Model(product.data).network_hash != Model.default().network_hash


@pytest.mark.parametrize(
    ("choices", "note"),
    [
        ({"options": {"learning_rate": 0.1, "steps": 2}}, "did not help"),
        ({"privacy": {"kind": "client", "epsilon": 1, "clip": 1}}, "worse on ordinary faces"),
    ],
)
def test_a_run_that_spoils_the_head_leaves_the_shipped_network(choices, note, monkeypatch):
    monkeypatch.setattr(
        "heagg.federated.averaging.gaussian", np.random.default_rng(0).standard_normal
    )
    federation = found(NAMES[:2], **{"rounds": 1, "options": {"steps": 1}} | choices)
    (site, _), _ = simulate(federation, [generated(60, 2, seed) for seed in (1, 2)])
    product = site.product()
    assert product.data == Model.default().data
    assert note in product.notes[0]
    assert not product.figures["trained"]


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["simulate", "few.npz", "-o", "new"], "few.npz: training needs 16 people"),
        (["simulate", "some.npz", "-o", "new"], "at one of the 4 sites, training needs 16"),
        (["simulate", "some.npz", "-o", "few.npz"], "already exists"),
        (["simulate", "some.npz", "some.npz", "--sites=3", "-o", "new"], "--sites splits one"),
        (
            ["simulate", "some.npz", "--task=fedface", "--sites=41", "--epsilon=1", "-o", "new"],
            "only 40 people",
        ),
        (["simulate", "some.npz", "--task=fedface", "-o", "new"], "without noise"),
        (["init", "new", "a", "b"], "without noise"),
        (["init", "new", "a", "b", "--set", "steps"], "NAME=VALUE"),
        (["init", "new", "a", "b", "--set", "bits=64"], "its own bits"),
        (["init", "new", "a", "b", "--clip", "1"], "needs --epsilon"),
        (["init", "new", "a", "b", "--epsilon=1", "--exposures=1"], "need --nbafl"),
        (["init", "new", "a", "b", "--epsilon=1", "--task=splitnn"], "no ε can be stated"),
        (["init", "no/new", "a", "b"], "the folder no does not exist"),
    ],
)
def test_bad_input_gets_a_clear_error_and_writes_nothing(arguments, message, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    generated(15, 2).save("few.npz")
    generated(40, 2).save("some.npz")
    result = federate(*arguments)
    assert result.exit_code == 2
    assert message in result.stderr
    assert "Traceback" not in result.stderr
    assert not (tmp_path / "new").exists()
