import json
import sqlite3
from contextlib import closing

import pytest
from click.testing import CliRunner

from heagg import Admin
from heagg.cli import main
from heagg.client.home import DETECTOR_CHOICE

SUBJECTS = ["face models", "spoof detector", "keys", "store"]


def doctor(**environment):
    result = CliRunner().invoke(main, ["doctor", "--json"], env=environment)
    checks = {each["subject"]: each for each in map(json.loads, result.stdout.splitlines())}
    failed = {subject: each["detail"] for subject, each in checks.items() if not each["ok"]}
    assert result.exit_code == (2 if failed else 0)
    return list(checks), failed


@pytest.fixture
def groups(people):
    Admin.open().enroll("lab", {"ada": 12 * people[0, 0]}, descriptors="sface")
    Admin.open().enroll("gym", {"grace": 12 * people[1, 0]}, descriptors="sface", valid_days=3)


def test_a_new_machine_is_well_and_stays_untouched(home):
    assert doctor() == (SUBJECTS, {})
    assert not home.exists()


def test_every_group_is_queried(groups):
    assert doctor() == ([*SUBJECTS[:3], "home", "store", "rollbacks", "group gym", "group lab"], {})


def test_missing_models_do_not_stop_the_other_checks(groups, tmp_path):
    subjects, failed = doctor(HEAGG_MODELS=str(tmp_path))
    assert list(failed) == ["face models"]
    assert "group lab" in subjects


def test_a_key_that_others_can_read(groups, home):
    (home / "admin.key").chmod(0o644)
    assert "other users" in doctor()[1]["keys"]


def test_a_spoof_detector_whose_file_is_gone(groups, home):
    (home / DETECTOR_CHOICE).write_text("0" * 64)
    assert list(doctor()[1]) == ["spoof detector"]


def test_a_damaged_key(groups, home):
    (home / "admin.key").write_text("{")
    assert "damaged" in doctor()[1]["keys"]


def test_a_damaged_group_is_named(groups, home):
    with closing(sqlite3.connect(home / "heagg.db")) as database, database:
        database.execute("UPDATE groups SET header = x'00' WHERE name = 'gym'")
    assert list(doctor()[1]) == ["group gym"]


def test_a_terminal_that_has_stopped(groups, home):
    (home / "failed-checks").write_bytes(b"xxx")
    assert "has stopped" in doctor()[1]["group lab"]


def test_a_damaged_store(groups, home):
    for file in home.glob("heagg.db*"):
        file.unlink()
    (home / "heagg.db").write_bytes(b"not a database" * 100)
    assert list(doctor()[1]) == ["store"]


def test_a_member_whose_stored_photo_would_now_be_refused_is_named(people, monkeypatch):
    with monkeypatch.context() as earlier:
        earlier.setattr("heagg.codes.calibration.cohort.LEAST_LENGTH", 2)
        faces = {"ada": 12 * people[0, 0], "bob": 6 * people[1, 0]}
        Admin.open().enroll("lab", faces, descriptors="sface")
    result = CliRunner().invoke(main, ["doctor"])
    assert result.exit_code == 0
    assert "note    accuracy of lab: these members need a new photo: bob\n" in result.stdout
