"""A group's header: all that the server may know of it, signed by the administrator."""

import time
from collections.abc import Sequence
from functools import lru_cache
from typing import Annotated, ClassVar, Literal

from msgspec import Meta

from heagg.errors import ProtocolError
from heagg.he import SCHEMES, Shape
from heagg.protocol.encoding import Bytes16, Bytes32, Name, Record, Version
from heagg.protocol.lineage import Lineage

CHECK_ROWS = 2
BLOCK_CODES = 256 - CHECK_ROWS  # a power of two of rows fills its replies exactly
MAX_BLOCKS = 512
MAX_COMPARED_BLOCKS = 128  # in a one-bit query, whose circuit has 848 bytes for each code
MAX_BITS = 16384
MAX_TERMINALS = 10_000

Protection = Literal["masked", "none"]
SchemeName = Literal["bfv", "ckks"]


class Block(Record, frozen=True):
    """Some codes and their check rows, with their part of the roster. It is written whole."""

    codes: Annotated[int, Meta(ge=1, le=BLOCK_CODES)]
    nonce: Bytes16
    operand: Bytes32
    roster: Bytes32
    hints: Bytes32 | None = None  # a block of format 1 has none, and no padding

    @property
    def rows(self) -> int:
        return self.codes + CHECK_ROWS


class Grant(Record, frozen=True, omit_defaults=True):
    """The group's mask key, wrapped to one terminal's public key, and that terminal's ending."""

    terminal: Bytes32
    wrapped_key: bytes
    one_bit: bool = False


class Header(Record, frozen=True):
    FORMAT: ClassVar[int] = 2

    name: Name
    version: Version
    expires: Version | None
    epoch: Bytes16
    directory: Version
    protection: Protection
    bits: Annotated[int, Meta(ge=1, le=MAX_BITS)]
    members: Version
    network: Bytes32
    model: Bytes32
    settings: Bytes32
    sealed_rule: bytes
    blocks: Annotated[tuple[Block, ...], Meta(max_length=MAX_BLOCKS)]
    grants: Annotated[tuple[Grant, ...], Meta(max_length=MAX_TERMINALS + 1)]
    sealed_model_key: bytes = b""  # without one, the model is stored as it is
    sealed_timetable: bytes = b""  # without one, every code is always open
    takes_badges: bool = False
    lineage: Lineage | None = None

    @property
    def codes(self) -> int:
        return sum(block.codes for block in self.blocks)

    @property
    def has_expired(self) -> bool:
        return self.expires is not None and self.expires <= time.time()

    @property
    def has_hints(self) -> bool:
        """Whether the group can take the linear step. It can after any change."""
        return all(block.hints for block in self.blocks)

    @property
    def terminal_blobs(self) -> set[bytes]:
        """The hashes of what a terminal may fetch. It could unmask the rows, so never those."""
        return {self.model, *(block.hints for block in self.blocks if block.hints)}

    @property
    def blobs(self) -> set[bytes]:
        """The hashes of everything else that the store keeps for this group."""
        of_blocks = (each for block in self.blocks for each in (block.operand, block.roster))
        return {self.settings, *self.terminal_blobs, *of_blocks}


_shape = lru_cache(Shape)  # choosing the cut takes a thirtieth of a small query


def rows_of(headers: Sequence[Header]) -> tuple[int, ...]:
    """The rows in each block of one query against these groups."""
    rows = tuple(block.rows for header in headers for block in header.blocks)
    if len({header.bits for header in headers}) > 1:
        raise ProtocolError("the groups of one query must have codes of one width")
    if len(rows) > MAX_BLOCKS:
        raise ProtocolError(f"one query covers at most {MAX_BLOCKS} blocks, not {len(rows)}")
    return rows


def compared_blocks(headers: Sequence[Header]) -> tuple[tuple[int, ...], ...]:
    """The codes in each block of a one-bit query, for each of its groups that has any."""
    if (blocks := len(rows_of(headers))) > MAX_COMPARED_BLOCKS:
        raise ProtocolError(
            f"a one-bit query covers at most {MAX_COMPARED_BLOCKS} blocks, not {blocks}"
        )
    return tuple(tuple(block.codes for block in each.blocks) for each in headers if each.blocks)


def shape_of(headers: Sequence[Header], scheme: SchemeName) -> Shape | None:
    """How a query on the general path is cut, or None if the groups are all empty."""
    rows = rows_of(headers)
    return _shape(headers[0].bits, rows, SCHEMES[scheme], modular=True) if rows else None
