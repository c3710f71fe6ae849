"""What an administrator does by accident is refused, or does what was meant."""

import numpy as np
import pytest

from heagg import Terminal
from heagg.errors import InputError


@pytest.mark.parametrize(
    ("before", "after", "undone"),
    [
        ({"far": 0.01}, {"far": 0.001}, "the lower --far"),
        ({"protection": "none"}, {"protection": "masked"}, "masking"),
        ({}, {"valid_days": 30}, "the shorter --valid-days"),
    ],
)
def test_a_restore_does_not_quietly_loosen_a_group(admin, cast, tmp_path, before, after, undone):
    admin.enroll("lab", cast(range(2)), descriptors="sface", **before)
    admin.backup(tmp_path / "saved")
    admin.enroll("lab", cast(range(2)), descriptors="sface", **after)
    with pytest.raises(InputError, match=f"would undo {undone}$"):
        admin.restore(tmp_path / "saved")
    assert admin.restore(tmp_path / "saved", force=True)[0].undone == [undone]
    assert admin.restore(tmp_path / "saved")[0].undone == []


def test_a_restore_does_not_quietly_bring_back_a_replaced_face(admin, terminal, people, tmp_path):
    admin.enroll("lab", {"ada": people[1, 0]}, descriptors="sface")
    admin.backup(tmp_path / "saved")
    admin.enroll("lab", {"ada": people[0, 0]}, descriptors="sface", replace=True)
    with pytest.raises(InputError, match="the change of ada's photos"):
        admin.restore(tmp_path / "saved")
    assert not terminal.verify("lab", people[1, 0])


def test_a_forgotten_group_does_not_make_one_named_after_a_photo(admin, people, tmp_path):
    np.save(first := tmp_path / "ada.npy", people[0, 0])
    np.save(second := tmp_path / "grace.npy", people[1, 0])
    with pytest.raises(InputError, match="is a path, and no group"):
        admin.enroll(str(first), [second])
    assert admin.groups() == []


def test_look_alikes_cannot_shut_a_working_door(admin, terminal, lab, people):
    shared = people[20, 0] + 1.3 * people[21:29, 0]  # as if from one very poor camera
    alike = {f"alike-{n}": face / np.linalg.norm(face) for n, face in enumerate(shared)}
    with pytest.raises(InputError, match=r"would reject \d+% of members"):
        admin.enroll(lab, alike, descriptors="sface", vouch=alike)
    assert len(admin.members(lab)) == 10
    assert terminal.verify(lab, people[0, 0])


@pytest.mark.parametrize("given", ["Ann\u00a0Lee", "\u200eAnn Lee", "Ann  Lee\u200b"])
def test_a_name_is_what_it_looks_like(admin, people, given):
    admin.enroll("lab", {given: people[0, 0]}, descriptors="sface")
    assert admin.members("lab") == {"Ann Lee": 1}
    assert admin.remove("lab", "ann lee") == ["Ann Lee"]


def test_a_staff_number_must_be_text(admin, people):
    with pytest.raises(InputError, match="a name is text"):
        admin.enroll("lab", {17: people[0, 0]}, descriptors="sface")


def test_one_group_s_name_is_not_a_list_of_letters(terminal, lab, people):
    assert [each.group for each in terminal.search(people[0, 0], lab)] == [lab]


def test_taking_a_terminal_s_last_group_does_not_quietly_keep_them_all(admin, lab, tmp_path):
    admin.terminals.add("front", lab, tmp_path / "front.json", server="https://example.org")
    with pytest.raises(InputError, match="needs a group"):
        admin.terminals.change("front", [])


def test_a_terminal_s_file_that_is_not_there(tmp_path):
    with pytest.raises(InputError, match=r"front\.json cannot be read: No such file"):
        Terminal.install(tmp_path / "front.json")


@pytest.mark.parametrize("limit", [-1, 0, 1001])
def test_a_local_log_has_a_server_s_limits(admin, lab, limit):
    with pytest.raises(InputError, match="limit of 1 to 1,000"):
        admin.log(limit)
