"""A nightly export is all that a site needs, and whoever it shuts out stays out."""

import base64
import json
import time
from contextlib import closing
from datetime import UTC, date, datetime, timedelta

import numpy as np
import pytest
from click.testing import CliRunner

from heagg.admin.enrolment import EnrolmentError
from heagg.admin.removal import StillInError
from heagg.cli import main
from heagg.errors import InputError
from heagg.faces import Describer
from tests.service.harness.sites import Site, face, name

HEADINGS = "Employee ID,Name,Status,Consent,End Date,Hours,Photo"


def row(number, name=None, status="Active", consent="yes", until="", hours="", photo=None):
    photo = f"{number}.npy" if photo is None else photo
    return f"{number},{name or f'P{number}'},{status},{consent},{until},{hours},{photo}"


@pytest.fixture
def export(tmp_path, people):
    for number in range(40):
        np.save(tmp_path / f"{number}.npy", people[number, 0])

    def write(*rows, headings=HEADINGS):
        lines = [row(each) if isinstance(each, int) else each for each in rows]
        (tmp_path / "staff.csv").write_text("\n".join([headings, *lines]))
        return tmp_path / "staff.csv"

    return write


@pytest.fixture
def sync(admin, export):
    return lambda *rows, **options: admin.enroll(
        "lab", export(*rows), descriptors="sface", sync=True, **options
    )


@pytest.fixture
def inside(terminal, people):
    return lambda *numbers: [n for n in numbers if terminal.verify("lab", people[n, 0])]


def run(*words, **options):
    return CliRunner().invoke(main, list(map(str, words)), **options)


def test_a_corrected_photo_shuts_the_stranger_out(sync, inside, tmp_path, people):
    sync(1, row(2, photo="9.npy"), 3)
    assert sync(1, 2, 3).updated == ["P2 (2)"]
    np.save(tmp_path / "3.npy", people[8, 0])  # corrected under the same file name
    assert sync(1, 2, 3).updated == ["P3 (3)"]
    assert inside(1, 2, 3, 8, 9) == [1, 2, 8]


def test_a_withdrawn_photo_goes_even_if_its_successor_is_unusable(sync, inside, tmp_path):
    sync(1, 2, 3)
    (tmp_path / "2.npy").write_bytes(b"damaged")
    (tmp_path / "3.npy").unlink()  # as when a share is not mounted
    with pytest.raises(EnrolmentError) as stop:
        sync(1, 2, 3)
    assert stop.value.done.removed == ["P2 (2)"]
    assert inside(1, 2, 3) == [1, 3]


def test_an_unchanged_sync_describes_and_writes_nothing(admin, sync, monkeypatch):
    rows = 1, row(2, until="2060-01-01", hours="Mon 8-12"), row(3, status="Terminated")
    sync(*rows)
    before = admin.groups()
    monkeypatch.setattr(Describer, "describe", None)
    result = sync(*rows)
    assert (result.added, result.updated, result.removed) == ([], [], [])
    assert admin.groups() == before


def test_members_are_keyed_by_id(admin, sync, inside):
    sync(row(1, "John Smith"), row(2, "John Smith"), 3)
    with pytest.raises(InputError, match=r"could be John Smith \(1\) or John Smith \(2\)"):
        admin.remove("lab", "john smith")
    renamed = sync(row(1, "John Smith"), row(2, "John Jones"), 3)
    assert (renamed.added, renamed.updated, renamed.removed) == ([], ["John Jones (2)"], [])
    assert admin.remove("lab", ["001", "p3"]) == ["John Smith (1)", "P3 (3)"]
    assert inside(1, 2, 3) == [2]


def test_a_group_of_plain_names_takes_on_ids(admin, export, people):
    admin.enroll("lab", {"P1": people[1, 0], "P2": people[2, 0]}, descriptors="sface")
    result = admin.enroll("lab", export(1, row(2, status="Terminated")), descriptors="sface")
    assert (result.added, result.updated, result.removed) == ([], ["P1 (1)"], ["P2"])


