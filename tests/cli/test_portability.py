"""The main job, in processes that lack the calls and the encoding that Linux has."""

import pytest

from tests.service.harness.processes import ServerProcess, running_first

ELSEWHERE = """
import os
for name in "fork register_at_fork sched_getaffinity memfd_create killpg".split():
    vars(os).pop(name, None)
access = os.access
os.access = lambda path, *more, **options: path != "/dev/shm" and access(path, *more, **options)
"""


@pytest.fixture
def server(tmp_path):
    environment = running_first(tmp_path, ELSEWHERE) | {
        "PYTHONIOENCODING": "cp1252",
        "TMPDIR": str(tmp_path),
    }
    process = ServerProcess(tmp_path / "server", tmp_path / "heagg.db", environment=environment)
    yield process.start()
    process.close()


def test_serving_enrolling_and_verifying(server, faces, tmp_path):
    assert list(tmp_path.glob("heagg-metrics-*"))
    token = server.beside("token", "create", "ops")
    server.environment |= {"HEAGG_SERVER": server.url, "HEAGG_TOKEN": token}
    photos = sorted((faces / "strangers").iterdir())
    assert server.beside("enroll", "研究室", *photos[:2]).startswith(r"\u7814\u7a76\u5ba4: 2 added")
    assert server.beside("verify", "研究室", photos[0]).startswith("accepted")
