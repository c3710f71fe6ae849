"""Lost, replaced and rolled-back databases let nobody back in unless someone chooses it."""

import json
import multiprocessing
import os
import shutil
import signal
import subprocess
import tarfile
import time
from contextlib import contextmanager

import numpy as np
import pytest

from heagg import Admin, Terminal
from heagg.client.connection import Connection
from heagg.client.home import Home
from heagg.client.locations import LocalStore
from heagg.errors import HeaggError, InputError, NotFoundError, ProtocolError, TokenError
from heagg.service import Service
from heagg.store import Database
from tests.conftest import ROOT
from tests.rollbacks.office import copy_database
from tests.service.harness.sites import face, heagg, name, people

YEAR = 365 * 86_400


def refuses(door, number):
    with pytest.raises(ProtocolError, match="older version"):
        door.verify("lab", face(number))


@contextmanager
def clock_moved(seconds):
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(time, "time_ns", lambda: int((time.time() + seconds) * 1e9))
        yield


def doctor(office, home):
    return heagg("doctor", home=office.folder / home, database=office.database)


def test_a_restore_of_a_lost_database_cannot_know_a_colleague_s_removal(office):
    office.admin("a").terminals.revoke("front")
    saved = office.backup("a")
    office.admin("b").remove("lab", name(1))
    office.lose_database()
    with pytest.raises(InputError, match="cannot be known"):
        office.admin("a").restore(saved)


def test_a_change_on_top_of_a_snapshot_does_not_let_the_removed_back_in(office):
    snapshot, running = office.snapshot(), office.door()
    office.admin("a").remove("lab", name(1))
    assert not running.verify("lab", face(1))
    office.put_back(snapshot)
    refuses(running, 1)
    office.admin("b").enroll("lab", people([7]), descriptors="sface")
    refuses(running, 1)
    refuses(office.door(), 1)
    assert "restore --in-place" in doctor(office, "a").output

    # Only the store's own changes were shown to this administrator, so nobody has chosen yet.
    office.admin("b").restore(snapshot, force=True)
    refuses(running, 1)

    with pytest.raises(InputError, match="cannot be known"):
        office.admin("b").restore(None)
    office.admin("b").restore(None, force=True)
    office.admin("a").remove("lab", name(1))
    assert running.verify("lab", face(0))
    assert not running.verify("lab", face(1))
    assert doctor(office, "a").exit_code == 0


@pytest.mark.parametrize("remover", ["a", "b"])
@pytest.mark.parametrize("is_lost", [True, False], ids=["lost", "put back"])
def test_whoever_this_machine_saw_removed_stays_out_of_a_restore(office, remover, is_lost):
    saved = office.backup("a")
    office.admin(remover).remove("lab", name(1))
    office.admin("a").members("lab")
    if is_lost:
        office.lose_database()
    else:
        office.put_back(saved)
    source = saved if is_lost else None
    with pytest.raises(InputError, match=f"stay removed: {name(1)}\n.*even if revoked.*: front"):
        office.admin("a").restore(source)
    (restored,) = office.admin("a").restore(source, force=True)
    assert (restored.members, restored.kept_out) == (3, [name(1)])
    office.admin("b").enroll("lab", people(range(4)), descriptors="sface", sync=True)
    assert office.door().verify("lab", face(0))
    assert not office.door().verify("lab", face(1))


def test_a_restore_keeps_later_erasures_but_for_those_it_names(office):
    saved, admin = office.backup("a"), office.admin("a")
    admin.enroll("lab", people([7]), descriptors="sface")
    admin.remove("lab", [name(1), name(7)])
    assert admin.restore(saved, force=True)[0].returning == [name(1)]
    assert admin.member(name(1)).kept_out_of == []
    admin.enroll("lab", people([0, 1, 2, 3, 7]), descriptors="sface", sync=True)
    assert [*admin.members("lab")] == [*people(range(4))]


