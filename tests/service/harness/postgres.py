"""A private PostgreSQL cluster, on a socket in a folder of its own."""

import os
import shutil
import signal
import subprocess
import tempfile
import uuid
from pathlib import Path

import psycopg

from tests.service.harness.processes import kill_with_children, wait_until

_SETTINGS = ["listen_addresses=", "shared_buffers=16MB", "dynamic_shared_memory_type=mmap"]
# PostgreSQL refuses to run as root.
_AS_NOBODY = ["setpriv", "--reuid=65534", "--regid=65534", "--clear-groups"]


def binaries():
    debian = sorted(Path("/usr/lib/postgresql").glob("*/bin"), reverse=True)
    folders = [os.environ["PATH"], *debian, Path(__file__).parents[3] / ".cache/postgres/bin"]
    initdb = shutil.which("initdb", path=os.pathsep.join(map(str, folders)))
    assert initdb, "PostgreSQL is missing: run tests/service/harness/install-postgres.sh"
    return Path(initdb).parent


class Cluster:
    """With a `disk`, the data and the write-ahead log are on it."""

    def __init__(self, disk=None):
        self._folder = Path(tempfile.mkdtemp(prefix="heagg-postgres-"))
        self._data = (disk.path if disk else self._folder) / "data"
        self._prefix, self.process = list(disk.prefix if disk else ()), None
        if os.geteuid() == 0:
            os.chown(self._folder, 65534, 65534)
            self._prefix += _AS_NOBODY
        options = ["--username=heagg", "--auth=trust", "--no-locale", "--encoding=utf8"]
        assert self._run("initdb", *options, "--no-sync", "--wal-segsize=1").wait() == 0, self.log

    def start(self):
        settings = (f"--{setting}" for setting in _SETTINGS)
        self.process = self._run("postgres", "-k", self._folder, *settings)
        wait_until(self._is_ready, "PostgreSQL is up")
        return self

    def kill(self):
        kill_with_children(self.process)

    def close(self):
        if self.process:
            self.process.send_signal(signal.SIGQUIT)
            self.process.wait()
        shutil.rmtree(self._folder)

    def new_database(self):
        name = f"test_{uuid.uuid4().hex}"
        with psycopg.connect(self._url("postgres"), autocommit=True) as connection:
            connection.execute(f"CREATE DATABASE {name}")
        return self._url(name)

    @property
    def log(self):
        return (self._folder / "log").read_text()

    def _url(self, database):
        return f"postgresql://heagg@/{database}?host={self._folder}"

    def _run(self, program, *options):
        command = [*self._prefix, binaries() / program, "-D", self._data, *options]
        with (self._folder / "log").open("ab") as log:
            return subprocess.Popen(command, cwd=self._folder, stdout=log, stderr=log)

    def _is_ready(self):
        assert self.process.poll() is None, self.log
        try:
            psycopg.connect(self._url("postgres")).close()
        except psycopg.OperationalError:
            return False
        return True
