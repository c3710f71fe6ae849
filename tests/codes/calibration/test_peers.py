"""A group's own members as a cohort."""

import numpy as np
import pytest

from heagg.codes import Member, arrange, fit_rule, forecast, generate_people
from heagg.codes.network import unit
from tests.codes.groups import accepted, members_of, shifted


@pytest.mark.parametrize(("others", "names"), [(0, 2), (1, 2), (4, 3), (20, 4), (60, 30)])
def test_one_person_under_many_names_locks_nobody_out(model, people, others, names):
    members = members_of(people[: others + 1], 3)
    members += [Member(f"alias {n}", people[0, :3]) for n in range(1, names)]
    assert accepted(model, members, people[: others + 1, 3]).mean() >= 0.95


def test_a_repeated_person_is_not_taken_out_of_the_codes(model, people):
    members = members_of(people[:20]) + [Member(f"alias {n}", people[0, :1]) for n in range(10)]
    assert arrange(model, members, 4).offset.direction is None


def test_codes_full_of_copies_keep_the_rate(model, people):
    members = members_of(people[:25].repeat(4, axis=0))
    assert accepted(model, members, people[100:900, 0], 0.01).mean() <= 0.02


@pytest.mark.parametrize("size", [4, 7, 30])
@pytest.mark.parametrize("shared", [0.3, 0.6, 0.85])
def test_a_camera_that_makes_everyone_alike_is_not_one_person(model, people, shared, size):
    site = shifted(people, shared)
    assert accepted(model, members_of(site[:size]), site[100:600, 0], 0.01).mean() <= 0.02


def test_a_few_who_are_alike_share_codes_and_raise_only_those(model, people):
    members = members_of(shifted(people[:8], 0.35)) + members_of(people[8:100], start=8)
    layout = arrange(model, np.random.default_rng(0).permutation(members).tolist(), 4)
    assert {member.name for code in layout.codes[:2] for member in code} == {
        f"m{number}" for number in range(8)
    }
    mixed = fit_rule(model, layout, 0.001).thresholds
    plain = fit_rule(model, arrange(model, members_of(people[:100]), 4), 0.001).thresholds
    assert mixed[:2].min() > 1.4 * np.median(plain)
    assert np.median(mixed[2:]) < 1.06 * np.median(plain)


def test_one_chance_pair_among_four_does_not_lock_the_group(model):
    layout = arrange(
        model, members_of(generate_people(1200, 4, np.random.default_rng(0))[[0, 1, 2, 9]]), 4
    )
    assert forecast(model, layout, fit_rule(model, layout, 0.001)).rejection_rate < 0.2


def test_a_lone_risky_member_raises_nobody_else_s_threshold(model, people):
    risky = Member("risky", 5 * people[20, :1])
    layout = arrange(model, [*members_of(people[:19]), risky], 4)
    assert [len(code) for code in layout.codes] == [1, 4, 4, 4, 4, 3]
    assert layout.codes[0] == (risky,)


def test_faces_that_vary_in_few_directions_keep_the_rate(model, people):
    axes = np.linalg.qr(np.random.default_rng(0).standard_normal((128, 64)))[0]
    narrow = unit(people @ axes @ axes.T + 0.3 * people)
    assert accepted(model, members_of(narrow[:100]), narrow[100:, 0], 0.01).mean() <= 0.02