def test_a_restore_carries_schedules_and_names_one_that_it_would_undo(office):
    admin, before = office.admin("a"), office.backup("a")
    admin.schedule("lab", name(1), until="2020-01-01")
    with pytest.raises(InputError, match=f"{name(1)}'s badge, dates"):
        admin.restore(before)
    after = office.backup("a")
    office.lose_database()
    office.admin("b").restore(after, force=True)
    assert office.door().verify("lab", face(0))
    assert not office.door().verify("lab", face(1))


def test_a_restore_names_a_change_of_details_beside_one_of_photos(office):
    admin, before = office.admin("a"), office.backup("a")
    admin.enroll("lab", {name(1): face(9)}, descriptors="sface", replace=True, until="2060-01-01")
    with pytest.raises(InputError, match=f"{name(1)}'s photos, the change of {name(1)}'s badge"):
        admin.restore(before)


def test_a_restore_carries_badges_and_does_not_drop_them_unasked(office):
    admin, before = office.admin("a"), office.backup("a")
    badges = {name(number): f"90{number}" for number in range(4)}
    admin.enroll("lab", people(range(4)), descriptors="sface", badges=badges)
    with pytest.raises(InputError, match="the need for a badge"):
        admin.restore(before)
    after = office.backup("a")
    office.lose_database()
    office.admin("b").restore(after, force=True)
    assert office.door().verify("lab", face(1), badge="901")
    assert not office.door().verify("lab", face(1), badge="902")


def test_a_door_that_found_its_group_deleted_refuses_a_snapshot_of_it(office):
    snapshot, door = office.snapshot(), office.door()
    assert door.verify("lab", face(1))
    office.admin("a").delete("lab")
    with pytest.raises(NotFoundError):
        door.verify("lab", face(1))
    office.put_back(snapshot)
    refuses(door, 1)
    office.admin("b").restore(None, force=True)
    assert door.verify("lab", face(1))


def test_a_forced_restore_does_not_cover_a_later_removal(office):
    before = office.snapshot()
    office.admin("a").restore(None, force=True)
    forced = office.snapshot()
    office.put_back(before)
    office.admin("b").remove("lab", name(1))
    assert not office.door().verify("lab", face(1))
    office.put_back(forced)
    refuses(office.door(), 1)


def test_what_one_process_has_seen_binds_the_others_in_its_home(office):
    snapshot, idle = office.snapshot(), office.door()
    assert idle.verify("lab", face(1))
    office.admin("a").remove("lab", name(1))
    assert not office.door().verify("lab", face(1))
    office.put_back(snapshot)
    refuses(idle, 1)


def test_a_terminal_revoked_on_either_branch_stays_revoked(office):
    a, b = office.admin("a"), office.admin("b")
    for door in "side", "back":
        a.terminals.add(door, "lab", office.folder / door, server="http://127.0.0.1:1")
    snapshot = office.snapshot()
    a.terminals.revoke("front")
    office.put_back(snapshot)
    b.terminals.revoke("side")
    with pytest.raises(ProtocolError, match="older version of the list of terminals"):
        a.terminals.all()
    (restored,) = a.restore(snapshot, force=True)
    assert restored.revoked == ["terminal front", "terminal side"]
    assert [each.name for each in b.terminals.all()] == ["back"]
    with pytest.raises(TokenError):
        office.door()


@pytest.mark.parametrize("lost", [0, 1])
def test_a_terminal_keeps_the_stricter_limits_of_two_branches(office, lost):
    changes = [{"scores": False}, {"budget": 5}]
    office.admin("a").terminals.change("front", scores=True)
    snapshot = office.snapshot()
    office.admin("a").terminals.change("front", **changes.pop(lost))
    office.put_back(snapshot)
    office.admin("b").terminals.change("front", **changes.pop())
    office.admin("a").restore(None, force=True)
    (front,) = office.admin("b").terminals.all()
    assert (front.one_bit, front.budget) == (True, 5)
    assert office.door().verify("lab", face(0)).score is None


