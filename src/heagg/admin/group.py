"""A whole group in the administrator's hands: read from a server, and written back."""

import os
import time
from collections.abc import Iterable
from dataclasses import dataclass

import numpy as np
from msgspec.structs import replace

from heagg.admin.blocks import block_blobs, stored_codes
from heagg.codes import Layout, Member, Model, Rule, encode, fit_rule
from heagg.codes.model import MAX_QUERY_NORM
from heagg.codes.offset import Offset
from heagg.errors import InputError
from heagg.faces import Progress
from heagg.he.comparison.circuit import open_codes
from heagg.protocol import roster
from heagg.protocol.directory import Directory, TerminalEntry
from heagg.protocol.encoding import check_digest, digest
from heagg.protocol.header import (
    BLOCK_CODES,
    MAX_BITS,
    MAX_BLOCKS,
    MAX_COMPARED_BLOCKS,
    Block,
    Header,
    Protection,
)
from heagg.protocol.keys import AdminKey, grant
from heagg.protocol.masks import BlockSecrets
from heagg.protocol.messages import Server
from heagg.protocol.roster import GroupSettings
from heagg.protocol.terminal import seal_model_key, seal_rule
from heagg.protocol.timetable import seal_timetable


@dataclass(frozen=True)
class Group:
    """A group's model, settings and members.

    `stored` is the header that it, or the group that it is a draft of, was read from.
    """

    model: Model
    protection: Protection
    settings: GroupSettings
    layout: Layout
    stored: Header | None = None

    @property
    def members(self) -> list[Member]:
        return self.layout.members

    @property
    def version(self) -> int:
        return self.stored.version if self.stored else 0

    def is_set_up_as(self, other: Group) -> bool:
        mine = (self.model.data, self.protection, self.settings)
        return mine == (other.model.data, other.protection, other.settings)

    def fit_rule(self) -> Rule:
        return fit_rule(self.model, self.layout, self.settings.far)


def read_group(server: Server, key: AdminKey, header: Header, model: Model) -> Group:
    roster_key, settings = key.roster_key(header.epoch), read_settings(server, key, header)
    codes = tuple(
        code
        for block in header.blocks
        for code in roster.open_members(
            roster_key, block.nonce, _blob(server, header, block.roster), model.descriptor.dimension
        )
    )
    return Group(
        model,
        header.protection,
        settings,
        Layout(codes, Offset.from_bytes(settings.layout_state)),
        header,
    )


def read_settings(server: Server, key: AdminKey, header: Header) -> GroupSettings:
    sealed = _blob(server, header, header.settings)
    return roster.open_settings(key.roster_key(header.epoch), sealed)


def _blob(server: Server, header: Header, expected: bytes) -> bytes:
    data = server.blob(header.name, expected)
    return check_digest(data, expected, f"the roster of {header.name!r}")


def recipients(key: AdminKey, directory: Directory, name: str) -> dict[bytes, bool]:
    """The public keys of the terminals that may open a group, and whether each gets one bit."""
    listed = {each.public_key: each.one_bit for each in directory.terminals if name in each.groups}
    return listed | {key.terminal.public: False}


def is_granted_as_listed(key: AdminKey, directory: Directory, header: Header) -> bool:
    """Whether a group's key is with exactly the listed terminals, each with its listed ending."""
    granted = {each.terminal: each.one_bit for each in header.grants}
    return granted == recipients(key, directory, header.name)


def require_comparable(name: str, model: Model, rule: Rule) -> None:
    """Refuse a group that the one-bit ending cannot decide."""
    if len(rule.thresholds) > (most := MAX_COMPARED_BLOCKS * BLOCK_CODES):
        raise InputError(
            f"{name!r} may have at most {most:,} codes while a terminal learns only yes or no",
            "split the group, or give its terminals --scores",
        )
    heaviest_query = min(model.bits * model.query_bound, MAX_QUERY_NORM)
    open_codes(rule.thresholds.astype(np.int64), heaviest_query)


