"""The attackers' tools agree with the product, and those that need PyTorch are strong."""

import shutil
from dataclasses import replace

import numpy as np
import pytest
import torch

from heagg.audit import FULL, Lab, Note, Picture
from heagg.audit.attacks.stored.images import FaceImages
from heagg.audit.attacks.stored.reconstruction import Optimisation
from heagg.audit.deployment import deploy
from heagg.audit.door import Door
from heagg.audit.methods.sensing import sensed
from heagg.audit.schemes.baselines import PlainDescriptors
from heagg.audit.schemes.paper import netvlad_model
from heagg.audit.schemes.product import BareCodes, real_codes
from heagg.audit.subjects import Subjects
from heagg.codes import Model
from heagg.faces import DescriptorSet
from heagg.training.backbone import differentiable

COSINE = "Cosine to the enrolled descriptor"


def test_a_door_without_encryption_decides_as_a_terminal_does(cohort):
    model, faces = Model.default(), cohort.enrolled[:10]
    door, decisions = Door(model, faces, 4), []
    with deploy(model) as site:
        site.enrol("group", faces)
        terminal = site.terminal()
        for face in cohort.other[:20]:
            decision, query = terminal.verify("group", face), model.query(face)
            assert np.array_equal(decision.inner_products, door.codes @ query)
            assert decision.accepted == door.opens(query, model.probe(face).risk)
            decisions.append(decision.accepted)
    assert set(decisions) == {True, False}


def test_a_code_follows_from_fewer_scores_than_it_has_bits():
    rng = np.random.default_rng(0)
    code, *queries = rng.choice(np.float32([-1, 1]), (701, 1000))
    queries = np.array(queries)
    assert np.array_equal(sensed(queries, queries @ code), code)
    assert not np.array_equal(sensed(queries[:200], queries[:200] @ code), code)


def test_networks_give_the_same_codes_in_pytorch(cohort):
    default, groups = Model.default(), cohort.enrolled[:12].reshape(3, 4, -1)
    for model in (default, netvlad_model(default, cohort.enrolled, np.random.default_rng(0))):
        lift, pool = map(differentiable.Differentiable, (model.network.lift, model.network.pool))
        codes = pool(lift(torch.tensor(groups).flatten(0, 1)).view(3, 4, -1))
        np.testing.assert_allclose(codes, real_codes(model, groups), atol=1e-3)


def test_real_members_are_rebuilt_from_bare_codes(shared_data, attack):
    model, rng = Model.default(), np.random.default_rng(0)
    cohort = Subjects.of(DescriptorSet.load(shared_data / "lfw.npz"), 4, rng)
    effort = replace(FULL, codes=30, training_codes=100, steps=30)
    lab = Lab(model, cohort, effort, rng, schemes=[BareCodes("bare", model)])
    torch.manual_seed(0)
    linear, learned, optimised = (
        attack(name, lab)[COSINE].estimate.value for name in ("linear", "inverter", "optimisation")
    )
    assert 0.75 < linear < learned < optimised
    assert optimised > 0.84


def test_a_network_with_no_gradient_is_reported(new_lab, monkeypatch):
    monkeypatch.delitem(differentiable._OPERATORS, "MatMul")
    monkeypatch.setattr("heagg.audit.attacks.stored.reconstruction.linear", lambda *_: (None, None))
    (note,) = Optimisation().run(new_lab())
    assert "for default, since heagg has no gradient for the operator MatMul" in note.text


@pytest.mark.parametrize(("photos", "cause"), [(0, "no usable photo"), (1, "needs 9 people")])
def test_too_few_photos_leave_out_that_attack_alone(faces, tmp_path, new_lab, photos, cause):
    (tmp_path / "broken.jpg").write_text("no photo")
    for photo in sorted((faces / "strangers").iterdir())[:photos]:
        shutil.copy(photo, tmp_path)
    (note,) = FaceImages().run(replace(new_lab(), photos=tmp_path))
    assert cause in note.text


def test_a_descriptor_becomes_a_face_that_resembles_its_owner(faces, tmp_path, new_lab):
    # Renamed, since a person's name decides their half, and these are all from one half.
    for number, person in enumerate(sorted((faces / "members").iterdir())):
        (tmp_path / f"person {number}").mkdir()
        for photo in sorted(person.iterdir())[:2]:
            shutil.copy(photo, tmp_path / f"person {number}")
    for number, photo in enumerate(sorted((faces / "strangers").iterdir())[:30]):
        shutil.copy(photo, tmp_path / f"stranger {number}.jpg")
    lab = replace(new_lab(steps=24), members=2, schemes=[PlainDescriptors()])
    assert [type(each) for each in FaceImages().run(lab)] == [Note]

    torch.manual_seed(0)
    cosine, _, _, picture = FaceImages().run(replace(lab, photos=tmp_path))
    assert cosine.estimate.value > cosine.chance + 0.2
    assert isinstance(picture, Picture)
