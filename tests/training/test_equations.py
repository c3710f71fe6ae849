"""Each layer and loss against the paper's equation, on a case small enough to work by hand."""

import math

import numpy as np
import pytest
import torch
from pytest import approx

from heagg.training.heads.hashing import cubic_penalty, greedy_sign, unit_rms
from heagg.training.losses import (
    GroupSoftmax,
    Logistic,
    WeightedCrossEntropy,
    WilcoxonMannWhitney,
)
from heagg.training.paper import EoaHead, GemPooling, NetVlad, PaperHead, SumPooling, paper_head
from heagg.training.tasks import Identification, Membership

IS_MEMBER = torch.tensor([[True, False, False], [False, True, True]])
SCORES = torch.tensor([[0.6, 0.5, 0.1], [0.7, 0.6, 0.95]])


def pooled(layer, *faces):
    return layer.pool(layer.lift(torch.tensor([faces])))[0].tolist()


def with_plain_logistic(loss):
    loss.logistic = Logistic(slope=1.0, midpoint=0.0)
    return loss


def test_netvlad_is_equation_1():
    layer = NetVlad(torch.tensor([[1.0, 0.0], [0.0, 2.0]]), sharpness=1.0)
    layer.weight.data = torch.tensor([[math.log(6), math.log(2)], [0.0, 0.0]])
    layer.bias.data = torch.tensor([0.0, math.log(2)])
    # (1, 0) is assigned 3/4 : 1/4, and (0, 1) is assigned 1/2 : 1/2.
    first = 3 / 4 * np.array([0, 0]) + 1 / 2 * np.array([-1, 1])
    second = 1 / 4 * np.array([1, -2]) + 1 / 2 * np.array([0, -1])
    assert pooled(layer, [1.0, 0.0], [0.0, 1.0]) == approx([*first, *second])


def test_netvlad_starts_as_vlad_on_the_k_means_centres():
    torch.manual_seed(0)
    faces = np.float32([[1, 0.1], [1, -0.1], [-1, 0.3], [-1, 0.1]])
    layer = paper_head(faces, bits=4, clusters=2, sharpness=100).pooling
    residuals = np.reshape(pooled(layer, [1.0, 0.5], [-1.0, 0.0]), (2, 2))
    order = layer.centres[:, 0].argsort()
    assert layer.centres[order].detach().numpy() == approx(np.array([[-1, 0.2], [1, 0]]))
    assert residuals[order] == approx(np.array([[0, -0.2], [0, 0.5]]))


def test_sum_pooling_adds():
    assert pooled(SumPooling(2), [1.0, -2.0], [3.0, 1.0]) == [4, -1]


def test_gem_is_the_generalised_mean_with_signs():
    expected = [((1 + 8) / 2) ** (1 / 3), -(((27 - 1) / 2) ** (1 / 3))]
    assert pooled(GemPooling(2, power=3.0), [1.0, -3.0], [2.0, 1.0]) == approx(expected)


def test_gem_has_a_finite_gradient_where_members_cancel():
    layer, faces = GemPooling(2), torch.tensor([[[1.0, 0.0], [-1.0, 0.0]]], requires_grad=True)
    layer.pool(layer.lift(faces)).sum().backward()
    assert faces.grad.isfinite().all() and layer.power.grad.isfinite()


def test_the_head_normalises_reduces_batch_normalises_and_normalises_again():
    head = PaperHead(SumPooling(2), dimension=2, bits=2).eval()
    head.reduce.weight.data = torch.tensor([[5.0, 0.0], [5.0, 10.0]])
    head.norm.running_mean = torch.tensor([9.0, 3.0])
    head.norm.running_var = torch.tensor([4.0, 4.0])
    # (3, 4) → (.6, .8) → (3, 11) → (−3, 4) → (−.6, .8), at the length √2 of a two-bit code
    assert pooled(head, [1.0, 1.0], [2.0, 3.0]) == approx([-0.6 * 2**0.5, 0.8 * 2**0.5], rel=1e-5)