def require_trust(
    name: str, model: Model, takes_badges: bool, terminals: Iterable[TerminalEntry]
) -> None:
    """Refuse a group to a terminal that could get face templates or badges out of it."""
    for terminal in (each for each in terminals if name in each.groups):
        if takes_badges and not terminal.one_bit:
            raise InputError(
                f"the terminal {terminal.name!r} sees scores, so could list the badges of {name!r}",
                "a group that takes badges is for terminals that learn only yes or no",
            )
        if model.network.holds_templates and not terminal.trusted_with_faces:
            raise InputError(
                f"the model for {name!r} holds the face templates of those it was trained on, "
                f"and the terminal {terminal.name!r} could read them",
                "train it with --epsilon, or pass --trust-with-faces to `heagg terminal add` or "
                "`change` if that terminal may hold their faces",
            )


def stage_group(
    server: Server,
    key: AdminKey,
    directory: Directory,
    name: str,
    version: int,
    group: Group,
    rule: Rule,
    base: Group | None,
    progress: Progress | None = None,
) -> Header:
    """Send what differs from `base`, and give the header to commit. No base means new keys."""

    def stage(data: bytes) -> bytes:
        server.stage(name, data)
        return digest(data)

    model, layout, terminals = group.model, group.layout, recipients(key, directory, name)
    _refuse_oversize(group)
    require_trust(name, model, group.settings.takes_badges, directory.terminals)
    if any(terminals.values()):
        require_comparable(name, model, rule)
    old = base.stored if base else None
    if old and (
        old.protection != group.protection or {g.terminal for g in old.grants} - terminals.keys()
    ):
        old = None  # whoever has lost access still holds the old key
    epoch = old.epoch if old else os.urandom(16)
    mask_key, roster_key = key.mask_key(epoch), key.roster_key(epoch)
    if base and (base.model.network_hash, base.layout.offset) != (
        model.network_hash,
        layout.offset,
    ):
        base = None  # no code stays the same

    blocks = []
    for number, start in enumerate(range(0, len(layout.codes), BLOCK_CODES)):
        codes = layout.codes[start : start + BLOCK_CODES]
        if (
            base
            and old
            and old.has_hints
            and codes == base.layout.codes[start : start + BLOCK_CODES]
        ):
            blocks.append(old.blocks[number])
            continue
        nonce = os.urandom(16)
        secrets = BlockSecrets.derive(mask_key, nonce, len(codes), model.bits, group.protection)
        known = stored_codes(server, key, base.stored, base.layout, number) if base else {}
        fresh = iter(
            encode(model, layout, [n for n, c in enumerate(codes, start) if c not in known])
        )
        encoded = np.array([known[code] if code in known else next(fresh) for code in codes])
        operand, hints = block_blobs(key.public, secrets, encoded)
        sealed = roster.seal_members(roster_key, nonce, codes)
        blocks.append(Block(len(codes), nonce, stage(operand), stage(sealed), stage(hints)))
        if progress:
            progress(start + len(codes), len(layout.codes))

    settings = replace(group.settings, layout_state=layout.offset.to_bytes())
    model_key, sealed_model = key.seal_model(model.data)
    return Header(
        name=name,
        version=version,
        expires=int(time.time()) + settings.valid_seconds if settings.valid_seconds else None,
        epoch=epoch,
        directory=directory.version,
        protection=group.protection,
        bits=model.bits,
        members=len(group.members),
        network=model.network_hash,
        model=old.model if old and old.model == digest(sealed_model) else stage(sealed_model),
        settings=stage(roster.seal_settings(roster_key, settings)),
        sealed_rule=seal_rule(mask_key, rule),
        blocks=tuple(blocks),
        grants=tuple(grant(each, mask_key, epoch, terminals[each]) for each in sorted(terminals)),
        sealed_model_key=seal_model_key(mask_key, model_key),
        takes_badges=settings.takes_badges,
        sealed_timetable=seal_timetable(mask_key, layout, settings.time_zone),
    )


def _refuse_oversize(group: Group) -> None:
    if len(group.layout.codes) > MAX_BLOCKS * BLOCK_CODES:
        raise InputError(f"a group has at most {MAX_BLOCKS * BLOCK_CODES:,} codes", "split it")
    if group.model.bits > MAX_BITS:
        raise InputError(f"a code has at most {MAX_BITS:,} bits, not {group.model.bits:,}")
