import numpy as np
import pytest

from heagg.codes import Member, find_confusions
from tests.codes.groups import members_of, shifted


def check(model, members):
    return list(map(str, find_confusions(model, members, [member.name for member in members])))


@pytest.mark.parametrize(("size", "shared"), [(0, 0), (1, 0), (3, 0), (1000, 0), (300, 0.3)])
def test_different_people_raise_next_to_no_alarm(model, people, size, shared):
    assert len(check(model, members_of(shifted(people[:size], shared), 3))) <= size / 500


@pytest.mark.parametrize("size", [1, 200])
def test_one_person_under_two_names_is_reported_once(model, people, size):
    members = [*members_of(people[:size], 2), Member("again", people[0, 2:])]
    (message,) = check(model, members)
    assert message.startswith("m0 and again seem to be one person")
    assert list(map(str, find_confusions(model, members, ["again"]))) == [message]
    assert find_confusions(model, members, ["m1"]) == []


@pytest.mark.parametrize(("own", "other"), [(1, 1), (3, 1), (2, 2), (1, 4)])
def test_two_people_under_one_name_are_reported(model, people, own, other):
    mixed = Member("ada", np.concatenate([people[0, :own], people[1, :other]]))
    assert check(model, [mixed]) == ["the photos of ada seem to show more than one person"]


def test_on_real_faces_alarms_are_rare_and_mistakes_are_mostly_found(model, held_out):
    names, counts = np.unique(held_out.person, return_counts=True)
    albums = [held_out.descriptors[held_out.person == name] for name in names[counts >= 4]][:200]
    members = members_of(albums, 3)
    assert len(check(model, members)) <= 4  # LFW has a few photos of the wrong person

    twins = [Member(f"twin{n}", album[3:4]) for n, album in enumerate(albums[:40])]
    found = find_confusions(model, members + twins, [twin.name for twin in twins])
    assert len(found) >= 36
    mixed = [Member(str(n), np.concatenate([albums[n][:2], albums[n + 1][:1]])) for n in range(40)]
    assert sum(len(check(model, [member])) for member in mixed) >= 36
