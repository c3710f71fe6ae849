import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from heagg.codes import Outcome, Probe, Rule, arrange, fit_rule
from heagg.errors import InputError, ProtocolError
from tests.codes.groups import members_of

QUERY = np.ones(8192, np.int8)
VECTOR = bytes.fromhex("01 00200000 4800 4402 f401")
GROWING = bytes.fromhex("02 00200000 4800 00008040 4402 f401")


def test_the_protocol_s_worked_example():
    rule = Rule.from_bytes(VECTOR)
    assert (rule.bits, rule.scale, rule.thresholds.tolist()) == (8192, 72, [580, 500])
    assert rule.to_bytes() == VECTOR
    assert rule.decide([600, 572], rule.cutoffs(Probe(QUERY))) == Outcome(
        True, pytest.approx(0.731059), 572
    )
    assert rule.decide([579, 0], rule.cutoffs(Probe(QUERY))) == Outcome(
        False, pytest.approx(0.496528), 579
    )


def test_a_probe_s_risk_raises_every_cutoff_under_either_version():
    rule, probe = Rule.from_bytes(GROWING), Probe(QUERY, 0.125)
    assert (rule.to_bytes(), rule.cutoffs(probe).tolist()) == (GROWING, [870, 750])
    assert Rule.from_bytes(VECTOR).cutoffs(probe).tolist() == [943, 813]


@given(st.integers(-32_759, 32_759), st.integers(-2, 2), st.integers(1, 65_535))
def test_a_score_of_a_half_or_more_means_accepted(far_off, near, scale):
    rule = Rule(8192, scale, np.array([500], np.int16))
    for product in (far_off, 500 + near):
        outcome = rule.decide([product], rule.cutoffs(Probe(QUERY)))
        assert outcome.accepted == (outcome.score >= 0.5) == (product >= 500)
        assert 0 <= outcome.score <= 1


def test_an_empty_group_rejects(model):
    rule = Rule.from_bytes(fit_rule(model, arrange(model, [], 4), 0.001).to_bytes())
    assert rule.decide([], rule.cutoffs(Probe(QUERY))) == Outcome(False, 0, 0)


@pytest.mark.parametrize(
    "data",
    [
        b"",
        b"\x03" + VECTOR[1:],
        GROWING[:7] + bytes.fromhex("0000c07f") + GROWING[11:],
        GROWING[:7] + bytes.fromhex("000080bf") + GROWING[11:],
        VECTOR[:5],
        VECTOR[:-1],
        VECTOR[:5] + bytes(6),
        VECTOR[:-2] + bytes(2),
    ],
)
def test_a_malformed_rule_is_an_error(data):
    with pytest.raises(ProtocolError):
        Rule.from_bytes(data)


@pytest.mark.parametrize(("products", "bits"), [([9999], 8192), ([0, 9999], 4096)])
def test_scores_of_another_shape_are_an_error(products, bits):
    with pytest.raises(ProtocolError):
        (rule := Rule.from_bytes(VECTOR)).decide(products, rule.cutoffs(Probe(QUERY[:bits])))


def test_its_length_depends_on_the_number_of_codes_alone(model, people):
    layouts = [arrange(model, members_of(people[: 3 * n], n), n) for n in (1, 2, 4)]
    assert {len(fit_rule(model, layout, 0.01).to_bytes()) for layout in layouts} == {11 + 2 * 3}


def test_a_lower_rate_raises_every_threshold(model, people):
    layout = arrange(model, members_of(people[:10]), 4)
    thresholds = [fit_rule(model, layout, far).thresholds for far in (0.5, 1e-2, 1e-5, 1e-9)]
    assert (np.diff(thresholds, axis=0) > 0).all()
    assert (fit_rule(model, layout, 1e-300).thresholds > thresholds[-1]).all()


@pytest.mark.parametrize("far", [0, 1, -0.1, float("nan")])
def test_an_impossible_rate_is_refused(model, far):
    with pytest.raises(InputError):
        fit_rule(model, arrange(model, [], 4), far)
