"""A real `heagg serve`, and what it takes to start, wait for and kill a process."""

import os
import re
import shutil
import socket
import subprocess
import sys
import time
from contextlib import suppress
from pathlib import Path

import psutil

PATIENCE = 120  # seconds; only a failing test waits this long


def wait_until(condition, what):
    deadline = time.monotonic() + PATIENCE
    while not condition():
        assert time.monotonic() < deadline, f"gave up waiting until {what}"
        time.sleep(0.02)


def is_gone(process):
    try:  # a zombie's other threads may still hold its port
        return process.status() == psutil.STATUS_ZOMBIE and process.num_threads() == 1
    except psutil.NoSuchProcess:
        return True


def kill_with_children(process):
    if process.poll() is not None:
        return
    parent = psutil.Process(process.pid)
    parent.suspend()  # or it would replace them
    halted = (psutil.STATUS_STOPPED, psutil.STATUS_ZOMBIE)
    wait_until(lambda: parent.status() in halted, "it can start no more children")
    family = [*parent.children(recursive=True), parent]
    for each in family:
        with suppress(psutil.NoSuchProcess):
            each.kill()
    process.wait()
    wait_until(lambda: all(map(is_gone, family)), "the killed processes are gone")


def reserved_port():
    """Bound and not listening: it refuses connections, and only our own server can take it."""
    holder = socket.socket()
    holder.setsockopt(socket.SOL_SOCKET, socket.SO_REUSEADDR, 1)
    holder.bind(("127.0.0.1", 0))
    return holder


def running_first(folder, code):
    """An environment in which every Python process runs `code` as it starts."""
    (folder / "sitecustomize.py").write_text(code)
    return {"PYTHONPATH": os.pathsep.join(filter(None, [str(folder), os.getenv("PYTHONPATH")]))}


class ServerProcess:
    def __init__(self, folder, database, *options, workers=1, environment=(), prefix=()):
        folder.mkdir(parents=True, exist_ok=True)
        self._holder = reserved_port()
        self.port = self._holder.getsockname()[1]
        self.url = f"http{'s' if '--tls-cert' in options else ''}://127.0.0.1:{self.port}"
        self._log, self._workers = folder / "server.log", workers
        self.prefix, self._options = prefix, ["--port", self.port, "--workers", workers, *options]
        settings = {"HEAGG_HOME": str(folder), "HEAGG_DATABASE": str(database)}
        self.environment = {**os.environ, "OMP_NUM_THREADS": "1", **settings, **dict(environment)}
        self.process = None

    def start(self):
        earlier = len(self.log)
        with self._log.open("ab") as log:
            self.process = subprocess.Popen(
                self._command("serve", *self._options), env=self.environment, stdout=log, stderr=log
            )
        wait_until(lambda: self._is_ready(self.log[earlier:]), "the server is up")
        return self

    def beside(self, *words):
        """The output of a command run on the server's machine."""
        command = self._command(*words)
        return subprocess.check_output(command, env=self.environment, text=True).strip()

    def kill(self):
        kill_with_children(self.process)
        for folder in self.metrics_folders:
            shutil.rmtree(folder)

    def close(self):
        if self.process:
            self.kill()
        self._holder.close()

    @property
    def log(self):
        return self._log.read_text() if self._log.exists() else ""

    @property
    def workers(self):
        pids = re.findall(r"Started server process \[(\d+)\]", self.log)
        return [psutil.Process(int(pid)) for pid in pids[-self._workers :]]

    @property
    def metrics_folders(self):
        return list(Path("/dev/shm").glob(f"heagg-metrics-{self.process.pid}-*"))

    def _command(self, *words):
        return list(map(str, [*self.prefix, sys.executable, "-m", "heagg", *words]))

    def _is_ready(self, log):
        assert self.process.poll() is None, log
        if log.count("Started server process") < self._workers:
            return False
        with socket.socket() as probe:
            return probe.connect_ex(("127.0.0.1", self.port)) == 0