def test_the_hash_layer_is_equations_7_and_8():
    real = torch.tensor([0.3, -1e-9, 0.0, 1e9], requires_grad=True)
    code = greedy_sign(real)
    code.backward(torch.tensor([1.0, 2.0, 3.0, 4.0]))
    assert code.tolist() == [1, -1, 1, 1]
    assert real.grad.tolist() == [1, 2, 3, 4]


def test_the_penalty_is_the_cubed_distance_to_the_sign():
    assert cubic_penalty(torch.tensor([0.5, -3.0, 1.0, 0.0])) == approx((0.125 + 8 + 0 + 1) / 4)


def test_the_score_is_equation_2():
    score = Logistic(slope=4.0, midpoint=0.25)(torch.tensor([0.25, 0.5])).sigmoid()
    assert score.tolist() == approx([0.5, 1 / (1 + math.exp(-1))])


def test_weighted_cross_entropy_is_equation_3():
    loss = with_plain_logistic(WeightedCrossEntropy())(SCORES[:1].logit(), IS_MEMBER[:1])
    expected = -math.log(0.6) / 2 - (math.log(1 - 0.5) + math.log(1 - 0.1)) / 4
    assert loss.item() == approx(expected)


def test_wilcoxon_mann_whitney_is_equation_5():
    loss = with_plain_logistic(WilcoxonMannWhitney())(SCORES.logit(), IS_MEMBER)
    # Members lead strangers by .1 and .5 in one group, and by −.1 and .25 in the other.
    assert loss.item() == approx((0.1**3 + 0 + 0.3**3 + 0) / 4, rel=1e-5)


def test_the_softmax_runs_over_groups():
    loss = GroupSoftmax(slope=1.0)(torch.tensor([[3.0, 1, 1], [1, 1, 4]]).log(), IS_MEMBER)
    assert loss.item() == approx(-math.log(3 / 4 * 1 / 2 * 4 / 5) / 3)


@pytest.mark.parametrize(
    ("options", "expected"),
    [
        # The sum (3, −4) and the query (2, 0) hash to (1, −1) and (1, 1).
        ({}, 0.0),
        ({"penalty": 0.1}, 0.1 * (8 + 27 + 1 + 1) / 4),
        ({"binary": False, "penalty": 0.1}, 0.6),
    ],
)
def test_membership_scores_the_code_against_the_query(options, expected):
    task = Membership(EoaHead(2), lambda similarity, _: similarity.sum(), **options)
    loss = task(torch.tensor([[[1.0, 1.0], [2.0, -5.0]]]), torch.tensor([[2.0, 0.0]]), None)
    assert loss.item() == approx(expected)


def test_a_head_can_make_its_queries_differently():
    head = EoaHead(2)
    head.query = torch.neg
    task = Membership(head, lambda similarity, _: similarity.sum())
    assert task(torch.ones(1, 1, 2), torch.ones(1, 2), None) == -1


def test_inner_products_stay_exact_under_mixed_precision():
    members, queries = torch.ones(1, 1, 1001), torch.ones(1, 1001)
    queries[0, 0] = -1
    with torch.autocast("cpu", torch.bfloat16):
        similarity = Membership(EoaHead(1001), lambda s, _: s)(members, queries, None)
    assert similarity.item() == approx(999 / 1001)


def test_pre_training_is_a_softmax_over_people():
    task = Identification(torch.nn.Identity(), dimension=2, people=2)
    task.classifier.weight.data = torch.eye(2) / 16
    task.classifier.bias.data.zero_()
    loss = task(torch.tensor([[0.6, 0.8]]), torch.tensor([1]))
    assert loss.item() == approx(math.log(1 + math.exp(-0.2)))


def test_normalised_outputs_have_the_length_of_a_code():
    assert unit_rms(torch.tensor([0.0, -7.0, 0.0, 0.0])).tolist() == [0, -2, 0, 0]
