"""The SQLite file under HEAGG_HOME: what it holds, and what damage, kills and races do to it."""

import gc
import multiprocessing
import os
import shutil
import signal
import sqlite3
from contextlib import closing, suppress

import numpy as np
import pytest
import sqlalchemy as sa
from alembic.autogenerate import compare_metadata
from alembic.migration import MigrationContext

from heagg import Admin, HeaggError, Terminal
from heagg.admin.repository import Repository
from heagg.client.configuration import connect
from heagg.codes import encode
from heagg.errors import UnavailableError
from heagg.protocol.keys import AdminKey
from heagg.store import Database
from heagg.store.tables import metadata

fork = multiprocessing.get_context("fork")


def cast(people, numbers):
    return {f"Wilhelmina-{n}": people[n, 0] for n in numbers}


def stored_bytes(home):
    return b"".join(path.read_bytes() for path in home.glob("heagg.db*"))


def secrets_in(data, people):
    """Which of a name, a descriptor, the model and a code can be found, in any usual spelling."""
    group = Repository(connect(), None).read("lab")
    code = encode(group.model, group.layout, [0])[0][:128]
    spellings = {
        "name": ["Wilhelmina".encode(form) for form in ("utf-8", "utf-16-le")],
        "descriptor": [
            face[:4].astype(form).tobytes()
            for face in (people[0, 0], group.members[0].descriptors[0])
            for form in ("<f2", "<f4", "<f8")
        ],
        "model": [group.model.data[:4096][-64:], group.model.data[-64:-32]],
        "code": [
            *(code.astype(form).tobytes() for form in ("i1", "<i2", "<i4", "<i8", "<f4")),
            (code.astype(int) % 65521).astype("<u2").tobytes(),
            *(
                np.packbits(bits, bitorder=o).tobytes()
                for bits in (code > 0, code < 0)
                for o in ("big", "little")
            ),
        ],
    }
    return {kind for kind, forms in spellings.items() if any(form in data for form in forms)}


@pytest.mark.parametrize(("protection", "found"), [("masked", set()), ("none", {"code"})])
def test_the_database_holds_no_name_descriptor_model_or_bare_code(home, people, protection, found):
    Admin.open().enroll("lab", cast(people, range(8)), descriptors="sface", protection=protection)
    assert secrets_in(stored_bytes(home), people) == found


def test_the_search_for_secrets_finds_them_when_nothing_is_sealed(home, people, monkeypatch):
    monkeypatch.setattr("heagg.protocol.padding.seal", lambda key, plain: plain)
    monkeypatch.setattr("heagg.protocol.padding.unseal", lambda key, plain, what: plain)
    monkeypatch.setattr(AdminKey, "seal_model", lambda key, file: (b"", file))
    monkeypatch.setattr("heagg.admin.group.seal_model_key", lambda *_: b"")
    Admin.open().enroll("lab", cast(people, range(8)), descriptors="sface")
    assert secrets_in(stored_bytes(home), people) == {"name", "descriptor", "model"}


def test_groups_share_one_sealed_model_over_their_epochs(people):
    admin, repository = Admin.open(), Repository(connect(), None)
    for group in "lab", "gym":
        admin.enroll(group, cast(people, range(2)), descriptors="sface")
    admin.rotate("gym")
    assert repository.header("lab").model == repository.header("gym").model


@pytest.mark.parametrize("change", ["remove", "delete"])
def test_what_is_removed_is_gone_from_the_files(home, people, change):
    admin, terminal = Admin.open(), Terminal.open()
    admin.enroll("lab", cast(people, range(8)), descriptors="sface")
    terminal.verify("lab", people[0, 0])
    connection = connect()
    header = Repository(connection, None).header("lab")
    blobs = [connection.server.blob("lab", digest) for digest in header.blobs - {header.model}]
    pieces = [
        blob[start : start + 24] for blob in blobs for start in range(0, len(blob) - 24, 2000)
    ]
    before = stored_bytes(home)
    assert np.mean([piece in before for piece in pieces]) > 0.9
    admin.remove("lab", "Wilhelmina-0") if change == "remove" else admin.delete("lab")
    after = stored_bytes(home)
    assert not any(piece in after for piece in pieces)


def damaged(value, rng):
    yield from ("text", 7, b"")
    if isinstance(value, int):
        yield from (value + 1, -1)
    if isinstance(value, bytes):
        yield value[:-1]
        for place in {0, len(value) - 1, *rng.integers(0, len(value), 2)}:
            yield value[:place] + bytes([value[place] ^ 4]) + value[place + 1 :]


def right_or_refused(people, truth, members):
    """Whether verifying was refused. Anything but the truth or a heagg error fails the test."""
    with suppress(HeaggError):
        assert Admin.open().members("lab") == members
    try:
        decision = Terminal.open().verify("lab", people[0, 1])
    except HeaggError:
        return True
    assert (decision.inner_products == truth.inner_products).all()
    assert decision.score == truth.score
    return False


@pytest.fixture
def outcome(people):
    Admin.open().enroll("lab", cast(people, range(6)), descriptors="sface")
    truth, members = Terminal.open().verify("lab", people[0, 1]), Admin.open().members("lab")
    return lambda: right_or_refused(people, truth, members)


