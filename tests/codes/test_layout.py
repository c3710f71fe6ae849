import tracemalloc

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from heagg.codes import (
    Layout,
    Member,
    arrange,
    encode,
    find_confusions,
    fit_rule,
    forecast,
    generate_people,
)
from heagg.codes.network import unit
from heagg.codes.offset import Offset
from heagg.errors import InputError, ProtocolError
from tests.codes.groups import members_of, shifted


def changed_codes(before, after):
    return sum(code not in before.codes[i : i + 1] for i, code in enumerate(after.codes))


@given(st.lists(st.sets(st.integers(0, 30)), max_size=5), st.integers(1, 6))
def test_everyone_is_placed_once_in_codes_neither_empty_nor_overfull(model, people, steps, size):
    everyone, layout = members_of(people[:31]), None
    for step in steps:
        members = [everyone[number] for number in step]
        layout = arrange(model, members, size, layout)
        assert sorted(id(m) for code in layout.codes for m in code) == sorted(map(id, members))
        assert all(1 <= len(code) <= size for code in layout.codes)
        assert len(layout.codes) <= 2 * -(-len(members) // size) + 1


@pytest.mark.parametrize(("shared", "size"), [(0, 4), (0.15, 4), (0.15, 1)])
def test_a_join_or_a_leave_changes_one_code_and_keeps_the_state(model, people, shared, size):
    everyone, rng = members_of(shifted(people[:130], shared)), np.random.default_rng(0)
    members = everyone[:100]
    layout = arrange(model, members, size)
    for joiner in everyone[100:]:
        for members_now in ([*members, joiner], [*rng.permutation(members)[1:], joiner]):
            before, layout = layout, arrange(model, members_now, size, layout)
            assert layout.offset == before.offset
            assert changed_codes(before, layout) <= 1
        members = members_now


def test_new_photos_of_a_member_replace_the_old_in_the_same_code(model, people):
    members = members_of(people[:12])
    before = arrange(model, members, 4)
    members[5] = Member("m5", people[5])
    after = arrange(model, members, 4, before)
    assert changed_codes(before, after) == 1
    assert any(members[5] in code for code in after.codes)


def test_the_offset_follows_a_group_that_drifts_to_another_camera(model, people):
    first = arrange(model, members_of(shifted(people[:100], 0.15)), 4)
    members = members_of(shifted(people[100:200], 0.15, seed=1), start=100)
    assert arrange(model, members, 4, first).offset == arrange(model, members, 4).offset


@pytest.mark.parametrize("size", [20, 63, 64])
def test_the_state_of_a_group_that_is_or_was_small_forgets_a_leaver(model, people, size):
    members = members_of(shifted(people[:70], 0.15))
    layout = arrange(model, members[:size], 4)
    assert len(layout.offset.to_bytes()) > 1
    if size == 63:  # an exact offset must not be carried into a large group
        assert arrange(model, members, 4, layout).offset == arrange(model, members, 4).offset
    stayers = members[1:size]
    assert arrange(model, stayers, 4, layout).offset == arrange(model, stayers, 4).offset


def test_subtracting_the_stayers_from_a_lasting_offset_does_not_give_the_leaver(model, people):
    recovered = []
    for group in shifted(people, 0.15).reshape(20, 75, 4, -1):
        members = members_of(group)
        before = arrange(model, members, 4)
        assert arrange(model, members[1:], 4, before).offset == before.offset
        faces, direction = model.positions(group[:, 0]), before.offset.direction
        # The true length of the sum is unknown, so compare only what lies across its direction.
        across = np.eye(len(direction)) - np.outer(unit(direction), unit(direction))
        recovered.append(unit(-faces[1:].sum(axis=0) @ across) @ unit(faces[0] @ across))
    assert np.mean(recovered) < 0.2  # without the noise it is 1


def test_a_code_depends_only_on_its_members_and_the_state(model, people):
    layout = arrange(model, members_of(shifted(people[:41], 0.15), 2), 4)
    codes = encode(model, layout, range(11))
    assert set(np.unique(codes)) == {-1, 1}
    assert np.array_equal(encode(model, Layout(layout.codes[7:8], layout.offset), [0])[0], codes[7])
    assert not np.array_equal(encode(model, Layout(layout.codes, Offset()), [7])[0], codes[7])


@pytest.mark.parametrize(
    "state", [b"", b"\x02", b"\x01\x00", b"\x01\x00" + bytes(8), b"\x01\x01" + b"\xff" * 500]
)
def test_a_malformed_state_is_an_error(model, people, state):
    with pytest.raises(ProtocolError):
        encode(model, Layout((tuple(members_of(people[:1])),), Offset.from_bytes(state)), [0])


@pytest.mark.parametrize(("numbers", "size"), [([0], 0), ([0], 65), ([0, 0], 4)])
def test_a_bad_size_or_a_repeated_name_is_refused(model, people, numbers, size):
    with pytest.raises(InputError):
        arrange(model, [members_of(people[:1])[number] for number in numbers], size)


def test_ten_thousand_members_take_little_memory(model):
    members = members_of(generate_people(10_000, 1, np.random.default_rng(1)))
    fit_rule(model, arrange(model, members[:5], 4), 0.001)  # loads the libraries
    tracemalloc.start()
    layout = arrange(model, members, 4)
    forecast(model, layout, fit_rule(model, layout, 0.001))
    find_confusions(model, members, [member.name for member in members[:1000]])
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 50e6
