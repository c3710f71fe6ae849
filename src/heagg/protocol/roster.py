"""What only the administrator can read: the members, and how the group was set up."""

from collections.abc import Sequence

import numpy as np

from heagg.codes import Member
from heagg.people.details import Details
from heagg.protocol.encoding import Record
from heagg.protocol.keys import derive
from heagg.protocol.padding import open_padded, seal_padded


class _Row(Record, frozen=True, array_like=True, omit_defaults=True):
    name: str
    descriptors: bytes
    details: Details = Details()


class GroupSettings(Record, frozen=True, omit_defaults=True):
    far: float
    members_per_code: int
    valid_seconds: int | None
    layout_state: bytes
    takes_badges: bool = False
    time_zone: str = ""  # of the members' schedules
    kept_out: frozenset[frozenset[bytes]] = frozenset()  # keyed hashes, for each erased person


def seal_settings(roster_key: bytes, settings: GroupSettings) -> bytes:
    return seal_padded(derive(roster_key, "settings"), settings)


def open_settings(roster_key: bytes, sealed: bytes) -> GroupSettings:
    return open_padded(
        derive(roster_key, "settings"), sealed, GroupSettings, "the group's settings"
    )


def seal_members(roster_key: bytes, nonce: bytes, codes: Sequence[Sequence[Member]]) -> bytes:
    rows = [
        [_Row(m.name, m.descriptors.astype("<f4").tobytes(), m.details) for m in code]
        for code in codes
    ]
    return seal_padded(derive(roster_key, "members", nonce), rows)


def open_members(
    roster_key: bytes, nonce: bytes, sealed: bytes, dimension: int
) -> list[tuple[Member, ...]]:
    key = derive(roster_key, "members", nonce)
    return [
        tuple(
            Member(r.name, np.frombuffer(r.descriptors, "<f4").reshape(-1, dimension), r.details)
            for r in code
        )
        for code in open_padded(key, sealed, list[list[_Row]], "the roster")
    ]