def test_a_token_that_a_snapshot_revives_is_reported_and_revoked(office):
    a = office.admin("a")
    leaver, _ = a.tokens.create("leaver"), a.tokens.create("stayer")
    snapshot = office.snapshot()
    a.tokens.revoke("leaver")
    office.put_back(snapshot)
    assert "work again: leaver" in doctor(office, "a").output
    assert a.restore(snapshot, force=True)[0].revoked == ["token leaver"]
    with pytest.raises(TokenError):
        office.service.authenticate(leaver)


@pytest.mark.parametrize("put", [os.replace, shutil.copyfile], ids=["moved", "copied"])
def test_a_running_terminal_follows_a_replaced_file(home, tmp_path, put):
    Admin.open().enroll("lab", people(range(3)), descriptors="sface", far=1e-5)
    running = Terminal.open()
    assert running.verify("lab", face(1))
    put(copy_database(home / "heagg.db", tmp_path / "copy"), home / "heagg.db")
    Admin.open().remove("lab", name(1))
    assert not running.verify("lab", face(1))
    assert running.verify("lab", face(2))


def test_a_running_terminal_sees_a_removal_in_a_file_copied_over_its_own(home, office):
    shutil.copytree(office.folder / "a", home)
    copy_database(office.database, home / "heagg.db")
    running = Terminal.open()
    assert running.verify("lab", face(1))
    office.admin("a").remove("lab", name(1))
    subprocess.run(["cp", office.snapshot(), home / "heagg.db"], check=True)
    assert not running.verify("lab", face(1))


def test_the_log_of_a_replaced_file_is_not_applied_to_the_new_one(office):
    door, snapshot = office.door(), office.snapshot()
    office.admin("b").enroll("other", people(range(10, 20)), descriptors="sface")
    for number in range(20):  # these stay in the write-ahead log
        office.admin("b").tokens.create(f"{number:0200}")
    office.put_back(snapshot)
    office.admin("a").remove("lab", name(1))
    assert office.admin("a").tokens.all() == []
    assert not door.verify("lab", face(1))
    with office.service.database.connect() as connection:
        assert connection.exec_driver_sql("PRAGMA integrity_check").scalar() == "ok"


def test_the_files_beside_a_shared_database_shut_out_none_of_its_users(tmp_path):
    usual = os.umask(0o077)
    try:
        Database(tmp_path / "shared.db").close()
    finally:
        os.umask(usual)
    for suffix, mode in {"": 0o600, ".users.lock": 0o666, ".inode": 0o644}.items():
        assert (tmp_path / f"shared.db{suffix}").stat().st_mode & 0o777 == mode


def test_a_deleted_file_is_an_outage(office):
    door = office.door()
    assert door.verify("lab", face(1))
    office.lose_database()
    with pytest.raises(HeaggError, match="No such file"):
        door.verify("lab", face(1))
    assert not office.database.exists()


@pytest.mark.parametrize("damage", [lambda path: path.write_bytes(b""), os.unlink])
def test_an_emptied_database_is_noticed_and_starts_no_new_group(home, tmp_path, damage):
    Admin.open().enroll("lab", people(range(3)), descriptors="sface", far=1e-5)
    Admin.open().backup(tmp_path / "saved")
    damage(home / "heagg.db")
    report = heagg("doctor")
    assert report.exit_code != 0
    assert "does not show 'lab'" in report.output
    with pytest.raises(ProtocolError, match="does not show 'lab'"):
        Admin.open().enroll("lab", people([5]), descriptors="sface")
    Admin.open().restore(tmp_path / "saved", force=True)
    assert Admin.open().enroll("lab", people([5]), descriptors="sface").far == 1e-5


