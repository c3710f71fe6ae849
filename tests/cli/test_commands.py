import errno
import json
import os
import shutil
import subprocess
import sys

import numpy as np
import pytest
from click.testing import CliRunner

from heagg.cli import main
from heagg.faces import Describer


def heagg(*arguments):
    return CliRunner().invoke(main, list(map(str, arguments)), catch_exceptions=False)


def lines(result):
    return [json.loads(line) for line in result.stdout.splitlines()]


@pytest.fixture
def staff(tmp_path, people, monkeypatch):
    """A folder of three members, and a visit by one of them and by a stranger."""
    monkeypatch.chdir(tmp_path)
    (tmp_path / "staff" / "Ada Lovelace").mkdir(parents=True)
    files = {
        "staff/Ada Lovelace/1": people[0, 0],
        "staff/Ada Lovelace/2": people[0, 1],
        "staff/grace": people[1, 0],
        "staff/李明": people[2, 0],
        "ada": people[0, 1],
        "stranger": people[9, 0],
    }
    for name, descriptor in files.items():
        np.save(name, descriptor)
    return tmp_path / "staff"


@pytest.fixture
def lab(staff):
    assert heagg("enroll", "lab", "staff", "--descriptors", "sface").exit_code == 0


def test_the_life_of_a_group(staff):
    enrolled = heagg("enroll", "lab", "staff", "--descriptors", "sface").stdout.splitlines()
    assert enrolled[0] == "lab: 3 added; 3 members in 1 code"
    assert "1 stranger in 1,000" in enrolled[1]
    assert heagg("groups").stdout == "lab: 3 members in 1 code\n"
    assert heagg("members", "lab").stdout == "Ada Lovelace\ngrace\n李明\n"
    assert heagg("remove", "lab", "ada lovelace").stdout.startswith("lab: removed Ada Lovelace\n")
    assert heagg("verify", "lab", "ada.npy").exit_code == 1
    [receipt] = lines(heagg("remove", "--all-groups", "李明", "--json"))
    assert receipt["removed"] == {"lab": ["李明"]}
    [[member]] = lines(heagg("members", "lab", "--json"))
    assert (member["name"], member["photos"]) == ("grace", 1)
    assert heagg("delete", "lab").exit_code == 0
    assert lines(heagg("groups", "--json")) == [[]]


@pytest.mark.parametrize(
    ("photos", "status"),
    [(["ada.npy", "staff"], 0), (["ada.npy", "stranger.npy"], 1), (["no.jpg", "stranger.npy"], 2)],
)
@pytest.mark.parametrize("way", [[], ["--encrypted", "--scheme", "ckks"], ["--plaintext"]])
def test_exit_status(lab, photos, status, way):
    assert heagg("verify", *way, "lab", *photos).exit_code == status


def test_json_has_one_line_for_each_input_in_order(lab):
    result = heagg("verify", "--json", "lab", "stranger.npy", "no.jpg", "ada.npy")
    stranger, missing, ada = lines(result)
    assert missing == {"photo": "no.jpg", "accepted": False, "error": "no.jpg does not exist"}
    assert (stranger["accepted"], ada["accepted"], ada["codes"]) == (False, True, 1)
    assert " ".join(ada) == "photo accepted score inner_product bits codes timings_ms bytes"
    assert list(ada["timings_ms"]) == ["face", "encrypt", "server", "decrypt"]
    assert min(*ada["timings_ms"].values(), *ada["bytes"].values()) > 0


def test_an_unknown_group_is_one_error_and_no_accept(lab):
    result = heagg("verify", "--json", "lob", "ada.npy", "stranger.npy")
    assert (result.exit_code, [line["accepted"] for line in lines(result)]) == (2, [False, False])
    assert result.stderr == (
        "heagg: error: there is no group named 'lob'\nheagg: hint: `heagg groups` lists them\n"
    )


def test_an_empty_folder_is_an_error_and_not_an_accept(lab, tmp_path):
    (tmp_path / "empty").mkdir()
    assert heagg("verify", "lab", "empty").exit_code == 2


def test_a_crash_exits_as_an_error_and_not_as_a_rejection(lab, monkeypatch):
    monkeypatch.setattr("heagg.terminal.terminal.Terminal.verify", lambda *_, **__: 1 / 0)
    assert heagg("verify", "lab", "ada.npy").exit_code == 2


def test_bad_files_are_listed_then_skipped(staff):
    (staff / "empty.npy").touch()
    np.save(staff / "short", np.ones(5))
    refused = heagg("enroll", "lab", "staff", "--descriptors", "sface")
    assert refused.exit_code == 2
    assert all(word in refused.stderr for word in ("empty.npy", "short.npy", "--skip-bad"))
    assert heagg("groups").stdout == ""
    (report,) = lines(
        heagg("enroll", "lab", "staff", "--descriptors", "sface", "--skip-bad", "--json")
    )
    assert (report["members"], len(report["skipped"])) == (3, 2)


def test_a_dry_run_shows_each_change(lab, staff):
    shutil.move("stranger.npy", staff)
    (staff / "grace.npy").unlink()
    shown = heagg(
        "enroll", "lab", "staff", "--descriptors", "sface", "--sync", "--dry-run"
    ).stdout.splitlines()
    assert shown[:2] == ["would be added: stranger", "would be removed: grace"]
    assert "grace" in heagg("members", "lab").stdout


def test_a_file_name_cannot_forge_a_line_or_drive_the_terminal(lab):
    shutil.copy("stranger.npy", "x\naccepted \x1b[2J.npy")
    (line,) = heagg("verify", "lab", "x\naccepted \x1b[2J.npy").stdout.splitlines()
    assert line.startswith("rejected") and "\x1b" not in line


