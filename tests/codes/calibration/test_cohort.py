"""The shipped cohort: lengths, known sources and chosen descriptors."""

import numpy as np
import pytest

from heagg.codes import Probe, arrange, encode, fit_rule
from heagg.codes.calibration.cohort import DEFAULT_PATH
from heagg.codes.network import unit
from tests.codes.groups import accepted, members_of


@pytest.fixture(scope="module")
def masters(model, everyone):
    """Mixtures of the directions in which the training people vary most."""
    training = everyone.select(~everyone.test)
    faces = training.descriptors[np.unique(training.person, return_index=True)[1]]
    strongest = np.linalg.svd(model.positions(faces), full_matrices=False)[0][:, :6]
    axes = unit(strongest.T @ (faces - faces.mean(axis=0)))
    return unit(np.random.default_rng(0).standard_normal((200, 6)) @ axes)


def test_recognisability_follows_the_length_if_that_is_known(model, people):
    lengths = np.array([[12], [1], [9.75], [8.9], [1.4]], np.float32)
    assert model.recognisability(people[0, 0] * lengths) == pytest.approx(
        [1, 1, 0.5, 0, 0], abs=0.01
    )


def test_a_poor_query_raises_its_own_cutoffs(model, people):
    rule = fit_rule(model, arrange(model, members_of(people[:8]), 4), 0.001)
    good, poor = (rule.cutoffs(model.probe(people[9, 0] * length)) for length in (12, 6))
    assert good.tolist() == rule.thresholds.tolist()
    assert (poor > 1.6 * good).all()


def test_members_from_a_known_source_keep_its_strangers_out(model, people):
    means = np.load(DEFAULT_PATH)["means"].astype(np.float32)
    mean = means[np.linalg.norm(means, axis=1).argmax()]
    source = unit(mean + np.sqrt(1 - mean @ mean) * unit(people - people.mean(axis=(0, 1))))
    assert np.mean(model.positions(source[:200, 0]) @ model.positions(source[200:400, 0]).T) > 0.25
    groups = (np.concatenate([source[[n]], people[19 * n + 20 : 19 * n + 39]]) for n in range(8))
    assert np.mean([accepted(model, members_of(g), source[700:, 0]) for g in groups]) <= 0.003


def test_real_faces_carry_next_to_no_risk(model, held_out):
    assert np.mean(model.cohort.risks(held_out.descriptors) > 0.02) < 0.01


def test_a_master_descriptor_opens_no_more_groups_than_a_stranger(model, masters, held_out):
    faces = held_out.descriptors[np.unique(held_out.person, return_index=True)[1]]
    probes, opened = model.probes(masters), []
    for group in faces[:1500].reshape(15, 100, 1, -1):
        layout = arrange(model, members_of(group), 4)
        rule = fit_rule(model, layout, 0.001)
        codes = encode(model, layout, range(len(layout.codes)))
        products = probes.query @ codes.astype(np.float32).T
        opened.append([(products >= rule.cutoffs(p)).any(1) for p in (Probe(probes.query), probes)])
    unguarded, guarded = np.mean(opened, axis=(0, 2))
    assert unguarded >= 0.003
    assert guarded <= 0.001
