"""Generated people are like real ones, and the shipped files give no training face away."""

import numpy as np
import onnx
import pytest

from heagg.codes import generate_people
from heagg.codes.network import unit
from heagg.codes.population import Population
from tests.codes.groups import labelled


def first_two_photos(people):
    _, first, count = np.unique(people.person, return_index=True, return_counts=True)
    return people.descriptors[first[count > 1, None] + [0, 1]]


def test_they_are_seeded_and_of_unit_length():
    first, again = (generate_people(5, 3, np.random.default_rng(1)) for _ in range(2))
    assert (first.shape, first.dtype) == ((5, 3, 128), np.float32)
    assert np.array_equal(first, again)
    assert np.linalg.norm(first, axis=-1) == pytest.approx(1, abs=1e-5)


def test_the_model_sees_them_much_as_it_sees_real_people(model, people, held_out):
    def summary(pairs):
        cosines = model.positions(pairs[:, 0]) @ model.positions(pairs[:, 1]).T
        strangers = cosines[~np.eye(len(pairs), dtype=bool)]
        return np.quantile(cosines.diagonal(), (0.05, 0.5)), (strangers.mean(), strangers.std())

    generated, real = summary(people), summary(first_two_photos(held_out))
    assert generated[0] == pytest.approx(real[0], abs=0.04)
    assert generated[1] == pytest.approx(real[1], abs=0.005)


def test_no_shipped_vector_is_nearer_a_training_face_than_to_other_faces(model, everyone):
    population = Population.default()
    parts = model.network.lift, model.network.pool, model.network.query
    graphs = (onnx.load_from_string(each).graph for each in parts)
    arrays = [onnx.numpy_helper.to_array(each) for graph in graphs for each in graph.initializer]
    matrices = [each for each in arrays if each.ndim == 2]
    matrices += [population.between, population.within, population.mean[None]]
    matrices.append(np.array([model.calibration.centre]))
    matrices += [basis for each in matrices for basis in np.linalg.svd(each, False)[::2]]
    vectors = [side for each in matrices for side in (each, each.T) if side.shape[1] == 128]
    nearest = np.abs(everyone.descriptors @ unit(np.concatenate(vectors)).T).max(axis=1)
    assert nearest[~everyone.test].max() < 0.6
    assert nearest[~everyone.test].mean() == pytest.approx(nearest[everyone.test].mean(), abs=0.01)


def test_knowing_every_other_training_face_does_not_give_the_last(people):
    def moments(faces):
        known = labelled(faces)
        fitted = Population.fit(known.descriptors, known.person)
        return fitted.mean, fitted.between @ fitted.between + fitted.within @ fitted.within

    (mean, covariance), cosines = moments(people[:, :2]), []
    for secret in range(8):
        rest = np.delete(people[:, 0], secret, axis=0)
        from_mean = unit(mean * len(people) - rest.sum(axis=0))
        others = moments(np.delete(people[:, :2], secret, axis=0))[1]
        from_covariance = np.linalg.eigh(covariance - others).eigenvectors[:, -1]
        cosines.append(np.abs([from_mean, from_covariance] @ people[secret, 0]))
    assert np.mean(cosines, axis=0).max() < 0.2
