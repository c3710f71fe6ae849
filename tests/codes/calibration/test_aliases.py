"""One person under several names counts once, and a kind of face is not taken for one person."""

import numpy as np
import pytest

from heagg.codes import Layout, Member, arrange, encode, fit_rule, forecast
from heagg.codes.calibration.aliases import find_aliases, one_name_each
from heagg.codes.offset import Offset
from tests.codes.groups import accepted, members_of, shifted
from tests.codes.populations import without_second_names


@pytest.fixture(scope="module")
def albums(held_out):
    """The photos of each real person who has several. Those with the most come first."""
    people = without_second_names(held_out)
    names, counts = np.unique(people.person, return_counts=True)
    order = np.argsort(-counts, kind="stable")[: (counts > 1).sum()]
    return [people.descriptors[people.person == name] for name in names[order]]


def each_photo_a_member(albums, names):
    photos = np.concatenate([album[:count] for album, count in zip(albums, names, strict=False)])
    return members_of(photos[:, None])


def rejections(model, members):
    layout = arrange(model, members, 4)
    return forecast(model, layout, fit_rule(model, layout, 0.001)).rejection_rate


def test_names_are_traced_to_the_first(model, albums):
    photos = ((0, 0), (1, 0), (0, 1), (2, 0), (1, 0), (0, 2), (3, 0))
    members = members_of([albums[person][photo, None] for person, photo in photos])
    assert find_aliases(model, members).first.tolist() == [0, 1, 0, 3, 1, 0, 6]
    assert [member.name for member in one_name_each(model, members)] == ["m0", "m1", "m3", "m6"]


@pytest.mark.parametrize(("others", "names"), [(5, 3), (5, 4), (20, 4), (20, 10), (60, 4)])
def test_one_person_under_many_names_locks_nobody_out(model, albums, others, names):
    rest = albums[20 : 20 + others]
    visits = model.queries(np.array([album[-1] for album in rest])).astype(np.float32)
    shares = [
        [
            accepted(model, each_photo_a_member([album, *rest], [count] + [1] * others), visits)
            for album in albums[:10]
        ]
        for count in (1, names)
    ]
    once, repeated = np.mean(shares, axis=2)
    assert repeated.mean() >= once.mean() - 0.1  # more codes share the false accepts
    assert repeated.min() >= 0.6


def test_a_folder_of_many_people_s_photos_with_each_photo_a_member(model, albums):
    members = each_photo_a_member(albums, [6] * 8 + [3] * 30 + [1] * 132)
    assert len(members) == 270
    assert len(one_name_each(model, members)) == pytest.approx(170, abs=4)

    queries = model.queries(np.array([album[-1] for album in albums])).astype(np.float32)
    let_in = accepted(model, members, queries)
    once = accepted(model, each_photo_a_member(albums, [1] * 170), queries[:170])
    assert let_in[:170].mean() >= once.mean() - 0.04
    assert let_in[170:].sum() <= 2  # of about 670
    assert rejections(model, members) <= 0.12


def test_a_repeated_person_is_not_taken_out_of_the_codes(model, albums):
    layout = arrange(model, each_photo_a_member(albums, [15] + [1] * 20), 4)
    assert layout.offset.direction is None


def test_codes_full_of_copies_keep_the_rate(model, people):
    copies = [[Member(f"{n}-{k}", people[n, :1]) for k in range(4)] for n in range(40)]
    layout = Layout(tuple(map(tuple, copies)), Offset())
    scores = model.queries(people[40:, 0]).astype(np.float32) @ encode(model, layout, range(40)).T
    assert 0.001 <= (scores >= fit_rule(model, layout, 0.01).thresholds).any(axis=1).mean() <= 0.02


@pytest.mark.parametrize("photos", [1, 3])
@pytest.mark.parametrize("shared", [0.25, 0.5, 0.7])
def test_a_camera_that_makes_everyone_alike_merges_nobody(model, people, shared, photos):
    for size in (4, 10, 200):
        assert len(one_name_each(model, members_of(shifted(people[:size], shared), photos))) == size


def test_a_minority_from_a_poor_camera_is_not_one_person(model, people):
    members = members_of(np.concatenate([shifted(people[:5], 0.3), people[5:20]]), 3)
    assert one_name_each(model, members) == members


def test_a_repeated_person_is_found_through_a_poor_camera(model, albums):
    site = shifted(np.array([album[:4] for album in albums[:30]]), 0.25)
    members = members_of(np.concatenate([site[:, :1], site[0, 1:, None]]))
    assert find_aliases(model, members).first.tolist() == [*range(30), 0, 0, 0]


def test_names_that_may_be_different_people_keep_a_guard_on_their_own_codes(model, people):
    members = members_of(np.concatenate([shifted(people[:6], 0.48), people[6:40]]))
    assert find_aliases(model, members).doubtful.tolist() == [True] * 6 + [False] * 34
    thresholds = fit_rule(model, arrange(model, members, 1), 0.001).thresholds
    ordinary = fit_rule(model, arrange(model, members_of(people[:40]), 1), 0.001).thresholds
    assert thresholds[:6].min() > 1.4 * np.median(ordinary)
    assert np.median(thresholds[6:]) == pytest.approx(np.median(ordinary), rel=0.05)
