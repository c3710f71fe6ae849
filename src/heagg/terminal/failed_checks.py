"""The counts of replies that failed their checks and of those that never came."""

import os
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from heagg.client.home import Home
from heagg.errors import CheckError

MAX_FAILED_CHECKS = 3


class Tally:
    """Counts events across restarts, as the bytes of a file."""

    def __init__(self, path: Path) -> None:
        self._path, self._unrecorded = path, 0

    def count(self) -> int:
        try:
            return self._unrecorded + self._path.stat().st_size
        except FileNotFoundError:
            return self._unrecorded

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


class FailedChecks(Tally):
    """Counts failed checks, and stops the terminal: each can tell a server one bit of a face."""

    def __init__(self, home: Home) -> None:
        super().__init__(home.path / "failed-checks")

    def refuse_if_too_many(self) -> None:
        if self.count() >= MAX_FAILED_CHECKS:
            raise CheckError(
                f"this terminal has stopped, after {MAX_FAILED_CHECKS} replies failed their checks",
                "have the server examined, then run `heagg terminal clear`",
            )

    @contextmanager
    def counting(self) -> Iterator[None]:
        """Count a check that fails. A server can hold many replies back, so look again first."""
        self.refuse_if_too_many()
        try:
            yield
        except CheckError:
            self.add()
            raise


def missing_outcomes(home: Home) -> Tally:
    """Count the garbled circuits that got no answer. Silence can hide a failed forgery."""
    return Tally(home.path / "missing-outcomes")