@pytest.mark.parametrize("is_sync", [False, True])
def test_whoever_a_row_marks_as_gone_is_not_let_in(admin, export, inside, is_sync):
    gone = row(2, status="Terminated"), row(3, consent="no"), row(4, until="2020-01-31")
    first = admin.enroll("lab", export(1, *gone), descriptors="sface", sync=is_sync)
    assert first.added == ["P1 (1)"] and first.left_out["P3 (3)"] == "Consent is 'no'"
    admin.enroll("lab", export(1, 2, 3, 4), descriptors="sface", sync=is_sync)
    assert (
        len(admin.enroll("lab", export(1, *gone), descriptors="sface", sync=is_sync).removed) == 3
    )
    assert inside(1, 2, 3, 4) == [1]


def test_a_cut_short_export_needs_a_confirmation(admin, sync, inside):
    sync(*range(30))
    assert len(sync(0, 1, dry_run=True).removed) == 28
    with pytest.raises(EnrolmentError, match="would remove 28 of the 30 members") as stop:
        sync(0, row(1, status="Terminated"))
    assert stop.value.done.removed == ["P1 (1)"] and inside(0, 1, 2) == [0, 2]
    assert len(sync(0, max_removals=28).removed) == 28


def test_another_group_s_list_does_not_empty_a_small_group(sync):
    sync(1, 2, 3)
    with pytest.raises(EnrolmentError, match="would remove 3 of the 3 members"):
        sync(4, 5)


def test_any_number_of_rows_marked_as_gone_go(sync, inside):
    sync(*range(10))
    assert len(sync(0, *(row(n, status="Terminated") for n in range(1, 10))).removed) == 9


def test_an_unclear_row_changes_nothing_and_holds_up_no_leaver(sync, inside):
    sync(1, 2, 3, 4)
    rows = row(1, status="On leave"), row(2, status="Terminated"), 4, row(5, until="soon"), 6
    with pytest.raises(EnrolmentError, match=r"line 2: .*'On leave'.*\n.*line 5: .*'soon'") as stop:
        sync(*rows, skip_bad=True)
    assert stop.value.done.removed == ["P2 (2)", "P3 (3)"]
    assert inside(1, 2, 3, 4, 5, 6) == [1, 4]


@pytest.mark.parametrize(
    ("bad", "kept"),
    [
        ("1,,Active,yes,,,1.npy", [1]),
        (",,Active,yes,,,1.npy", [1]),
        ("#N/A,P1,Active,yes,,,9.npy", [1]),
        ("1.2E+11,Renamed,Active,yes,,,1.npy", [1]),
        ("#N/A,P1,Terminated,yes,,,1.npy", []),
        ("#N/A,P1,Active,yes,2020-01-31,,1.npy", []),
        (",,Active,yes,,,9.npy", []),
    ],
)
def test_a_row_with_no_name_or_a_mangled_id_holds_up_no_leaver(sync, inside, bad, kept):
    sync(1, 2, 3, 4)
    with pytest.raises(EnrolmentError, match=r"line 2: .*(cannot be empty|lost its digits)"):
        sync(bad, row(2, status="Terminated"), 4, 5, skip_bad=True)
    assert inside(1, 2, 3, 4, 5, 9) == [*kept, 4]


@pytest.mark.parametrize(
    "rows",
    [
        ["1,,Terminated,yes,,,"],
        [row(1, consent="", until="2020-01-31")],
        [row(1, status="Terminated", until="2020-01-31"), row(1, status="Terminated")],
        [row(1, until="2020-01-31"), row(1, until="2021-01-31")],
    ],
)
def test_a_clear_leaver_goes_whatever_else_is_unclear(sync, rows):
    sync(1, 2)
    assert sync(*rows, 2).removed == ["P1 (1)"]


def test_a_whole_column_of_mangled_ids_removes_only_the_leavers(sync):
    names = ["John Smith", "John Smith", *(f"P{n}" for n in range(2, 9))]
    sync(*(row(n, name) for n, name in enumerate(names)))
    with pytest.raises(EnrolmentError, match="lost its digits") as stop:
        sync(*(row("1.2E+11", name, photo=f"{n}.npy") for n, name in enumerate(names[:-1])))
    assert stop.value.done.removed == ["P8 (8)"]


