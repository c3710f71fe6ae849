import numpy as np
import pytest
from scipy.stats import norm

from heagg.audit import QUICK, Finding, Lab, auc_against_decoys, counted, mean_against_decoys
from heagg.audit.statistics import bits_guessed, linkability, sign_test
from heagg.audit.subjects import Subjects
from heagg.codes import Model
from heagg.evaluation.metrics import Estimate
from heagg.faces import DescriptorSet

RNG = np.random.default_rng


@pytest.mark.parametrize("gap", [0, 0.5, 2, 20])
def test_d_sys_agrees_with_its_integral_for_normal_scores(gap):
    scores, step = np.linspace(-10, 30, 40_001, retstep=True)
    mated, non_mated = norm.pdf(scores, gap), norm.pdf(scores)
    exact = (mated * ((mated - non_mated) / (mated + non_mated)).clip(0)).sum() * step
    rng = RNG(0)
    measured = linkability(rng.normal(gap, size=20_000), rng.normal(size=20_000))
    assert measured == pytest.approx(exact, abs=0.02)


def test_equal_scores_link_nothing():
    assert linkability(np.ones(50), np.ones(150)) == 0
    assert sign_test(np.ones(50), np.ones(50)) == 1


def test_an_attacker_at_chance_seldom_raises_an_alarm():
    rng = RNG(0)
    p_values = [sign_test(*rng.exponential(size=(2, 60))) for _ in range(400)]
    assert 0.01 < np.mean(np.less(p_values, 0.05)) < 0.08


@pytest.mark.parametrize("lead", [1, -1])
@pytest.mark.parametrize("judge", [mean_against_decoys, auc_against_decoys])
def test_an_attacker_who_is_reliably_right_or_wrong_breaks_a_claim(judge, lead):
    decoy = RNG(0).random((60, 4))
    assert judge("measure", decoy + lead, decoy, "claimed").verdict(1e-6) == "fails"
    assert judge("measure", decoy + lead, decoy, "open").verdict(1e-6) == "open"
    assert judge("measure", decoy, decoy[::-1], "claimed").verdict(1e-6) == "holds"


def test_a_guess_of_all_ones_is_at_chance():
    code = RNG(0).choice([-1, 1], 1000)
    assert bits_guessed("bits", np.ones(1000), code, "claimed").verdict(1e-3) == "holds"
    assert bits_guessed("bits", code, code, "claimed").verdict(1e-3) == "fails"


def test_a_claim_cannot_hold_by_default():
    unknown = Estimate(np.nan, np.nan, np.nan)
    assert Finding("m", unknown, stance="claimed", limit=1).verdict(0.01) == "fails"
    assert Finding("m", unknown, stance="claimed", p_value=np.nan).verdict(0.01) == "fails"
    assert counted("m", 1, "claimed").verdict(0.01) == "fails"
    with pytest.raises(ValueError, match="needs a p-value or a limit"):
        Finding("m", unknown, stance="claimed")
    with pytest.raises(ValueError, match="a stance is one of"):
        counted("m", 1, "claim")


def test_no_decoy_is_a_member_even_among_the_fewest_people():
    lab = Lab(Model.default(), Subjects.generated(RNG(0), 18), QUICK, RNG(0))
    both = np.hstack((lab.groups, lab.decoys))
    assert {len(set(people)) for people in both} == {8}
    assert set(lab.decoys.ravel()) == set(lab.cohort.victims)


def test_attackers_train_on_other_people_than_they_attack(shared_data):
    people = DescriptorSet.load(shared_data / "lfw.npz")
    cohort = Subjects.of(people, 4, RNG(0))
    assert [len(part) for part in (cohort.training, cohort.strangers)] == [2879, 2870]
    assert not people.test[cohort.rows[cohort.training]].any()
    assert people.test[cohort.rows[cohort.victims]].all()
    assert (cohort.enrolled != cohort.other).any(axis=1)[cohort.victims].all()