@pytest.mark.parametrize("scheme", ["bfv", "ckks"])
def test_the_demo_leaves_the_home_alone(home, scheme):
    ((member, stranger),) = [
        d["visits"] for d in lines(heagg("demo", "--json", "--scheme", scheme))
    ]
    assert (member["accepted"], stranger["accepted"]) == (True, False)
    assert member["inner_products"] == member["plaintext_inner_products"]
    assert not home.exists()


@pytest.mark.parametrize(
    ("command", "unwanted"),
    [
        (["--help"], {"numpy", "sqlalchemy", "tenseal"}),
        (["verify", "lab", "ada.npy"], {"torch", "scipy", "alembic", "fastapi", "huggingface_hub"}),
        (
            ["enroll", "lab", "stranger.npy", "--descriptors", "sface"],
            {"torch", "matplotlib", "fastapi"},
        ),
        (["groups"], {"scipy", "onnxruntime", "PIL", "urllib3"}),
    ],
)
def test_commands_import_no_more_than_they_need(lab, command, unwanted):
    run = [sys.executable, "-X", "importtime", "-m", "heagg", *command]
    trace = subprocess.run(run, capture_output=True, text=True, check=True).stderr
    imported = {line.split("|")[-1].strip() for line in trace.splitlines()}
    assert "click" in imported and not imported & unwanted


def test_real_photos(faces):
    assert heagg("enroll", "lab", faces / "members").exit_code == 0
    visits = lines(heagg("verify", "--encrypted", "--json", "lab", faces / "visits"))
    strangers = lines(heagg("verify", "--encrypted", "--json", "lab", faces / "strangers"))
    assert (len(visits), len(strangers)) == (60, 150)
    assert sum(line["accepted"] for line in visits) >= 54
    assert sum(line["accepted"] for line in strangers) <= 1
    assert sum("error" in line for line in strangers) <= 3


def test_a_persian_name_is_printed_as_it_is_spelt(lab):
    shutil.copy("stranger.npy", "علی\u200cرضا.npy")
    heagg("enroll", "lab", "علی\u200cرضا.npy", "--descriptors", "sface")
    assert "علی\u200cرضا\n" in heagg("members", "lab").stdout


def test_an_error_that_cannot_be_logged_is_still_no_rejection(lab):
    command = [sys.executable, "-m", "heagg", "verify", "lab", "missing.jpg"]
    with open("/dev/full", "w") as full:  # noqa: PTH123
        assert subprocess.run(command, stderr=full).returncode == 2


def test_onnx_runtime_keeps_no_device_id_and_no_events(lab, tmp_path):
    (user := tmp_path / "user").mkdir()
    unset = ("ORT_DISABLE_TELEMETRY", "XDG_CACHE_HOME")
    environment = {name: value for name, value in os.environ.items() if name not in unset}
    environment |= {"HOME": str(user), "TMPDIR": str(user)}
    command = [sys.executable, "-m", "heagg", "verify", "lab", "ada.npy"]
    subprocess.run(command, env=environment, check=True)
    assert list(user.iterdir()) == []


def test_a_rotation_that_stops_says_how_far_it_got(lab):
    result = heagg("rotate", "lab", "lob")
    assert (result.exit_code, result.stdout) == (2, "lab: new keys\n")


@pytest.mark.parametrize("step", ["os.mkdir", "os.fsync", "pathlib.Path.replace"])
def test_a_failed_write_names_the_user_s_file_and_not_its_draft(lab, monkeypatch, tmp_path, step):
    def full(file, *_):
        raise OSError(errno.ENOSPC, "No room", None if isinstance(file, int) else str(file))

    monkeypatch.setattr(step, full)
    assert heagg("backup", "saved").stderr == "heagg: error: saved: No room\n"
    assert not list(tmp_path.glob(".heagg-*"))


def test_a_command_leaves_the_whole_store_in_one_file(lab, home, tmp_path):
    environment = os.environ | {"HEAGG_HOME": str(shutil.copytree(home, tmp_path / "copy"))}
    command = [sys.executable, "-m", "heagg", "token", "create", "ops"]
    subprocess.run(command, env=environment, check=True)
    assert not list((tmp_path / "copy").glob("heagg.db-*"))


def test_each_of_many_photos_gets_its_own_answer(faces, tmp_path):
    """Their faces are found side by side, a batch at a time."""
    assert heagg("enroll", "lab", faces / "members").exit_code == 0
    (empty := tmp_path / "empty.jpg").touch()
    visits, strangers = (sorted((faces / each).rglob("*.jpg")) for each in ("visits", "strangers"))
    photos = [empty, *visits[:15], *strangers[:15], empty, empty, *visits[15:20]]
    together = lines(heagg("verify", "--json", "lab", *photos))
    alone = [lines(heagg("verify", "--json", "lab", photo))[0] for photo in photos]
    assert sum(line["accepted"] for line in together) == 20
    for field in "photo", "accepted", "inner_product", "bytes", "error":
        assert [line.get(field) for line in together] == [line.get(field) for line in alone]


def test_a_bad_file_is_read_once(lab, monkeypatch):
    read, describe = [], Describer.describe
    monkeypatch.setattr(Describer, "describe", lambda *it: read.append(it) or describe(*it))
    result = heagg("verify", "lab", "missing.npy")
    assert result.exit_code == 2 and "missing.npy does not exist" in result.stderr
    assert len(read) == 1
