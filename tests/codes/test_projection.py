"""Models for other descriptor networks, fitted without PyTorch."""

import numpy as np
import pytest

from heagg.codes import arrange, fit_model, fit_rule, forecast
from heagg.errors import InputError
from heagg.faces import DescriptorSpec
from tests.codes.groups import accepted, members_of


def spec(width):
    return DescriptorSpec("0" * 64, width)


@pytest.mark.parametrize(("network", "least"), [("dlib", 0.6), ("arcface", 0.8)])
def test_a_model_fitted_without_labels_keeps_the_rate(shared_data, network, least):
    with np.load(shared_data / "other-networks.npz") as arrays:
        faces = arrays[network][np.argsort(arrays["person"], kind="stable")].astype(np.float32)
    pairs = faces.reshape(600, 2, -1)
    model = fit_model(pairs[:300, 0], spec(faces.shape[1]))
    members = members_of(pairs[300:400])
    assert accepted(model, members, pairs[300:400, 1], 0.01).mean() >= least
    assert accepted(model, members, pairs[400:].reshape(400, -1), 0.01).mean() <= 0.02
    layout = arrange(model, members, 4)
    assert forecast(model, layout, fit_rule(model, layout, 0.01)).rejection_rate is None


@pytest.mark.parametrize("width", [64, 128, 300])
def test_labels_give_a_forecast(people, width):
    faces = people[:900] @ np.random.default_rng(0).standard_normal((128, width), np.float32)
    model = fit_model(faces[:400].reshape(1600, -1), spec(width), np.arange(400).repeat(4))
    layout = arrange(model, members := members_of(faces[400:600]), 4)
    rejected = 1 - accepted(model, members, faces[400:600, 1:].reshape(600, -1), 0.01).mean()
    expected = forecast(model, layout, fit_rule(model, layout, 0.01)).rejection_rate
    assert expected == pytest.approx(rejected, abs=0.1)
    assert accepted(model, members, faces[600:, :2].reshape(600, -1), 0.01).mean() <= 0.02


def test_too_few_people_or_copies_of_one_are_refused(people):
    with pytest.raises(InputError, match="found 99"):
        fit_model(people[:99, 0], spec(128))
    with pytest.raises(InputError, match="all alike"):
        fit_model(people[[0] * 200, 0], spec(128))
