from dataclasses import replace

import numpy as np
import pytest

from heagg.codes import Member, Model, arrange, encode, fit_rule
from heagg.errors import InputError
from heagg.evaluation import Protocol, evaluate, held_out, with_test_part
from heagg.evaluation.table import cautions
from heagg.evaluation.trials import Trials
from heagg.faces import DescriptorSet

QUICK = Protocol(rounds=2, resamples=30)


def test_trials_decide_as_a_terminal_does(people):
    model, faces = Model.default(), people.descriptors[::3]
    # Everyone's photos are the same, so it does not matter which are drawn.
    same = replace(people, descriptors=faces.repeat(3, axis=0), person=np.arange(60).repeat(3))
    (visits,) = Trials(model, same, replace(QUICK, far=0.1)).round(0, [10])
    person, is_member, _, margin = (column.reshape(6, 60) for column in vars(visits).values())
    for visitors, inside, margins in zip(person, is_member, margin, strict=True):
        layout = arrange(model, [Member(str(i), faces[i, None]) for i in visitors[inside]], 4)
        codes, rule = encode(model, layout, range(3)).astype(int), fit_rule(model, layout, 0.1)
        outcomes = [
            rule.decide(codes @ p.query, rule.cutoffs(p)) for p in map(model.probe, faces[visitors])
        ]
        assert (margins >= 0).tolist() == [outcome.accepted for outcome in outcomes]
    assert 0 < np.mean(margin[~is_member] >= 0) < 1


def test_members_are_told_from_strangers_by_code_and_by_group(people):
    found = evaluate(Model.default(), people, QUICK)
    code, (group,) = found.by_code, found.by_group
    assert (code.members, code.genuine_trials, code.impostor_trials) == (4, 120, 2 * 15 * 56)
    assert (group.members, group.genuine_trials, group.impostor_trials) == (10, 120, 2 * 6 * 50)
    for result in (code, group):
        assert 0.9 < result.auc.low < result.auc.high
        assert result.far.value < 0.05 < result.tar.value
        assert result.far.high > 0
        assert result.tar_at_far[0.1] is not None
        assert result.tar_at_far[0.001] is None


@pytest.mark.parametrize("photos", [1, 2])
def test_no_member_visits_with_an_enrolled_photo(people, photos):
    unrelated = replace(people, person=np.tile(np.arange(60), 3).astype(str))
    found = evaluate(Model.default(), unrelated, replace(QUICK, photos=photos))
    assert found.by_code.auc.value == pytest.approx(0.5, abs=0.12)


def test_people_with_one_photo_fill_groups_and_visit_only_as_strangers(people):
    mostly_single = people.select((np.arange(180) < 15) | (np.arange(180) % 3 == 0))
    (group,) = evaluate(Model.default(), mostly_single, replace(QUICK, group_sizes=(40,))).by_group
    assert (group.genuine_trials, group.impostor_trials) == (2 * 5, 2 * 20)


def test_a_false_accept_rate_above_the_stated_one_is_pointed_out(people):
    everyone_twice = replace(people, descriptors=np.tile(people.descriptors[:90], (2, 1)))
    found = evaluate(Model.default(), everyone_twice, QUICK)
    assert "More strangers got in than the stated 0.1 %" in cautions(found)[0]


def test_the_seed_fixes_the_figures(people):
    first, again, other = (
        evaluate(Model.default(), people, replace(QUICK, seed=seed)).by_code.auc
        for seed in (1, 1, 2)
    )
    assert first == again != other


@pytest.mark.parametrize(
    ("change", "cause"),
    [
        ({"photos": 3}, "nobody has the 4 photos"),
        ({"group_sizes": (60,)}, "at most 59"),
        ({"rounds": 0}, "at least 1"),
        ({"far": 1.0}, "false-accept rate"),
    ],
)
def test_a_protocol_that_cannot_be_run_says_why(people, change, cause):
    with pytest.raises(InputError, match=cause):
        evaluate(Model.default(), people, replace(QUICK, **change))


def test_the_split_by_name_is_that_of_the_lfw_file(shared_data):
    lfw = DescriptorSet.load(shared_data / "lfw.npz")
    np.testing.assert_array_equal(with_test_part(replace(lfw, test=None)).test, lfw.test)


def test_a_name_that_is_not_valid_text_has_a_side_too(people):
    split = with_test_part(replace(people, person=np.char.add("\udcff", people.person)))
    assert 0 < split.test.mean() < 1
    assert (split.test == split.test[::3].repeat(3)).all()


def test_people_who_were_fitted_to_are_not_tested_on(people):
    split, first_ten = with_test_part(people), people.select(np.arange(30))
    tested = set(split.person[split.test])
    assert set(held_out(split).person) == set(held_out(people, [split]).person) == tested
    assert set(held_out(split, [first_ten]).person) == tested - set(first_ten.person)
