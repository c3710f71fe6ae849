"""A site that the first release set up opens whole, and goes through the changelog's steps.

Commit 5c12ffa made the archive, through a real server: its database, an administrator's home, an
installed door, another door's file, a backup from before one removal, and a trained model. Its
people are generated, and its keys guard nothing.
"""

import json
import re
import shutil
import textwrap

import numpy as np
import pytest
import sqlalchemy as sa
from alembic import command, config

from heagg import Admin, Model, Terminal
from tests.conftest import ROOT
from tests.docs.pages import commands, text
from tests.service.harness.sites import heagg


@pytest.fixture
def old(tmp_path, monkeypatch):
    shutil.unpack_archive(ROOT / "protocols" / "vectors" / "site-1.tar.xz", tmp_path)
    monkeypatch.chdir(tmp_path / "site-1")
    return json.loads((tmp_path / "site-1" / "expected.json").read_text())


def copy_to_postgresql(file, url):
    """The same rows, in the tables of the first revision."""
    engine, settings = sa.create_engine(url.replace(":", "+psycopg:", 1)), config.Config()
    settings.set_main_option("script_location", "heagg.store:migrations")
    old_engine, tables = sa.create_engine(f"sqlite:///{file}"), sa.MetaData()
    with engine.begin() as target, old_engine.connect() as source:
        settings.attributes["connection"] = target
        command.upgrade(settings, "1")
        tables.reflect(target, only=lambda name, _: name != "alembic_version")
        for table in tables.sorted_tables:
            columns = [column for column in table.columns if column.autoincrement is not True]
            for row in source.execute(sa.select(*columns)).mappings():
                target.execute(table.insert().values(dict(row)))
    engine.dispose()
    old_engine.dispose()


def decisions(door, old):
    return [door.verify(visit["group"], np.array(visit["descriptor"])) for visit in old["visits"]]


def assert_the_same_verdicts(door, old):
    assert [*map(bool, decisions(door, old))] == [visit["accepted"] for visit in old["visits"]]


def test_the_steps_of_the_changelog(old, new_database, open_site, monkeypatch):
    if "://" in str(database := new_database()):
        copy_to_postgresql("server/heagg.db", database)
    else:
        shutil.copy("server/heagg.db", database)
    url = open_site(database, token=old["token"]).url
    front = Terminal.open("front", server=url)
    for decision, visit in zip(decisions(front, old), old["visits"], strict=True):
        assert decision.accepted == visit["accepted"]
        # Another processor may round a value near zero the other way, which moves a score by 2.
        assert np.abs(decision.inner_products - visit["scores"]).max() <= 8

    for name, value in {"HOME": "admin", "SERVER": url, "TOKEN": old["token"]}.items():
        monkeypatch.setenv(f"HEAGG_{name}", value)
    before = heagg("doctor").output
    assert "thresholds of version 1" in before
    assert "back, front" in before or "front, back" in before
    [steps] = re.findall(r"```sh\n(.*?)```", text("CHANGELOG.md"), re.DOTALL)
    for words in commands(textwrap.dedent(steps)):
        assert (done := heagg(*words)).exit_code == 0, done.output
        assert_the_same_verdicts(front, old)
    assert "thresholds of version 1" not in heagg("doctor").output
    assert {each.score for each in decisions(front, old)} == {None}

    admin, member = Admin.open(), np.array(old["visits"][0]["descriptor"])
    for group, names in old["members"].items():
        assert admin.members(group) == dict.fromkeys(names, 2)
    monkeypatch.delenv("HEAGG_TOKEN")
    Terminal.install("back.json", "back")
    back = Terminal.open("back")
    assert back.verify("lab", member)
    admin.remove("lab", "one")
    assert not back.verify("lab", member)
    assert not front.verify("lab", member)


def test_its_backup_restores_on_a_new_server(old, open_site):
    site = open_site()
    admin = Admin.open("admin", server=site.url, token=site.token)
    admin.restore("backup.db", force=True)
    assert set(admin.members("lab")) == {*old["members"]["lab"], "seven"}
    admin.remove("lab", "seven")  # as the restore asks: this removal is later than the backup
    assert_the_same_verdicts(Terminal.open("front", server=site.url), old)


def test_its_model_makes_a_new_group(old):
    member, stranger = (np.array(old["visits"][n]["descriptor"]) for n in (3, 4))
    Admin.open().enroll("new", {"two": member}, model=Model.load("own.heagg"), descriptors="sface")
    assert Terminal.open().verify("new", member)
    assert not Terminal.open().verify("new", stranger)
