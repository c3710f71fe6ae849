import stat
import unicodedata

import numpy as np
import pytest

from heagg import Admin, Terminal
from heagg.admin.repository import Repository
from heagg.client.configuration import connect
from heagg.errors import AccessError, BadFilesError, InputError, NotFoundError, ProtocolError
from heagg.service import Service

BAD = np.zeros(128)


def header(name):
    return Repository(connect(), None).header(name)


def test_the_same_enrolment_twice_changes_nothing(admin, lab, cast):
    before = admin.groups()
    again = admin.enroll(lab, cast(range(10)), descriptors="sface")
    assert (again.added, again.updated, again.members, again.far) == ([], [], 10, 1e-5)
    assert admin.groups() == before
    assert set(admin.members(lab).values()) == {3}


def test_new_photos_add_to_a_member_unless_replacing(admin, people):
    admin.enroll("lab", {"Zoë": people[0, 0]}, descriptors="sface")
    respelt = unicodedata.normalize("NFD", " ZOË")
    assert admin.enroll(
        "lab", {respelt: [people[0, 0], people[0, 1]]}, descriptors="sface"
    ).updated == ["Zoë"]
    assert admin.members("lab") == {"Zoë": 2}
    assert (
        admin.enroll("lab", {"zoë": people[0, :2]}, descriptors="sface", replace=True).updated == []
    )
    assert admin.enroll(
        "lab", {"zoë": people[0, 1]}, descriptors="sface", replace=True
    ).updated == ["Zoë"]
    assert admin.members("lab") == {"Zoë": 1}


def test_bad_photos_are_all_named_and_nothing_is_enrolled(admin, cast, home):
    given = cast(range(3)) | {"ada": BAD, "grace": "missing.jpg", "nobody": []}
    with pytest.raises(BadFilesError, match=r"(?s)ada.*missing\.jpg.*nobody has no photo"):
        admin.enroll("lab", given, descriptors="sface")
    assert not home.exists()
    result = admin.enroll("lab", given, descriptors="sface", skip_bad=True)
    assert (result.members, len(result.skipped)) == (3, 3)


def test_sync_removes_the_unlisted_but_not_someone_whose_photo_is_bad(admin, lab, cast):
    given = cast([0, 20]) | {"member-0001": BAD}
    result = admin.enroll(lab, given, descriptors="sface", sync=True, skip_bad=True, max_removals=8)
    assert len(result.removed) == 8
    assert admin.members(lab) == {"member-0000": 3, "member-0001": 3, "member-0020": 3}


@pytest.mark.parametrize("given", [{}, {"ada": BAD}])
def test_sync_with_nothing_usable_empties_no_group(admin, lab, given):
    with pytest.raises(InputError):
        admin.enroll(lab, given, descriptors="sface", sync=True, skip_bad=True)
    assert len(admin.members(lab)) == 10


def test_a_dry_run_and_reading_write_nothing(admin, cast, home):
    assert admin.enroll("lab", cast(range(5)), descriptors="sface", dry_run=True).members == 5
    assert admin.groups() == []
    with pytest.raises(NotFoundError):
        admin.members("lab")
    assert not home.exists()


def test_removal_is_all_or_nothing_and_suggests_a_name(admin, lab):
    with pytest.raises(NotFoundError) as caught:
        admin.remove(lab, ["member-0001", "membre-0002"])
    assert "member-0002" in caught.value.hint
    assert len(admin.members(lab)) == 10


def test_a_leaver_is_removed_from_every_group(admin, terminal, lab, cast, people):
    admin.enroll("solo", cast([0]), descriptors="sface")
    admin.enroll("other", cast([5]), descriptors="sface")
    assert [d.group for d in terminal.search(people[0, 0])] == ["lab", "solo"]
    assert admin.remove_everywhere("MEMBER-0000") == {g: ["member-0000"] for g in ("lab", "solo")}
    assert terminal.search(people[0, 0]) == []
    assert terminal.verify("solo", people[0, 0]).codes == 0


def test_a_join_to_a_large_group_rewrites_one_block(admin, terminal, people):
    admin.enroll("big", {f"m{n}": people[n, 0] for n in range(1100)}, descriptors="sface")
    before = header("big")
    admin.enroll("big", {"new": people[1100, 0]}, descriptors="sface")
    after = header("big")
    assert len(after.blocks) == 2
    assert len(set(after.blocks) - set(before.blocks)) == 1
    assert all(terminal.verify("big", people[n, 0]) for n in (0, 1099, 1100))


def test_settings_can_change_and_then_stay(admin, terminal, lab, cast, people):
    admin.enroll(lab, cast([0]), descriptors="sface", protection="none", members_per_code=2)
    bare = header(lab)
    assert admin.enroll(lab, cast([10, 11]), descriptors="sface").codes == 6
    assert admin.groups()[0].protection == "none"
    assert terminal.verify(lab, people[11, 0])
    admin.enroll(lab, cast([0]), descriptors="sface", protection="masked")
    assert header(lab).epoch != bare.epoch
    assert terminal.verify(lab, people[11, 0])


