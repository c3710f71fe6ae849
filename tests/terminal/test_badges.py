"""A group that takes badges accepts only a member's face with that member's badge."""

import json

import numpy as np
import pytest

from heagg import Admin, Terminal
from heagg.codes.badges import badge_code
from heagg.errors import InputError
from heagg.people import clean_badge
from tests.service.harness.sites import heagg


def enrol(people, numbers, group="lab", **options):
    faces = {f"p{n}": people[n, 0] for n in numbers}
    options.setdefault("badges", {f"p{n}": str(1000 + n) for n in numbers})
    return Admin.open().enroll(group, faces, descriptors="sface", **options)


def write_list(folder, people, badges):
    for n in badges:
        np.save(folder / f"{n}.npy", people[n, 0])
    rows = [f"p{n},{n}.npy,{badge}" for n, badge in badges.items()]
    (folder / "staff.csv").write_text("\n".join(["Name,Photo,Badge No.", *rows]))
    return folder / "staff.csv"


def test_only_the_right_face_with_the_right_badge_gets_in(people):
    enrol(people, range(8), far=1e-4)
    terminal = Terminal.open()
    for face in range(9):
        badges = [n for n in range(9) if terminal.verify("lab", people[face, 0], badge=f"100{n}")]
        assert badges == ([face] if face < 8 else [])


def test_a_query_of_the_wrong_kind_is_an_error_and_a_search_asks_the_right_kind(people):
    enrol(people, range(2))
    enrol(people, range(2), "hall", badges=False)
    terminal, face = Terminal.open(), people[0, 0]
    with pytest.raises(InputError, match="takes a badge"):
        terminal.verify("lab", face)
    with pytest.raises(InputError, match="takes no badges"):
        terminal.verify("hall", face, badge="1000")
    with pytest.raises(InputError, match="digits and letters"):
        terminal.verify("lab", face, badge="")
    assert [each.group for each in terminal.search(face)] == ["hall"]
    assert [each.group for each in terminal.search(face, badge="1000")] == ["lab"]


def test_a_running_terminal_follows_a_group_that_begins_to_take_badges(people):
    enrol(people, range(3), badges=False)
    with_badge, without = Terminal.open(), Terminal.open()
    assert with_badge.verify("lab", people[0, 0]) and without.verify("lab", people[0, 0])
    with pytest.raises(InputError, match="has none for p2"):
        enrol(people, range(2))
    enrol(people, range(3))
    assert with_badge.verify("lab", people[0, 0], badge="1000")
    with pytest.raises(InputError, match="takes a badge"):
        without.verify("lab", people[0, 0])


def test_a_new_badge_ends_the_old_one_and_so_does_a_removal(people):
    enrol(people, range(3))
    enrol(people, [0], badges={"p0": "77"})
    Admin.open().remove("lab", "p1")
    Admin.open().rotate("lab")
    shown = [(0, "77"), (0, "1000"), (1, "1001"), (2, "1002")]
    accepted = [bool(Terminal.open().verify("lab", people[n, 0], badge=b)) for n, b in shown]
    assert accepted == [True, False, False, True]


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"badges": {"p5": "01-000"}}, "p0 and p5 have the same badge"),
        ({"badges": False}, "has none for p5"),
        ({"badges": {"p6": "1"}}, "not among"),
        ({"protection": "none"}, "could find the badges"),
    ],
)
def test_what_would_weaken_a_badge_group_is_refused(people, options, message):
    enrol(people, [0])
    with pytest.raises(InputError, match=message):
        enrol(people, [5], **options)
    assert list(Admin.open().members("lab")) == ["p0"]


def test_no_terminal_that_sees_scores_gets_a_badge_group(people, tmp_path):
    enrol(people, [0])
    enrol(people, [0], "hall", badges=False)
    terminals, server = Admin.open().terminals, "https://example.org"
    terminals.add("old", ["hall"], tmp_path / "old", server=server, scores=True)
    terminals.add("new", ["lab"], tmp_path / "new", server=server)
    for attempt in (
        lambda: terminals.add("other", ["lab"], tmp_path / "other", server=server, scores=True),
        lambda: terminals.change("new", scores=True),
        lambda: terminals.change("old", ["lab"]),
        lambda: enrol(people, [0], "hall"),
    ):
        with pytest.raises(InputError, match="could list the badges"):
            attempt()


def test_a_list_s_badges_count_once_they_are_asked_for(people, tmp_path):
    staff, admin = write_list(tmp_path, people, {0: "0042", 1: "ab-17"}), Admin.open()
    assert "--badges" in admin.enroll("lab", staff, descriptors="sface").warnings[0]
    assert not any(record.has_badge for record in admin.roster("lab"))
    admin.enroll("lab", staff, descriptors="sface", badges=True)
    assert not admin.enroll("lab", staff, descriptors="sface", sync=True).updated
    assert Terminal.open().verify("lab", people[0, 0], badge="42")
    assert Terminal.open().verify("lab", people[1, 0], badge="AB17")


@pytest.mark.parametrize("cell", ["", "4.2E+11", "1000"])
def test_a_newcomer_s_bad_badge_holds_up_no_leaver(people, tmp_path, cell):
    enrol(people, range(2))
    with pytest.raises(InputError):
        Admin.open().enroll(
            "lab",
            write_list(tmp_path, people, {0: "1000", 2: cell}),
            sync=True,
            descriptors="sface",
        )
    assert list(Admin.open().members("lab")) == ["p0"]


def test_a_member_s_lost_badge_holds_up_no_leaver(people, tmp_path):
    enrol(people, range(3))
    staff = write_list(tmp_path, people, {0: "", 1: "4.2E+11"})
    with pytest.raises(InputError, match="line 3"):
        Admin.open().enroll("lab", staff, sync=True, descriptors="sface")
    assert list(Admin.open().members("lab")) == ["p0", "p1"]


def test_the_commands(people, tmp_path):
    np.save(face := tmp_path / "ada.npy", people[0, 0])
    assert heagg("enroll", "lab", face, "--badge", "31415", "--descriptors=sface").exit_code == 0
    shown = [["--badge", "31415"], ["--badge", "31416"], []]
    assert [heagg("verify", "lab", face, *words).exit_code for words in shown] == [0, 1, 2]
    assert json.loads(heagg("search", face, "--badge", "31415", "--json").stdout)["accepted"]
    assert "31415" not in heagg("member", "ada").output + heagg("log").output


@pytest.mark.parametrize("typed", ["0012345", "12345.0", " 12 345 ", '="012345"', "00-12-345"])
def test_a_badge_reads_the_same_however_it_was_saved(typed):
    assert clean_badge(typed) == "12345"


def test_the_code_of_a_badge_never_changes():
    position = np.array([[0.6, 0.0, -0.8]], np.float32)
    assert (
        np.packbits(badge_code(position, ["12345"], 64) > 0).tobytes().hex() == "0a39ec7be72bc491"
    )