@pytest.mark.parametrize("newcomer", ["4,P4,,4.npy", "4,P4,12,4.npy", "4,P4,14,missing.npy"])
def test_a_newcomer_holds_up_no_corrected_photo_or_lost_badge(
    admin, export, terminal, people, newcomer
):
    def sync(*rows):
        listed = export(*rows, headings="ID,Name,Badge,Photo")
        admin.enroll("lab", listed, descriptors="sface", sync=True, badges=True)

    sync("1,P1,11,9.npy", "2,P2,12,2.npy", "3,P3,13,3.npy")
    with pytest.raises(EnrolmentError):
        sync("1,P1,11,1.npy", "2,P2,12,2.npy", "3,P3,33,3.npy", newcomer)
    tries = (9, "11"), (1, "11"), (3, "13"), (3, "33")
    accepted = [(n, b) for n, b in tries if terminal.verify("lab", people[n, 0], badge=b)]
    assert accepted == [(1, "11"), (3, "33")]


def test_a_person_at_the_keyboard_is_asked(admin, sync, export, monkeypatch):
    sync(*range(10))
    assert run("enroll", "lab", export(0), "--descriptors", "sface", "--sync").exit_code == 2
    monkeypatch.setattr("click.testing._NamedTextIOWrapper.isatty", lambda _: True, raising=False)
    assert (
        run("enroll", "lab", export(0), "--descriptors", "sface", "--sync", input="y\n").exit_code
        == 0
    )
    assert run("delete", "lab", input="n\n").exit_code == 2
    assert admin.members("lab") == {"P0 (0)": 1}
    assert run("delete", "lab", input="y\n").exit_code == 0 and not admin.groups()


def test_a_newcomer_s_missing_photo_does_not_hold_up_the_leavers(sync, export, inside):
    sync(1, 2, 3)
    tonight = export(1, row(2, status="Terminated"), 4, row(5, photo="missing.npy"))
    result = run("enroll", "lab", tonight, "--descriptors", "sface", "--sync")
    assert result.exit_code == 2 and "missing.npy does not exist" in result.stderr
    assert "removed: P2 (2)\nremoved: P3 (3)\n" in result.stdout
    assert inside(1, 2, 3, 4) == [1]
    assert (
        "added: P4 (4)\n"
        in run("enroll", "lab", tonight, "--descriptors", "sface", "--sync", "--skip-bad").stdout
    )


def test_a_photo_in_base64_is_the_photo(sync, inside, tmp_path):
    sync(row(1, photo=base64.b64encode((tmp_path / "1.npy").read_bytes()).decode()), 2)
    assert inside(1) == [1] and not sync(1, 2).updated


def test_someone_erased_stays_out_until_readmitted(admin, sync, export, inside):
    sync(row(1, "Ada King"), 2)
    admin.remove("lab", "Ada King")
    assert b"ada" not in repr(admin._repository.read("lab").settings).lower().encode()
    assert admin.member("ada king").kept_out_of == admin.member("1").kept_out_of == ["lab"]
    for guise in (row(1, "Ada Byron", photo="9.npy"), row("", "Ada_King", photo="9.npy")):
        assert sync(guise, 2).left_out
    assert admin.enroll("lab", export(row(7, "Other", photo="1.npy"))).left_out
    assert sync(row(3, "Ada King"), 2).added == ["Ada King (3)"]  # a namesake
    assert inside(1, 9) == []
    assert sync(row(1, "Ada King"), 2, readmit="1").added == ["Ada King (1)"]
    assert admin.member("1").kept_out_of == []


def test_someone_erased_everywhere_stays_out_of_other_groups(admin, sync, export):
    def enrol(group, **options):
        return admin.enroll(group, export(1, 2, 3), descriptors="sface", **options).added

    sync(1, 2, 3)
    admin.enroll("office", export(3), descriptors="sface")
    admin.remove_everywhere("1")
    admin.remove("lab", "2")
    assert enrol("office") == ["P2 (2)"]
    assert enrol("annex") == ["P2 (2)", "P3 (3)"]
    assert enrol("office", readmit="1") == ["P1 (1)"] and enrol("annex") == []
    admin.delete("lab")
    assert enrol("annex") == [] and enrol("lab") == ["P2 (2)", "P3 (3)"]


