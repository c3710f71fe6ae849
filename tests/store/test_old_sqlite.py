"""SQLite up to 3.51.2 loses commits if one connection checkpoints its log while another writes."""

import pytest
import sqlalchemy as sa
from filelock import FileLock, Timeout

from heagg import Admin
from tests.service.harness.sites import name, people


@pytest.mark.parametrize("has_race", [True, False])
def test_there_every_write_and_checkpoint_holds_one_lock(home, monkeypatch, has_race):
    monkeypatch.setattr("heagg.store.database._HAS_CHECKPOINT_RACE", has_race)
    held = {}

    def note(step):
        try:
            with FileLock(home / "heagg.db.users.lock", timeout=0):
                held.setdefault(step, set()).add(False)
        except Timeout:
            held.setdefault(step, set()).add(True)

    def on_statement(_connection, _cursor, statement, *_):
        for step in "BEGIN IMMEDIATE", "wal_checkpoint":
            if step in statement:
                note(step)

    def on_commit(_):  # where SQLite checkpoints by itself
        note("commit")

    sa.event.listen(sa.Engine, "before_cursor_execute", on_statement)
    sa.event.listen(sa.Engine, "commit", on_commit)
    try:
        Admin.open().enroll("lab", people(range(2)), descriptors="sface")
        Admin.open().remove("lab", name(0))
    finally:
        sa.event.remove(sa.Engine, "before_cursor_execute", on_statement)
        sa.event.remove(sa.Engine, "commit", on_commit)
    assert held == {step: {has_race} for step in ("BEGIN IMMEDIATE", "wal_checkpoint", "commit")}