def test_a_backup_of_the_first_release_is_restored_with_hints_for_its_doors(tmp_path):
    with tarfile.open(ROOT / "protocols" / "vectors" / "site-1.tar.xz") as archive:
        archive.extractall(tmp_path)
    site, database = tmp_path / "site-1", tmp_path / "new.db"
    expected, saved = json.loads((site / "expected.json").read_text()), site / "backup.db"
    before = saved.read_bytes()
    admin = Admin(Connection(Home(site / "admin"), LocalStore(database)))
    admin.restore(saved, force=True)
    assert saved.read_bytes() == before
    admin.terminals.change("front", scores=False)

    home = Home(site / "front")
    (home.path / "seen-server.json").rename(home.path / "seen-local.json")
    service = Service(Database(database)).authenticate(home.terminal_file().token)
    door = Terminal(Connection.to(service, home))
    visits = [visit for visit in expected["visits"] if visit["group"] == "lab"]
    answers = [door.verify("lab", np.array(visit["descriptor"])).accepted for visit in visits]
    assert answers == [visit["accepted"] for visit in visits]
    assert {*answers} == {True, False}


def killed_in(step, action):
    def die(*_, **__):
        os.kill(os.getpid(), signal.SIGKILL)

    child = multiprocessing.get_context("fork").Process(
        target=lambda: (setattr(Service, step, die), action())
    )
    child.start()
    child.join()
    assert child.exitcode == -signal.SIGKILL


def test_the_next_command_deletes_the_drafts_of_a_killed_backup_or_restore(office, tmp_path):
    def drafts():
        return [path for path in tmp_path.rglob(".heagg-*/*") if path.stat().st_size > 1000]

    saved, elsewhere = office.backup(), tmp_path / "elsewhere"
    elsewhere.mkdir()
    for step, action in {
        "commit": lambda: office.admin("a").backup(elsewhere / "saved"),
        "blob": lambda: office.admin("a").restore(saved),
    }.items():
        killed_in(step, action)
        assert drafts()
        office.admin("a").groups()
        assert not list(tmp_path.rglob(".heagg-*"))


def test_a_running_backup_keeps_its_draft(office, monkeypatch):
    commit = Service.commit
    monkeypatch.setattr(Service, "commit", lambda *a, **k: (office.admin("a"), commit(*a, **k)))
    saved = office.backup("a")
    assert office.admin("a").restore(saved)[0].members == 4


def test_a_clock_that_was_a_year_ahead_does_not_outlast_a_restore(office):
    saved, door = office.backup("a"), office.door()
    with clock_moved(YEAR):
        office.admin("b").enroll("lab", people([7]), descriptors="sface")
    assert door.verify("lab", face(7))
    ahead = office.snapshot()
    office.lose_database()
    office.admin("a").restore(saved, force=True)
    office.admin("a").remove("lab", name(1))
    assert door.verify("lab", face(0))
    assert office.door().verify("lab", face(0))
    assert len(office.admin("b").members("lab")) == 3
    office.put_back(ahead)
    refuses(door, 1)


def test_two_branches_are_told_apart_when_both_clocks_are_behind(office):
    with clock_moved(YEAR):
        office.admin("a").rotate("lab")
    snapshot = office.snapshot()
    office.admin("a").remove("lab", name(1))
    assert not office.door().verify("lab", face(1))
    office.put_back(snapshot)
    for newcomer in 7, 8:
        office.admin("b").enroll("lab", people([newcomer]), descriptors="sface")
        refuses(office.door(), 1)


def test_a_door_whose_clock_is_behind_refuses_an_earlier_chain(office):
    snapshot = office.snapshot()
    office.admin("a").restore(None, force=True)
    office.admin("a").remove("lab", name(1))
    with clock_moved(-YEAR):
        assert not office.door().verify("lab", face(1))
        office.put_back(snapshot)
        refuses(office.door(), 1)


def test_doctor_finds_a_revocation_that_was_cut_short(office):
    killed_in("commit", lambda: office.admin("a").terminals.revoke("front"))
    assert "was cut short" in doctor(office, "a").output
    office.admin("a").rotate("lab")
    assert doctor(office, "a").exit_code == 0
