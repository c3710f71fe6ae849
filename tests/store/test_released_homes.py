"""What an earlier release stored still opens, whole, and can be changed."""

import json
import shutil

import numpy as np
import pytest

from heagg import Admin, Terminal
from heagg.client.home import load_key_file
from heagg.diagnostics.doctor import check_up
from heagg.protocol.keyfiles import TerminalFile
from heagg.protocol.terminal import OpenGroup, open_header
from heagg.service import Service
from heagg.store import Database
from tests.conftest import ROOT
from tests.store.make_home import PASSPHRASE


@pytest.fixture(params=["home-1", "home-2", "home-3"])
def expected(request, home, monkeypatch):
    shutil.copytree(ROOT / "protocols" / "vectors" / request.param, home)
    monkeypatch.setenv("HEAGG_PASSPHRASE", PASSPHRASE)
    return json.loads((home / "expected.json").read_text())


def assert_the_same_answers(expected):
    terminal = Terminal.open()
    for visit in expected["visits"]:
        decision = terminal.verify(visit["group"], np.array(visit["descriptor"]))
        assert decision.accepted == visit["accepted"]
        # Another processor may round a value near zero the other way, which moves a score by 2.
        assert np.abs(decision.inner_products - visit["scores"]).max() <= 8


def test_it_answers_as_it_did_and_takes_changes(expected):
    assert_the_same_answers(expected)
    admin, member = Admin.open(), np.array(expected["visits"][0]["descriptor"])
    assert admin.members("lab") == expected["members"]
    assert [each.name for each in (*admin.tokens.all(), *admin.terminals.all())] == ["ops", "door"]
    admin.remove("lab", "六")
    assert not Terminal.open().verify("lab", member)


def test_it_restores_as_a_backup(expected, home, tmp_path):
    Admin.open().restore((home / "heagg.db").rename(tmp_path / "backup.db"), force=True)
    assert_the_same_answers(expected)


def test_its_terminal_is_admitted_and_opens_its_group(expected, home):
    door = load_key_file(TerminalFile, home / "door.json")
    server = Service(Database(home / "heagg.db")).authenticate(door.token)
    header = open_header(door.admin_public, "lab", server.header("lab"))
    assert OpenGroup(door.key, header).header.members == len(expected["members"])


@pytest.mark.parametrize("expected", ["home-2"], indirect=True)
def test_it_takes_today_s_thresholds_at_its_next_change_and_the_model_by_migrating(expected, home):
    def notes():
        return " ".join(each.detail for each in check_up() if each.subject == "accuracy of lab")

    (home / "admin.key").chmod(0o600)
    assert "thresholds of version 1" in notes()
    Admin.open().remove("lab", "六")
    assert notes().startswith("its model is from version 1")
    Admin.open().migrate("lab")
    assert notes().startswith("the descriptors of these members have lost their length")


@pytest.mark.parametrize("expected", ["home-3"], indirect=True)
def test_version_2_keeps_badges_schedules_and_erasures(expected):
    admin, face = Admin.open(), np.array(expected["visits"][2]["descriptor"])
    [one] = admin.roster("vault")
    assert (one.has_badge, str(one.until), one.time_zone) == (True, "2099-12-31", "Europe/Paris")
    assert "vault" in admin.member("two").kept_out_of
    assert [each.one_bit for each in admin.terminals.all()] == [True]
    admin.schedule("vault", "one", hours="always")
    assert [bool(Terminal.open().verify("vault", face, badge=n)) for n in "12"] == [True, False]