@pytest.mark.parametrize("table", ["groups", "blobs", "blob_uses", "alembic_version"])
def test_damage_to_any_stored_field_gives_the_right_scores_or_an_error(home, outcome, table):
    rng, refusals = np.random.default_rng(0), 0
    with closing(sqlite3.connect(home / "heagg.db", isolation_level=None)) as db:
        db.execute("PRAGMA synchronous=OFF")
        cursor = db.execute(f"SELECT rowid, * FROM {table}")
        columns = [column[0] for column in cursor.description[1:]]
        for rowid, *values in cursor.fetchall():
            for column, value in zip(columns, values, strict=True):
                update = f"UPDATE {table} SET {column} = ? WHERE rowid = {rowid}"
                for bad in damaged(value, rng):
                    db.execute(update, [bad])
                    refusals += outcome()
                db.execute(update, [value])
    assert refusals
    assert not outcome()
    assert not (home / "failed-checks").exists()


@pytest.mark.parametrize("name", ["admin.key", "seen-local.json"])
def test_damage_to_a_file_in_the_home_gives_the_right_scores_or_an_error(home, outcome, name):
    data, refusals = (home / name).read_bytes(), 0
    for place in range(0, len(data), 5):
        (home / name).write_bytes(data[:place] + bytes([data[place] ^ 2]) + data[place + 1 :])
        refusals += outcome()
    assert refusals


def test_a_damaged_group_can_be_mended_or_deleted(home, outcome):
    def wreck(statement):
        with closing(sqlite3.connect(home / "heagg.db")) as db, db:
            db.execute(statement, [operand] if "?" in statement else [])
        assert outcome()

    operand = Repository(connect(), None).header("lab").blocks[0].operand
    wreck("UPDATE blobs SET data = x'00' WHERE digest = ?")
    Admin.open().rotate("lab")
    assert not outcome()
    wreck("UPDATE groups SET header = 'text', version = 'text'")
    Admin.open().delete("lab")
    assert Admin.open().groups() == []


def enrol_until_killed(home, members, steps):
    """Die before this many statements and commits have run."""

    def count(*_, **__):
        nonlocal steps
        steps -= 1
        if steps < 0:
            os.kill(os.getpid(), signal.SIGKILL)

    for event in ("before_cursor_execute", "commit"):
        sa.event.listen(sa.Engine, event, count)
    sa.event.listen(sa.Pool, "checkin", count)
    Admin.open(home).enroll("lab", members, descriptors="sface", sync=True)


@pytest.mark.parametrize("before", [[], [0, 1, 2]], ids=["first", "later"])
def test_a_kill_at_any_step_leaves_the_group_as_it_was_or_fully_changed(tmp_path, people, before):
    old, new, states = cast(people, before), cast(people, range(2, 8)), set()
    (tmp_path / "start").mkdir()
    Admin.open(tmp_path / ("start" if old else "warm-up")).enroll(
        "lab", old or new, descriptors="sface"
    )
    for steps in range(0, 1000, 2):
        home = shutil.copytree(tmp_path / "start", tmp_path / "copy")
        child = fork.Process(target=enrol_until_killed, args=(home, new, steps))
        child.start()
        child.join()
        admin = Admin.open(home)
        names = set(admin.members("lab")) if admin.groups() else set()
        assert names in (set(old), set(new))
        if names:
            member = people[7 if names == set(new) else 0, 0]
            assert Terminal.open(home).verify("lab", member)
        elif steps % 10 == 0:
            assert admin.enroll("lab", new, descriptors="sface").members == 6
        states.add((child.exitcode, names == set(new)))
        shutil.rmtree(home)
        if child.exitcode == 0:
            break
    assert states == {(-signal.SIGKILL, False), (-signal.SIGKILL, True), (0, True)}


def enrol_one_by_one(members, start):
    start.wait()
    for name, face in members.items():
        Admin.open().enroll("lab", {name: face}, descriptors="sface")


def test_enrolments_at_once_lose_nobody_even_in_a_new_home(people):
    start, shares = fork.Barrier(4), [cast(people, range(n, 12, 4)) for n in range(4)]
    children = [fork.Process(target=enrol_one_by_one, args=(share, start)) for share in shares]
    for child in children:
        child.start()
    for child in children:
        child.join()
    assert [child.exitcode for child in children] == [0] * 4
    assert set(Admin.open().members("lab")) == set(cast(people, range(12)))
    assert all(Terminal.open().verify("lab", face) for face in people[:12, 0])


def test_the_migrations_build_todays_tables(tmp_path):
    with closing(Database(tmp_path / "new.db")) as database, database.connect() as connection:
        assert compare_metadata(MigrationContext.configure(connection), metadata) == []


def test_a_file_that_is_no_database_is_named_and_left_alone(tmp_path):
    path = tmp_path / "notes.db"
    path.write_text("not a database, but somebody's notes")
    with pytest.raises(UnavailableError, match=r"notes\.db"):
        Database(path)
    assert path.read_text() == "not a database, but somebody's notes"


def test_a_store_that_is_let_go_is_one_file_at_once(home, people):
    gc.disable()
    try:
        Admin.open().enroll("lab", cast(people, [0]), descriptors="sface")
        Admin.open().tokens.create("ops")
        assert not list(home.glob("heagg.db-*"))
    finally:
        gc.enable()
