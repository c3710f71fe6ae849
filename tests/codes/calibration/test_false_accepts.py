"""The stated false-accept rate holds, and members still get in."""

import numpy as np
import pytest

from heagg.codes import Member, arrange, fit_rule, forecast
from heagg.codes.network import unit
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
    queries = model.queries(strangers).astype(np.float32)
    for size, groups in ((1, 30), (2, 30), (5, 30), (21, 15), (150, 4)):
        draws = (rng.choice(pool, size, replace=False)[:, None] for _ in range(groups))
        rate = np.mean([accepted(model, members_of(draw), queries, FAR) for draw in draws])
        assert rate <= 2 * FAR, size


@pytest.mark.parametrize(
    ("size", "photos", "fill"), [(700, 1, 4), (200, 3, 4), (100, 1, 1), (100, 1, 7), (128, 1, 64)]
)
def test_the_rate_is_neither_exceeded_nor_wasted(model, people, size, photos, fill):
    queries = model.queries(people[size : size + 800, 0]).astype(np.float32)
    rate = accepted(model, members_of(people[:size], photos), queries, 0.05, fill).mean()
    assert 0.005 <= rate <= 0.1


def test_strangers_from_elsewhere_are_kept_out_of_a_narrow_group_too(model, people):
    queries = model.queries(people[100:, 0]).astype(np.float32)
    assert accepted(model, members_of(shifted(people[:100], 0.4)), queries, FAR).mean() <= 2 * FAR


def test_a_crowded_corner_of_a_group_gets_higher_thresholds(model, people):
    corner = members_of(shifted(people[:12], 0.5))
    layout = arrange(model, corner + members_of(people[12:300], start=12), 1)
    thresholds = fit_rule(model, layout, FAR).thresholds
    assert thresholds[:12].min() > np.median(thresholds[12:])


@pytest.mark.parametrize("size", [1, 2, 3])
def test_a_few_members_whose_camera_is_plainly_another_get_a_warier_threshold(model, people, size):
    """Real cameras move faces away from the calibration's mean, as well as together."""
    site = shifted(unit(people - 0.7 * people.mean(axis=(0, 1))), 0.23)
    queries = model.queries(site[500:, 0]).astype(np.float32)
    groups = site[: 50 * size].reshape(50, size, *site.shape[1:])
    assert np.mean([accepted(model, members_of(each), queries) for each in groups]) <= 0.002


def test_a_small_group_s_minority_from_another_camera_lets_few_of_its_strangers_in(model, people):
    other = shifted(people[1000:], 0.22)
    queries = model.queries(other[200:, 0]).astype(np.float32)
    groups = (
        np.concatenate([other[n : n + 6], people[4 * n : 4 * n + 24]]) for n in range(0, 90, 6)
    )
    # They are a fifth of the members, and so of the strangers.
    assert np.mean([accepted(model, members_of(each), queries) for each in groups]) / 5 <= 0.002


@pytest.mark.parametrize("others", [0, 1, 10, 70])
def test_one_person_under_two_names_locks_nobody_out(model, people, others):
    members = members_of(people[: others + 1], 3)
    members.append(Member("twin", members[0].descriptors))
    visits = model.queries(people[: others + 1, 3]).astype(np.float32)
    assert accepted(model, members, visits).all()


@pytest.mark.parametrize(("photos", "most_rejected"), [(1, 0.095), (3, 0.025)])
def test_accuracy_on_lfw_and_its_forecast(model, held_out, people, photos, most_rejected):
    """A short run, so the bounds are the ends of the intervals in docs/model.md."""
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