@pytest.mark.parametrize(
    "options",
    [
        {"far": 0},
        {"far": 1},
        {"far": float("nan")},
        {"members_per_code": 0},
        {"members_per_code": 2.5},
        {"protection": "some"},
        {"valid_days": -1},
    ],
)
def test_settings_out_of_range_are_refused_before_any_photo_is_read(admin, cast, options):
    with pytest.raises(InputError):
        admin.enroll(
            "lab",
            cast([0]),
            descriptors="sface",
            progress=lambda *_: pytest.fail("too late"),
            **options,
        )


def test_a_group_in_another_letter_case_is_not_made_by_accident(admin, lab, cast):
    with pytest.raises(InputError, match="spelt 'lab'"):
        admin.enroll("Lab", cast([20]), descriptors="sface")


def test_rotation_changes_every_key_and_no_score(admin, terminal, lab, people):
    before, scores = header(lab), terminal.verify(lab, people[0, 3]).inner_products
    admin.rotate(lab)
    assert header(lab).epoch != before.epoch
    assert header(lab).blobs & before.blobs == {before.model}
    assert (terminal.verify(lab, people[0, 3]).inner_products == scores).all()


def test_a_running_terminal_follows_a_deleted_and_recreated_group(
    admin, terminal, lab, cast, people
):
    assert terminal.verify(lab, people[0, 0])
    admin.delete(lab)
    with pytest.raises(NotFoundError):
        terminal.verify(lab, people[0, 0])
    admin.enroll(lab, cast([20]), descriptors="sface", far=1e-5)
    assert not terminal.verify(lab, people[0, 0])
    assert terminal.verify(lab, people[20, 0])


def test_a_backup_fetches_a_shared_model_once(
    admin, terminal, lab, cast, people, home, monkeypatch
):
    admin.enroll("gym", cast([20]), descriptors="sface")
    fetched, fetch = [], Service.blob
    monkeypatch.setattr(Service, "blob", lambda *asked: fetched.append(asked[2]) or fetch(*asked))
    admin.backup(home / "saved")
    assert fetched.count(header(lab).model) == 1
    admin.delete(lab)
    admin.restore(home / "saved", lab, force=True)
    assert terminal.verify(lab, people[0, 0])


def test_keys_and_store_are_private(lab, home):
    modes = [stat.S_IMODE(p.stat().st_mode) for p in (home, home / "admin.key", home / "heagg.db")]
    assert modes == [0o700, 0o600, 0o600]


def test_a_lost_key_is_not_silently_replaced(lab, home, cast):
    (home / "admin.key").unlink()
    with pytest.raises(AccessError, match="no admin key"):
        Admin.open().enroll("another", cast([0]), descriptors="sface")
    assert not (home / "admin.key").exists()


def test_another_admin_key_opens_nothing(lab, home, tmp_path, cast, people):
    Admin.open(tmp_path / "other").enroll("lab", cast([0]), descriptors="sface")
    (home / "admin.key").write_bytes((tmp_path / "other" / "admin.key").read_bytes())
    for use in (
        lambda: Terminal.open().verify(lab, people[0, 0]),
        lambda: Admin.open().members(lab),
    ):
        with pytest.raises(ProtocolError, match="another admin key"):
            use()


def test_members_are_listed_as_a_dictionary_would(admin, people):
    names = ["ada", "Élodie", "Émilie", "Emily", "Grace", "Zoe", "Zoë"]
    admin.enroll("lab", dict(zip(names[::-1], people[:7, 0], strict=True)), descriptors="sface")
    assert list(admin.members("lab")) == names


def test_a_name_is_one_member_however_an_editor_curled_it(admin, people):
    admin.enroll("lab", {"Sean O’Neil–Ray": people[0, 0], "Ada": people[1, 0]}, descriptors="sface")
    admin.enroll("lab", {"Sean O'Neil-Ray": people[0, 1]}, descriptors="sface")
    assert admin.members("lab") == {"Ada": 1, "Sean O’Neil–Ray": 2}
    assert admin.remove("lab", "sean o'neil-ray") == ["Sean O’Neil–Ray"]


def test_two_spellings_that_were_stored_apart_outlive_a_join(admin, people, monkeypatch):
    with monkeypatch.context() as earlier:
        earlier.setattr("heagg.people.names._AS_TYPED", {})
        admin.enroll("lab", {"O’Neil": people[0, 0], "O'Neil": people[1, 0]}, descriptors="sface")
    admin.enroll("lab", {"Ada": people[2, 0]}, descriptors="sface")
    assert admin.members("lab") == {"Ada": 1, "O’Neil": 1, "O'Neil": 1}
    assert sorted(admin.remove("lab", "O'Neil")) == ["O'Neil", "O’Neil"]
