"""The count of replies that failed their checks, which stops a terminal."""

import os

from heagg.client.home import Home
from heagg.errors import CheckError

MAX_FAILED_CHECKS = 3


class FailedChecks:
    """Counts the replies that failed their checks, across restarts.

    Each forged reply can tell a server one bit of a face, so a terminal allows few.
    """

    def __init__(self, home: Home) -> None:
        self._path = home.path / "failed-checks"  # one byte for each
        self._unrecorded = 0

    def count(self) -> int:
        try:
            return self._unrecorded + self._path.stat().st_size
        except FileNotFoundError:
            return self._unrecorded

    def refuse_if_too_many(self) -> None:
        if self.count() >= MAX_FAILED_CHECKS:
            raise CheckError(
                f"this terminal has stopped, after {MAX_FAILED_CHECKS} replies failed their checks",
                "have the server examined, then run `heagg terminal clear`",
            )

    def add(self) -> None:
        self._unrecorded += 1  # so that a full disk does not lift the limit
        with self._path.open("ab") as file:
            file.write(b"x")
            file.flush()
            os.fsync(file.fileno())
        self._unrecorded -= 1

    def clear(self) -> None:
        self._path.unlink(missing_ok=True)
        self._unrecorded = 0
