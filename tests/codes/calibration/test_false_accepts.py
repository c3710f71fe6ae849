"""The stated false-accept rate holds, and members still get in."""

import numpy as np
import pytest

from heagg.codes import arrange, fit_rule, forecast
from heagg.evaluation import Protocol
from heagg.evaluation.metrics import tar_at_far
from heagg.evaluation.trials import Trials, Visits
from tests.codes.groups import accepted, members_of, shifted
from tests.codes.populations import narrow_slice, through_camera, without_second_names

FAR = 0.01  # high enough for a quick test to count dozens of false accepts
HARDER = {
    "slice": lambda people, rng: narrow_slice(people, 400, rng),
    "offset": lambda people, rng: through_camera(people, 0.1, rng),
    "poor camera": lambda people, rng: through_camera(people, 0.1, rng, noise=0.6),
}


@pytest.mark.parametrize("kind", HARDER)
def test_on_faces_unlike_the_calibration_s(model, held_out, kind):
    rng = np.random.default_rng(0)
    people = HARDER[kind](without_second_names(held_out), rng)
    faces = rng.permutation(people.descriptors[np.unique(people.person, return_index=True)[1]])
    pool, strangers = np.array_split(faces[:1600], 2)
    probes = model.probes(strangers)
    for size, groups in ((1, 30), (2, 30), (5, 30), (21, 15), (150, 4)):
        draws = (rng.choice(pool, size, replace=False)[:, None] for _ in range(groups))
        rate = np.mean([accepted(model, members_of(draw), probes, FAR) for draw in draws])
        assert rate <= 2 * FAR, size


@pytest.mark.parametrize(
    ("size", "photos", "fill"), [(700, 1, 4), (200, 3, 4), (100, 1, 1), (100, 1, 7), (128, 1, 64)]
)
def test_the_rate_is_neither_exceeded_nor_wasted(model, people, size, photos, fill):
    probes = model.probes(people[size : size + 800, 0])
    rate = accepted(model, members_of(people[:size], photos), probes, 0.05, fill).mean()
    assert 0.005 <= rate <= 0.1


def test_strangers_from_elsewhere_are_kept_out_of_a_narrow_group_too(model, people):
    probes = model.probes(people[100:, 0])
    assert accepted(model, members_of(shifted(people[:100], 0.4)), probes, FAR).mean() <= 2 * FAR


@pytest.mark.parametrize(("few", "size"), [(1, 1), (1, 20), (3, 20)])
def test_a_few_members_from_a_source_that_nothing_shows_keep_its_strangers_out(
    model, people, few, size
):
    source = shifted(people[600:], 0.12)
    probes, ordinary = model.probes(source[100:, 0]), people[:600].reshape(30, 20, 4, -1)
    groups = (np.concatenate([source[3 * n :][:few], ordinary[n, few:size]]) for n in range(30))
    assert np.mean([accepted(model, members_of(each), probes) for each in groups]) <= 0.003


def test_a_small_group_s_minority_from_another_camera_lets_few_of_its_strangers_in(model, people):
    other = shifted(people[1000:], 0.22)
    probes = model.probes(other[200:, 0])
    groups = (
        np.concatenate([other[n : n + 6], people[4 * n : 4 * n + 24]]) for n in range(0, 90, 6)
    )
    assert np.mean([accepted(model, members_of(each), probes) for each in groups]) <= 0.003


@pytest.mark.parametrize(("photos", "most_rejected"), [(1, 0.125), (3, 0.025)])
def test_accuracy_on_lfw_and_its_forecast(model, held_out, people, photos, most_rejected):
    """A short run. These descriptors are version 1's, whose alignment costs two points."""
    _, person, counts = np.unique(held_out.person, return_inverse=True, return_counts=True)
    trials = Trials(model, held_out.select(counts[person] > photos), Protocol(photos=photos))
    rounds = [list(trials.round(number, (4, 100))) for number in range(3)]
    code, group = (Visits.joined(parts) for parts in zip(*rounds, strict=True))

    scores = code.inner_product[code.is_member], code.inner_product[~code.is_member]
    for far, least in ((1e-2, 0.979), (1e-3, 0.956), (1e-4, 0.924)):
        assert tar_at_far(*scores, far) >= least
    rejected = (group.margin[group.is_member] < 0).mean()
    assert rejected <= most_rejected

    layout = arrange(model, members_of(people[:100], photos), 4)
    expected = forecast(model, layout, fit_rule(model, layout, 0.001))
    assert expected.rejection_rate == pytest.approx(rejected, abs=0.04)
    assert ("3 different photos" in (expected.advice or "")) == (photos == 1)
