import numpy as np
import pytest

from heagg.errors import InputError
from heagg.training.heads.factory import start_and_source
from heagg.training.presets import choose_settings
from heagg.training.sampling import GroupSampler

PERSON = np.array(list("abcabcdeeffgghhhiiaz"))  # d and z have one photo


def draw(seed, people=64, members=2):
    return GroupSampler(np.asarray, PERSON, people, members)(np.random.default_rng(seed))


def test_a_member_asks_with_another_photo_and_belongs_to_one_group():
    for seed in range(20):
        members, queries, is_member = (tensor.numpy() for tensor in draw(seed))
        assert members.shape == (4, 2)
        assert len(set(PERSON[queries])) == 8
        assert not set(members.ravel()) & set(queries)
        shared_person = (PERSON[members][:, :, None] == PERSON[queries]).any(axis=1)
        assert (is_member == shared_person).all()
        assert (is_member.sum(axis=0) == 1).all()


def test_every_photo_of_a_person_with_two_takes_both_roles():
    batches = [draw(seed, people=4) for seed in range(200)]
    usable = {row for row, name in enumerate(PERSON) if name not in "dz"}
    assert {row for batch in batches for row in batch.members.ravel().tolist()} == usable
    assert {row for batch in batches for row in batch.queries.tolist()} == usable


@pytest.mark.parametrize(("batch", "members"), [(3, 1), (6, 3), (10, 5), (16, 4)])
def test_a_generated_batch_has_every_group_that_fits(pairs, batch, members):
    settings = choose_settings(head="sum", batch=batch, members_per_code=members)
    _, source = start_and_source(settings, pairs)
    groups = source(np.random.default_rng(0))
    assert groups.members.shape == (batch // members, members, 128)
    assert groups.is_member.sum(dim=0).tolist() == [1] * batch


def test_too_few_people_for_two_groups_is_an_error():
    with pytest.raises(InputError, match=r"two groups of 5.* 8 with two photos"):
        draw(0, members=5)
