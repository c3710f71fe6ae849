"""A private PostgreSQL cluster, on a socket in a folder of its own."""

import os
import shutil
import signal
import subprocess
import tempfile
import textwrap
import uuid
from contextlib import contextmanager
from pathlib import Path

import psycopg

from tests.service.harness.processes import kill_with_children, wait_until

_SETTINGS = ["listen_addresses=", "shared_buffers=16MB", "dynamic_shared_memory_type=mmap"]
# PostgreSQL refuses to run as root.
_AS_NOBODY = ["setpriv", "--reuid=65534", "--regid=65534", "--clear-groups"]


def installed(program):
    debian = [*sorted(Path("/usr/lib/postgresql").glob("*/bin"), reverse=True), "/usr/sbin"]
    folders = [os.environ["PATH"], *debian, Path(__file__).parents[3] / ".cache/postgres/bin"]
    found = shutil.which(program, path=os.pathsep.join(map(str, folders)))
    assert found, f"{program} is missing: run tests/service/harness/install-postgres.sh"
    return found


class Cluster:
    """With a `disk`, the data and the write-ahead log are on it."""

    def __init__(self, disk=None, port=5432):
        self._folder = Path(tempfile.mkdtemp(prefix="heagg-postgres-"))
        self._data = (disk.path if disk else self._folder) / "data"
        self._prefix, self.process = list(disk.prefix if disk else ()), None
        self._port = port
        if os.geteuid() == 0:
            os.chown(self._folder, 65534, 65534)
            self._prefix += _AS_NOBODY
        options = ["--username=heagg", "--auth=trust", "--no-locale", "--encoding=utf8"]
        assert self._run("initdb", *options, "--no-sync", "--wal-segsize=1").wait() == 0, self.log

    def start(self, *more):
        settings = (f"--{setting}" for setting in (*_SETTINGS, *more))
        self.process = self._run("postgres", "-k", self._folder, f"--port={self._port}", *settings)
        wait_until(self._is_ready, "PostgreSQL is up")
        return self

    def keep(self, name, data):
        """Write a file that the cluster alone can read, and give its path."""
        path = self._folder / name
        path.write_bytes(data)
        path.chmod(0o600)
        shutil.chown(path, self._folder.stat().st_uid)
        return path

    @contextmanager
    def pooled(self, url):
        """Give the same database's URL through a PgBouncer that pools by transaction."""
        settings = f"""
            [databases]
            * = host={self._folder} port={self._port} user=heagg
            [pgbouncer]
            unix_socket_dir = {self._folder}
            auth_type = any
            pool_mode = transaction
            default_pool_size = 2
            server_round_robin = 1
        """
        file = self.keep("pgbouncer.ini", textwrap.dedent(settings).encode())
        with subprocess.Popen([*self._prefix, installed("pgbouncer"), "--quiet", file]) as pooler:
            try:
                wait_until((self._folder / ".s.PGSQL.6432").exists, "PgBouncer is up")
                yield url.replace(f"port={self._port}", "port=6432")
            finally:
                pooler.kill()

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
        return f"postgresql://heagg@/{database}?host={self._folder}&port={self._port}"

    def _run(self, program, *options):
        command = [*self._prefix, installed(program), "-D", self._data, *options]
        with (self._folder / "log").open("ab") as log:
            return subprocess.Popen(command, cwd=self._folder, stdout=log, stderr=log)

    def _is_ready(self):
        assert self.process.poll() is None, self.log
        try:
            psycopg.connect(self._url("postgres")).close()
        except psycopg.OperationalError:
            return False
        return True
