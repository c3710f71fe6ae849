"""A group as it is about to be: with new settings, and its members placed in codes."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import get_args

import msgspec
import numpy as np

from heagg.admin.group import Group
from heagg.codes import Layout, Member, Model, arrange
from heagg.codes.layout import check_members_per_code
from heagg.errors import InputError
from heagg.people.badges import require_own_badges
from heagg.people.details import Schedule
from heagg.people.schedules import local_time
from heagg.protocol.header import Protection
from heagg.protocol.roster import GroupSettings

DEFAULTS = GroupSettings(far=0.001, members_per_code=4, valid_seconds=None, layout_state=b"")
_MAX_VALID_DAYS = 36_500
_ALWAYS = Schedule()


@dataclass(frozen=True)
class Options:
    """The settings that a change asks for.

    None keeps the group's setting, or takes the default in a new group.
    """

    model: Model | None = None
    far: float | None = None
    members_per_code: int | None = None
    protection: Protection | None = None
    valid_days: float | None = None
    time_zone: str | None = None
    badges: bool = False  # a group that takes badges never stops

    def __post_init__(self) -> None:
        if self.far is not None and not 0 < self.far < 1:
            raise InputError(f"a false-accept rate is between 0 and 1, not {self.far}")
        if self.members_per_code is not None:
            check_members_per_code(self.members_per_code)
        if self.protection not in (None, *get_args(Protection)):
            raise InputError(f"the protection is masked or none, not {self.protection!r}")
        if self.valid_days is not None and not 0 <= self.valid_days <= _MAX_VALID_DAYS:
            raise InputError(f"a group is valid for 0 (no limit) to {_MAX_VALID_DAYS:,} days")
        local_time(self.time_zone or "", 0)

    def applied(self, old: Group | None) -> Group:
        group = old or Group(self.model or Model.default(), "masked", DEFAULTS, Layout(()))
        changes: dict[str, object] = {}
        if self.far is not None:
            changes["far"] = float(self.far)
        if self.members_per_code is not None:
            changes["members_per_code"] = int(self.members_per_code)
        if self.valid_days is not None:
            changes["valid_seconds"] = int(np.ceil(self.valid_days * 86_400)) or None
        if self.badges:
            changes["takes_badges"] = True
        if self.time_zone:
            changes["time_zone"] = self.time_zone
        return replace(
            group,
            model=self.model or group.model,
            protection=self.protection or group.protection,
            settings=msgspec.structs.replace(group.settings, **changes),
        )


def rearranged(group: Group, members: Sequence[Member], old: Group | None) -> Group:
    """Place `members` in codes.

    Members keep their codes, unless the network or the size of a code has changed.
    """
    if not group.settings.time_zone and any(m.details.schedule != _ALWAYS for m in members):
        from tzlocal import get_localzone_name

        # A terminal's own zone is often left at UTC, so the administrator's goes with the group.
        group = Options(time_zone=get_localzone_name() or "UTC").applied(group)
    if group.settings.takes_badges:
        require_own_badges((member.name, member.details.badge) for member in members)
        if group.protection == "none":
            raise InputError("a server could find the badges in bare codes", "leave them masked")
    size = group.settings.members_per_code
    previous = None
    if old and old.model.network_hash == group.model.network_hash:
        previous = old.layout if old.settings.members_per_code == size else None
    return replace(group, layout=arrange(group.model, members, size, previous))
