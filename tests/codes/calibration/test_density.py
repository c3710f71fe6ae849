"""A descriptor that is more like everyone than any real face is gets a query of noise."""

import numpy as np
import pytest
from msgspec.structs import replace

from heagg.codes import Model
from heagg.codes.network import unit
from tests.codes.groups import accepted, members_of


@pytest.fixture(scope="module")
def unfaded(model):
    """The same query for every descriptor, short of the fading."""
    return Model.assemble(replace(model.network, group_offset=False), model.calibration)


@pytest.fixture(scope="module")
def masters(model, everyone):
    """Mixtures of the directions in which the training people vary most."""
    training = everyone.select(~everyone.test)
    faces = training.descriptors[np.unique(training.person, return_index=True)[1]]
    strongest = np.linalg.svd(model.positions(faces), full_matrices=False)[0][:, :6]
    axes = unit(strongest.T @ (faces - faces.mean(axis=0)))
    return unit(np.random.default_rng(0).standard_normal((200, 6)) @ axes)


def test_real_faces_keep_their_queries(model, unfaded, held_out):
    faces = held_out.descriptors[::4]
    assert np.array_equal(model.queries(faces), unfaded.queries(faces))


def test_a_master_descriptor_opens_no_more_groups_than_a_stranger(
    model, unfaded, masters, held_out
):
    faces = held_out.descriptors[np.unique(held_out.person, return_index=True)[1]]
    queries = np.concatenate([unfaded.queries(masters), model.queries(masters)]).astype(np.float32)
    groups = faces[:1500].reshape(15, 100, 1, -1)
    opened = np.mean([accepted(model, members_of(group), queries) for group in groups], axis=0)
    before, after = opened.reshape(2, -1).mean(axis=1)
    assert before >= 0.005
    assert after <= 0.001


def test_a_query_fades_by_degrees_and_stays_valid(model, unfaded, masters, held_out):
    shares = np.linspace(0, 1, 41)[:, None]
    path = unit((1 - shares) * held_out.descriptors[0] + shares * masters[0])
    queries = model.queries(path)
    negated = (queries != unfaded.queries(path)).mean(axis=1)
    assert (np.abs(queries) == 1).all()
    assert (negated[0], negated[-1]) == (0, pytest.approx(0.5, abs=0.001))
    assert ((negated > 0.05) & (negated < 0.45)).any()