@pytest.mark.parametrize("away", [[], ["1,P1,Suspended,1.npy"], ["1,P1,Active,damaged.npy"]])
def test_a_night_off_the_list_lifts_no_limit(admin, export, tmp_path, away):
    def sync(*rows):
        listed = export(*rows, "2,P2,Active,2.npy", headings="ID,Name,Status,Photo")
        return admin.enroll("lab", listed, descriptors="sface", sync=True, skip_bad=True)

    (tmp_path / "damaged.npy").write_bytes(b"damaged")
    both = "1,P1,Active,1.npy", "3,P3,Active,3.npy"
    sync(*both)
    admin.schedule("lab", "1", hours="Mon 8-12")
    assert sync(*away).removed == ["P1 (1)", "P3 (3)"]
    back = sync(*both)
    assert back.added == ["P3 (3)"] and "no such column" in back.left_out["P1 (1)"]
    assert admin.enroll("lab", export(row(1, hours="Tue 8-12")), descriptors="sface").added
    assert admin.member("1").kept_out_of == []


def test_enrolling_an_erased_person_alone_readmits_them(admin, cast, lab):
    admin.remove(lab, "member-0003")
    assert admin.enroll(lab, cast(range(10)), descriptors="sface").left_out.keys() == {
        "member-0003"
    }
    assert admin.enroll(lab, cast([3]), descriptors="sface").added == ["member-0003"]


def test_terminals_enforce_dates_and_hours_alone(admin, sync, inside, monkeypatch):
    rows = 1, row(2, until="2060-03-02"), row(3, hours="Mon-Fri 08:00-18:00"), 4
    sync(*rows, time_zone="Asia/Tokyo")
    admin.schedule("lab", "P4", start=date(2060, 3, 3))
    for moment, expected in {
        "2060-03-02 07:59": [1, 2],  # a Tuesday
        "2060-03-02 08:00": [1, 2, 3],
        "2060-03-02 23:59": [1, 2],
        "2060-03-03 00:00": [1, 4],
        "2060-03-06 12:00": [1, 4],
    }.items():
        now = datetime.fromisoformat(f"{moment}+09:00").timestamp()
        monkeypatch.setattr(time, "time", lambda now=now: now)
        assert inside(1, 2, 3, 4) == expected, moment


def test_a_timetable_s_length_does_not_show_its_schedules(admin, people):
    admin.enroll("a", {"ada": people[0, 0]}, descriptors="sface")
    admin.enroll(
        "b", {"ada": people[0, 0]}, descriptors="sface", until="2060-03-02", hours="Mon 8-12"
    )
    plain, limited = (admin._repository.header(name).sealed_timetable for name in "ab")
    assert len(plain) == len(limited) and b"2060" not in limited


def test_only_equal_schedules_share_a_code(admin, cast, lab):
    admin.enroll(lab, cast(range(20, 24)), descriptors="sface", hours="weekends")
    admin.schedule(lab, ["member-0001", "member-0020"], until="2060-01-01")
    codes = admin._repository.read(lab).layout.codes
    assert all(len({member.details.schedule for member in code}) == 1 for code in codes)


def test_a_list_without_the_column_keeps_a_member_s_end_date(admin, sync, export):
    sync(row(1, until="2060-01-01"))
    admin.enroll("lab", export("1,P1,1.npy", headings="ID,name,photo"), sync=True)
    assert admin.roster("lab")[0].until == date(2060, 1, 1)
    assert sync(1).updated and admin.roster("lab")[0].until is None


def test_one_contractor_does_not_put_an_expiry_on_everyone(admin, cast, lab, export):
    with pytest.raises(InputError, match="expire for all of its members"):
        admin.enroll(lab, cast([20]), descriptors="sface", valid_days=30)
    assert admin.groups()[0].expires is None
    assert (
        "The whole group expires"
        in run("enroll", "new", export(30), "--descriptors", "sface", "--valid-days", 1).stdout
    )


def test_an_expired_group_does_not_fail_a_search(admin, terminal, cast, lab, people, monkeypatch):
    admin.enroll("visitors", cast([0]), descriptors="sface", valid_days=1)
    later = time.time() + 2 * 86_400
    monkeypatch.setattr(time, "time", lambda: later)
    found = terminal.search(people[0, 0])
    assert ([each.group for each in found], found.expired) == ([lab], ["visitors"])
    admin.rotate("visitors")
    assert len(terminal.search(people[0, 0])) == 2


