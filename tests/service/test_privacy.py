"""What the server loads, keeps, logs and sends."""

import re
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing

import pytest
import urllib3
from alembic.autogenerate import compare_metadata
from alembic.migration import MigrationContext

from heagg import Admin
from heagg.client.remote import RemoteServer
from heagg.errors import TokenError
from heagg.protocol.encoding import unpack_unverified
from heagg.protocol.header import Header
from heagg.store import Database, database
from heagg.store.tables import metadata
from tests.service.harness.middleman import Middleman
from tests.service.harness.processes import running_first
from tests.service.harness.sites import face, name

WATCH_SOCKETS = """
import sys
def tell(event, arguments):
    if event in ("socket.connect", "socket.sendto", "socket.sendmsg"):
        print("OUTWARD", arguments, file=sys.stderr)
sys.addaudithook(tell)
print("watching sockets", file=sys.stderr)
"""
NEVER_ON_A_SERVER = (
    "heagg.admin",
    "heagg.client",
    "heagg.people",
    "heagg.terminal",
    "heagg.codes",
    "heagg.faces",
    "heagg.he.comparison.terminal",
    "heagg.he.key",
    *(f"heagg.he.linear.{each}" for each in ("hints", "key", "terminal")),
    "heagg.he.terminal",
    *(f"heagg.protocol.{each}" for each in ("key", "masks", "roster", "terminal")),
    "cv2",
    "onnx",
    "PIL",
    "torch",
)


def files_of(site):
    return b"".join(path.read_bytes() for path in site.database.parent.glob("heagg.db*"))


def test_the_server_loads_no_key_or_face_code_and_sends_nothing(open_site, tmp_path, closed_after):
    collector = closed_after(Middleman(upstream=None))
    environment = running_first(tmp_path, WATCH_SOCKETS) | {
        "PYTHONVERBOSE": "1",
        # FastAPI acts on these unless told not to, and fails aloud where it lacks an exporter.
        "FASTAPI_OTEL_AUTO_CONFIGURE": "true",
        "OTEL_EXPORTER_OTLP_ENDPOINT": collector.url,
        **{f"OTEL_PYTHON_{each}_PROVIDER": "absent" for each in ("TRACER", "METER", "LOGGER")},
    }
    site = open_site(environment=environment)
    site.enroll("lab", [1])
    door = site.door("door", "lab")
    assert door.verify("lab", face(1))
    assert site.door("scoring", "lab", scores=True).verify("lab", face(1), scheme="ckks")
    site.server.process.terminate()  # exporters send what is left as they stop
    site.server.process.wait()

    loaded = re.findall(r"^import '([\w.]+)'", site.server.log, re.MULTILINE)
    assert {"heagg.he.server", "heagg.service.routes"} <= {*loaded}
    assert [module for module in loaded if module.startswith(NEVER_ON_A_SERVER)] == []
    assert "watching sockets" in site.server.log
    assert "OUTWARD" not in site.server.log
    assert collector.requests == []


def test_nothing_kept_or_logged_holds_a_member_a_face_or_a_token(site):
    site.enroll("secretive", [1, 2])
    door = site.door("door", "secretive")
    assert door.verify("secretive", face(1))
    site.admin.remove("secretive", name(2))
    with pytest.raises(TokenError):
        RemoteServer(site.url, site.token + "x").groups()

    with closing(Database(site.database)) as opened, opened.connect() as connection:
        rows = [
            row for table in metadata.sorted_tables for row in connection.execute(table.select())
        ]
    cells = [
        cell if isinstance(cell, bytes) else str(cell).encode() for row in rows for cell in row
    ]
    metrics = urllib3.request("GET", f"{site.url}/metrics").data
    everything = b"".join([*cells, site.server.log.encode(), metrics])
    assert b"secretive" in everything
    assert b"secretive" not in metrics
    secrets = [name(1), name(2), site.token, site.door_token("door"), f"{face(1)[0]:.8f}"[:-1]]
    for secret in [*map(str.encode, secrets), face(1)[:4].tobytes()]:
        assert secret not in everything


def test_the_migrations_give_today_s_tables(site):
    with closing(Database(site.database)) as opened, opened.connect() as connection:
        assert compare_metadata(MigrationContext.configure(connection), metadata) == []


def sample_of_roster(site):
    server = RemoteServer(site.url, site.token)
    header = unpack_unverified(Header, server.header("lab"), "the header")
    return server.blob("lab", header.blocks[0].roster)[8000:8032]


def test_a_removal_leaves_a_busy_server_s_sqlite_files(small_site):
    door = small_site.door("busy", "lab")
    with ThreadPoolExecutor(2) as pool:
        for leaver in (2, 3):
            assert (sample := sample_of_roster(small_site)) in files_of(small_site)
            queries = pool.map(door.verify, ["lab"] * 20, [face(1)] * 20)
            small_site.admin.remove("lab", name(leaver))
            assert sample not in files_of(small_site)
            assert all(queries)


def test_a_reader_that_delays_erasure_fails_no_removal(small_site, monkeypatch, caplog):
    monkeypatch.setattr(database, "_ERASE_SECONDS", 0)
    monkeypatch.setenv("HEAGG_DATABASE", str(small_site.database))
    with small_site.sql() as reader:
        reader.executescript("BEGIN; SELECT * FROM log")
        assert Admin.open(small_site.home).remove("lab", name(4)) == [name(4)]
    assert "deleted data stays" in caplog.text
