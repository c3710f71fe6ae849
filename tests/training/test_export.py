import numpy as np
import pytest
import torch
from torch import nn

from heagg.codes import Model, generate_people
from heagg.errors import ModelError
from heagg.training.export import export_model
from heagg.training.heads.lift import QuadraticLift
from heagg.training.tasks import real_codes
from tests.codes.groups import accepted, labelled, members_of, shifted

PEOPLE = generate_people(1500, 2, np.random.default_rng(0))


class Lopsided(nn.Module):
    """A sum with a query of its own, which amplifies one direction that faces seldom take."""

    dimension, bits = 128, 512

    def __init__(self, direction):
        super().__init__()
        across = torch.eye(128) - torch.outer(
            *[torch.as_tensor(PEOPLE.mean(axis=(0, 1)) / 0.29)] * 2
        )
        weight = (across + 3 * torch.outer(direction, direction)) @ torch.randn(128, self.bits)
        self.register_buffer("weight", weight)

    def lift(self, descriptors):
        return descriptors @ self.weight

    def pool(self, features):
        return features.sum(dim=1)

    def query(self, descriptors):
        return self.lift(descriptors) + 0.1


class Forgetful(Lopsided):
    def pool(self, features):
        return features.sum(dim=1) * (-1 if torch.compiler.is_exporting() else 1)


def agreement(model, head, fill):
    members, faces = PEOPLE[: 20 * fill, 0].reshape(20, fill, -1), PEOPLE[:20, 1]
    with torch.no_grad():
        expected = real_codes(head, torch.as_tensor(members), torch.as_tensor(faces))
    found = model.codes(members), model.queries(faces)
    return min(((a >= 0).numpy() == (b > 0)).mean() for a, b in zip(expected, found, strict=True))


def test_the_default_head_gives_pytorch_s_codes_and_names_no_path_of_this_machine():
    torch.manual_seed(0)
    head = QuadraticLift().eval()
    head.initialise(torch.as_tensor(PEOPLE[:, 0]))
    model = Model.from_bytes(export_model(head, labelled(PEOPLE[:10])).data)
    # A value within rounding of zero may take either sign.
    assert min(agreement(model, head, fill) for fill in (1, 3, 4, 64)) > 0.9999
    assert b".py" not in model.data
    assert accepted(model, members_of(PEOPLE[:40]), PEOPLE[:40, 1]).mean() > 0.8


def test_a_head_that_amplifies_a_camera_s_offset_still_keeps_its_strangers_out():
    torch.manual_seed(0)
    site = shifted(PEOPLE, 0.05)
    offset = torch.as_tensor((site - PEOPLE).mean(axis=(0, 1)))
    head = Lopsided(offset / offset.norm())
    model = export_model(head, labelled(PEOPLE[:400]), query_bound=7)
    assert np.abs(model.queries(PEOPLE[:20, 0])).max() == 7
    assert accepted(model, members_of(site[400:500]), site[500:, 0], 0.01).mean() <= 0.02


def test_an_export_that_differs_from_pytorch_is_refused():
    with pytest.raises(ModelError, match="PyTorch's codes"):
        export_model(Forgetful(torch.zeros(128)), labelled(PEOPLE[:10]))
