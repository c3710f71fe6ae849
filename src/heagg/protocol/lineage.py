"""The chain of versions behind a signed record. Whoever has seen one branch refuses the others."""

import secrets
import time
from typing import Annotated, NamedTuple, Protocol

from msgspec import Meta

from heagg.protocol.encoding import Record, Version

MAX_ANCESTORS = 2**16
_RANDOM_STEP = 2**24


class Lineage(Record, frozen=True):
    """When a chain was started, in Unix microseconds, and its earlier versions in rising order."""

    origin: Version
    ancestors: Annotated[tuple[Version, ...], Meta(max_length=MAX_ANCESTORS)]


class Chained(Protocol):
    """A header or a directory. One from the first release has no lineage."""

    @property
    def version(self) -> int: ...
    @property
    def lineage(self) -> Lineage | None: ...


class ChainPosition(NamedTuple):
    """What a machine keeps of the last record that it accepted. A later record sorts higher."""

    origin: int = 0
    version: int = 0
    time: int = 0  # when it was written, as far as this machine can tell

    @classmethod
    def of(cls, record: Chained) -> ChainPosition:
        # A version from the future shows a wrong clock, which must not outlast a restore.
        return cls(_lineage(record).origin, record.version, min(record.version, _now()))

    def leads_to(self, record: Chained) -> bool:
        """Whether a record is this one, descends from it, or is in a chain started since."""
        lineage = _lineage(record)
        if self.version == record.version or self.version in lineage.ancestors:
            return lineage.origin >= self.origin
        return lineage.origin > self.horizon

    @property
    def horizon(self) -> int:
        """The time after which a new chain must start, to overrule this record."""
        # A time from the future was noted by this machine's own clock, before it was put right.
        return max(self.origin, self.time) if self.time <= _now() else self.origin


def continue_chain(parent: Chained) -> tuple[int, Lineage]:
    """Give the version and lineage of the record that replaces `parent`."""
    origin, ancestors = _lineage(parent).origin, (*_lineage(parent).ancestors, parent.version)
    return _version_after(parent.version), Lineage(origin, ancestors[-MAX_ANCESTORS:])


def start_chain(*earlier: ChainPosition) -> tuple[int, Lineage]:
    """Give the version and lineage of a record that overrules all that came before it."""
    origin = max(_now(), *(each.horizon + 1 for each in earlier))
    ancestors = sorted({each.version for each in earlier})
    return _version_after(max(origin - 1, *ancestors)), Lineage(origin, tuple(ancestors))


def _lineage(record: Chained) -> Lineage:
    return record.lineage or Lineage(record.version, ())


def _version_after(version: int) -> int:
    """Give the time or, if the clock is behind, a number that no other branch will draw."""
    return now if (now := _now()) > version else version + 1 + secrets.randbelow(_RANDOM_STEP)


def _now() -> int:
    return time.time_ns() // 1000
