"""A small disk that really fills up. Only processes started with its `prefix` see it."""

import os
import subprocess
import tempfile
from contextlib import suppress
from pathlib import Path


class SmallDisk:
    def __init__(self, megabytes):
        self.path = Path(tempfile.mkdtemp(prefix="heagg-disk-"))
        is_root = os.geteuid() == 0
        own_user = [] if is_root else ["--map-current-user", "--keep-caps"]
        # The mount lasts as long as `cat` does, and so no longer than this process.
        script = f"mount -t tmpfs -o size={megabytes}m tmpfs {self.path} && echo mounted && cat"
        self._holder = subprocess.Popen(
            ["unshare", "--mount", *own_user, "sh", "-c", script],
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
        )
        assert self._holder.stdout.readline() == b"mounted\n", "this test needs mount namespaces"
        same_user = [] if is_root else ["--user", "--preserve-credentials"]
        self.prefix = ["nsenter", f"--target={self._holder.pid}", "--mount", *same_user]
        self._ballast = Path(f"/proc/{self._holder.pid}/root{self.path}/ballast")

    def fill(self, leaving):
        """By writing until it fails, as the database may write between a look and a write."""
        with self._ballast.open("wb", buffering=0) as ballast:
            with suppress(OSError):
                while True:
                    ballast.write(bytes(2**20))
            ballast.truncate(ballast.tell() - leaving)

    def free(self):
        self._ballast.unlink(missing_ok=True)

    def close(self):
        self._holder.communicate()
        self.path.rmdir()
