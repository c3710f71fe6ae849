import numpy as np
import pytest
import torch
from torch.nn.functional import normalize

from heagg.codes.population import Population
from heagg.training.heads.lift import QuadraticLift
from heagg.training.losses import MissesAtTail
from heagg.training.presets import choose_settings
from heagg.training.recipe.head import train_head
from heagg.training.sampling import GeneratedGroups
from heagg.training.tasks import Membership, real_codes


@pytest.fixture
def head():
    torch.manual_seed(0)
    return QuadraticLift().requires_grad_(False)


def faces(*shape):
    return normalize(torch.randn(*shape, 127), dim=-1)


@pytest.mark.parametrize("cosine", [-0.5, 0.0, 0.3, 0.8])
def test_one_member_s_response_is_the_cosine_squared_and_a_little_of_the_cosine(head, cosine):
    member, other = faces(2, 200, 1)
    other = normalize(other - (other * member).sum(-1, keepdim=True) * member, dim=-1)
    query = cosine * member + (1 - cosine**2) ** 0.5 * other
    response = (head.pool(member) * head.pool(query)).mean()
    assert response == pytest.approx(0.85 * cosine**2 + 0.15 * cosine, abs=0.015)


def test_bits_are_balanced_and_all_but_uncorrelated(head):
    codes, queries = head.pool(faces(300, 4)).sign(), head.pool(faces(300, 1)).sign()
    assert codes.mean(dim=0).abs().max() < 0.3
    assert (codes @ queries.T).std() < 1.4 * 8192**0.5


def test_the_frame_keeps_inner_products_and_gives_its_matrices_back(head):
    matrices = torch.randn(2, 127, 127).triu(1)
    grids = head.frame.spread(matrices + matrices.mT)
    assert torch.isclose(grids.prod(dim=0).sum(), matrices.prod(dim=0).sum(), atol=0.01)
    beside_a_vector = grids + head.frame.spread_vectors(torch.randn(2, 127))
    assert torch.allclose(head.frame.gather(beside_a_vector), matrices + matrices.mT, atol=1e-4)


def test_refined_signs_give_a_borderline_query_a_less_noisy_inner_product(head):
    members = normalize(torch.randn(600, 4, 128), dim=-1)
    visits = 0.47 * members[:, 0] + 0.88 * normalize(torch.randn(600, 128), dim=-1)
    plain, refined = (real_codes(head.train(mode), members, visits) for mode in (True, False))
    exact = (plain[0] * plain[1]).sum(dim=1)

    def noise(codes, queries):
        found = (codes.sign() * queries.sign()).sum(dim=1)
        return (found * exact.sum() / found.sum() - exact).std()

    assert noise(*refined) < 0.96 * noise(*plain)


def test_the_order_of_members_does_not_matter(head):
    members = faces(5, 4)
    assert torch.allclose(head.pool(members), head.pool(members.flip(1)), atol=1e-4)


@pytest.mark.parametrize("members", [2, 64, 200])
def test_copies_of_one_member_give_that_member_s_code(head, members):
    one = faces(3, 1)
    assert torch.allclose(head.pool(one.expand(-1, members, -1)), head.pool(one), atol=1e-2)


@pytest.mark.parametrize(("dimension", "bits"), [(2, 1), (8, 1000), (128, 64), (512, 4096)])
def test_any_shape(dimension, bits):
    head = QuadraticLift(dimension, bits)
    head.initialise(normalize(torch.randn(5, dimension) + 1, dim=-1))
    for real in real_codes(head.eval(), torch.randn(3, 2, dimension), torch.randn(3, dimension)):
        assert real.shape == (3, bits)
        assert real.isfinite().all()


def test_initialising_removes_what_all_faces_share(head):
    descriptors = normalize(torch.randn(2000, 128) + 0.5, dim=-1)
    assert head.lift(descriptors).mean(dim=0).norm() > 0.4
    head.initialise(descriptors)
    assert head.lift(descriptors).mean(dim=0).norm() < 0.05


def test_the_tail_loss_counts_members_below_the_highest_strangers():
    similarity, is_member = torch.tensor([[0.14, 0.1], [0.0, 1.0]]), torch.eye(2, dtype=torch.bool)
    assert MissesAtTail()(similarity, is_member) == pytest.approx(0.25)  # ½ and 0, of two


@pytest.mark.parametrize("stranger", [0.0, -0.1])
def test_the_tail_loss_is_low_when_no_stranger_scores_above_zero(stranger):
    is_member = torch.eye(2, dtype=torch.bool)
    similarity = torch.where(is_member, 0.2, stranger).requires_grad_()
    (loss := MissesAtTail()(similarity, is_member)).backward()
    assert loss < 0.01
    assert similarity.grad.isfinite().all()


def test_the_recipe_damps_what_cameras_change():
    population = Population(np.full(24, 0.1, np.float32), *[np.eye(24, dtype=np.float32)] * 2)
    axis = np.float32([1, -1] + [0] * 22) / 2**0.5
    offsets = np.random.default_rng(0).normal(0, 0.3, (50, 1)).astype(np.float32) * axis
    head = train_head(population, offsets, choose_settings(steps=1, bits=256))
    kept = (torch.as_tensor(np.array([axis, np.roll(axis, 2)])) @ head.projection).norm(dim=1)
    assert kept[0] < 0.5 * kept[1]


def test_the_recipe_is_seeded_and_learns_to_ignore_what_varies_within_a_person():
    noisy = np.diag(np.float32([1.5] * 6 + [0.3] * 18))
    population = Population(np.full(24, 0.1, np.float32), np.eye(24, dtype=np.float32), noisy)
    offsets = np.random.default_rng(0).normal(0, 0.02, (50, 24)).astype(np.float32)
    start, again, trained = (
        train_head(population, offsets, choose_settings(steps=steps, learning_rate=0.02, bits=256))
        for steps in (1, 1, 25)
    )
    assert torch.equal(start.projection, again.projection)
    batch = GeneratedGroups(population, 2048, 4)(np.random.default_rng(1))
    before, after = (Membership(each, MissesAtTail())(*batch) for each in (start, trained))
    assert after < before