def test_what_is_held_on_a_person_and_the_receipt_for_erasing_it(admin, sync, export):
    sync(row(1, until="2060-01-01"), 2, time_zone="UTC")
    admin.enroll("office", export(1), descriptors="sface")
    held = json.loads(run("member", "p1", "--json").stdout)["memberships"]
    assert [(each["group"], each["until"]) for each in held] == [
        ("lab", "2060-01-01"),
        ("office", None),
    ]
    assert (datetime.now(UTC) - datetime.fromisoformat(held[0]["since"])).days == 0
    assert "may come in until 2060-01-01 (UTC)" in run("member", "1").stdout
    receipt = run("remove", "--all-groups", "P1").stdout
    assert "office: removed P1 (1)\nErased" in receipt and "1 remaining member: none" in receipt
    assert run("member", "nobody").stdout == "Nothing is held on nobody.\n"


def test_a_removal_fails_while_the_face_is_in_under_another_name(admin, people, cast):
    admin.enroll("lab", {"Tom_Cruise": people[50, 0], **cast(range(9))}, descriptors="sface")
    admin.enroll("office", {"Tom Cruise": people[50, 1], **cast(range(9))}, descriptors="sface")
    with pytest.raises(StillInError, match=r"Tom_Cruise is still in 'office', as Tom Cruise$"):
        admin.remove_everywhere("Tom_Cruise")
    assert "Tom_Cruise" not in admin.members("lab")
    assert admin.remove_everywhere("Tom Cruise") == {"office": ["Tom Cruise"]}


def test_a_leaver_s_face_under_a_new_id_is_reported(sync):
    sync(1, 2)
    with pytest.raises(EnrolmentError, match=r"P1 \(1\) is still in 'lab', as P7 \(7\)"):
        sync(row(1, consent="no"), 2, row(7, photo="1.npy"))


def test_confused_photos_are_stopped_before_saving(admin, export, people, lab):
    before = admin.groups()
    namesakes = export("Jo,20.npy", "Jo,21.npy", headings="name,photo")
    for given, cause in (
        (namesakes, "Jo seem to show more than one person"),
        ({"member-0001": people[20]}, "more than one person"),
        ({"again": people[1, 3]}, "member-0001 and again seem to be one person"),
    ):
        with pytest.raises(EnrolmentError, match=cause):
            admin.enroll(lab, given, descriptors="sface")
    assert admin.groups() == before
    result = admin.enroll(
        lab, {"again": people[1, 3], "new": people[30, 0]}, descriptors="sface", skip_bad=True
    )
    assert result.added == ["new"] and len(result.skipped) == 1


def test_twins_are_vouched_for_once(admin, people, lab):
    assert admin.enroll(lab, {"twin": people[1, 3]}, descriptors="sface", vouch="twin").added == [
        "twin"
    ]
    assert admin.enroll(lab, {"twin": people[1, 2]}, descriptors="sface").updated == ["twin"]
    with pytest.raises(EnrolmentError):
        admin.enroll(lab, {"third": people[1, 0]}, descriptors="sface")
    assert admin.erase("twin").twins == ["the face of twin is still in 'lab', as member-0001"]


def test_a_name_left_in_a_nightly_script_holds_up_no_leaver(sync):
    sync(1, 2, 3, vouch="P3")
    result = sync(1, 2, vouch="P3")
    assert (result.removed, result.warnings) == (
        ["P3 (3)"],
        ["P3 is not among the people to enrol"],
    )


def test_a_large_enrolment_says_how_many_it_checked_for_a_second_name(sync, monkeypatch):
    monkeypatch.setattr("heagg.codes.confusions.MAX_COMPARED", 10)
    monkeypatch.setattr("heagg.codes.confusions._ALWAYS_AFFORDABLE_PAIRS", 0)
    assert sync(*range(30)).warnings[0].startswith("only 10 of 30")


def test_a_door_that_learns_one_bit_keeps_to_the_dates(tmp_path, monkeypatch):
    with closing(Site(tmp_path, tmp_path / "heagg.db")) as site:
        site.open().enroll("lab", range(4))
        site.admin.schedule("lab", name(1), until=date.today() + timedelta(days=2))
        site.admin.schedule("lab", name(2), start=date.today() + timedelta(days=2))
        door, later = site.door("front", "lab"), time.time() + 4 * 86_400
        assert door.verify("lab", face(0)).score is None
        assert [bool(door.verify("lab", face(n))) for n in range(3)] == [True, True, False]
        monkeypatch.setattr(time, "time", lambda: later)
        assert [bool(door.verify("lab", face(n))) for n in range(3)] == [True, False, True]
