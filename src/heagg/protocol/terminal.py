"""The terminal's half of a query: open a header, encrypt, then decrypt, check and unmask."""

import time
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from typing import Literal

import numpy as np
from numpy.typing import NDArray

from heagg.codes import Rule
from heagg.codes.rule import CLOSED, Probe
from heagg.errors import ProtocolError
from heagg.he.linear.key import SpareKey
from heagg.he.linear.polynomials import Polynomials
from heagg.he.linear.terminal import EncryptedVector, as_shares
from heagg.he.linear.wire import Shares
from heagg.he.terminal import EncryptedQuery
from heagg.protocol.encoding import pack
from heagg.protocol.header import Block, Header, SchemeName, rows_of, shape_of
from heagg.protocol.keys import TerminalKey, derive, seal, unseal, verify
from heagg.protocol.masks import BlockSecrets, Unmasker
from heagg.protocol.messages import Query
from heagg.protocol.timetable import open_timetable

# Masks are as large as the codes. Those of further blocks are made again for each query.
_KEPT_BLOCKS = 12
_MOST_BLOCKS_TO_KEEP_ANY = 48  # a larger group needs the memory for its hints, and gains little
_NO_RESULTS = np.zeros(0, np.int64)


def open_header(admin_public: bytes, group: str, signed: bytes) -> Header:
    header = verify(admin_public, Header, signed, f"the header of {group!r}")
    if header.name != group:
        raise ProtocolError(f"asked for the group {group!r}, and was given {header.name!r}")
    return header


def seal_rule(mask_key: bytes, rule: Rule) -> bytes:
    """Encrypt a group's thresholds for its terminals.

    Thresholds depend on the members, so they would let a server link two groups.
    """
    return seal(derive(mask_key, "rule"), rule.to_bytes())


def open_rule(mask_key: bytes, header: Header) -> Rule:
    return Rule.from_bytes(unseal(derive(mask_key, "rule"), header.sealed_rule, "the threshold"))


def seal_model_key(mask_key: bytes, model_key: bytes) -> bytes:
    """Encrypt the key of a group's model for its terminals.

    A model that was trained or calibrated on the members can give their faces away.
    """
    return seal(derive(mask_key, "model"), model_key)


def open_model(mask_key: bytes, header: Header, blob: bytes) -> bytes:
    if not header.sealed_model_key:
        return blob
    what = f"the model of {header.name!r}"
    return unseal(unseal(derive(mask_key, "model"), header.sealed_model_key, what), blob, what)


class OpenGroup:
    """One version of a group, as a terminal's key opens it.

    The linear step needs each block's `hints`, and only as the administrator signed them. What the
    `previous` version had of unchanged blocks is kept.
    """

    def __init__(self, key: TerminalKey, header: Header, previous: OpenGroup | None = None) -> None:
        self.header = header
        self.mask_key = key.mask_key(header)
        self.one_bit = any(each.one_bit for each in header.grants if each.terminal == key.public)
        self.rule = open_rule(self.mask_key, header)
        self._timetable = open_timetable(self.mask_key, header)
        self.rows = sum(block.rows for block in header.blocks)
        self.polynomials = Polynomials(key.admin_public, header.bits)
        self.hints: dict[Block, Shares] = {}
        self._kept: dict[Block, Unmasker] = {}
        if previous:
            self.hints = {b: previous.hints[b] for b in header.blocks if b in previous.hints}
            self._kept = {b: previous._kept[b] for b in header.blocks if b in previous._kept}

    def cutoffs(self, probe: Probe) -> NDArray[np.int64]:
        """The rule's cutoffs at this moment: a code outside its members' schedule is closed."""
        cutoffs = self.rule.cutoffs(probe).copy()
        cutoffs[self._timetable.closed_codes(time.time())] = CLOSED
        return cutoffs

    def unmaskers(self) -> Iterator[Unmasker]:
        for number, block in enumerate(self.header.blocks):
            unmasker = self._kept.get(block) or Unmasker(self._secrets(block))
            if number < _KEPT_BLOCKS and len(self.header.blocks) <= _MOST_BLOCKS_TO_KEEP_ANY:
                self._kept[block] = unmasker
            yield unmasker

    def scores(self, query: NDArray[np.int8], results: NDArray[np.int64]) -> NDArray[np.int64]:
        """The checked inner product with each code, from the result for each stored row."""
        scores, start = [results[:0]], 0
        for block, unmasker in zip(self.header.blocks, self.unmaskers(), strict=True):
            scores.append(unmasker.scores(query, results[start : start + block.rows]))
            start += block.rows
        return np.concatenate(scores)

    def _secrets(self, block: Block) -> BlockSecrets:
        bits, protection = self.header.bits, self.header.protection
        return BlockSecrets.derive(self.mask_key, block.nonce, block.codes, bits, protection)


@dataclass(frozen=True)
class BlockShare:
    """A terminal's share of each row's unmasked result, and the weights of the check rows."""

    values: Shares = field(repr=False)
    weights: NDArray[np.int64] = field(repr=False)


class LinearQuery:
    """One linear step against groups that have their hints. It ends once, in shares or scores.

    With the name of a `session`, it asks for the one-bit ending.
    """

    def __init__(
        self,
        groups: Sequence[OpenGroup],
        query: NDArray[np.int8],
        spare: SpareKey | None = None,
        session: bytes = b"",
    ) -> None:
        self._groups, self._query = groups, query
        self._hints = [g.hints[b] for g in groups for b in g.header.blocks if b in g.hints]
        if tuple(map(len, self._hints)) != rows_of([group.header for group in groups]):
            raise ProtocolError("a group lacks its hints", "`heagg rotate` makes them")
        self._encrypted = EncryptedVector(groups[0].polynomials, query, spare)
        self.ciphertext = self._encrypted.message if self._hints else b""
        self.request = _request(
            groups, "one bit" if session else "linear", self.ciphertext, session
        )

    def shares(self) -> list[BlockShare]:
        unmaskers = (unmasker for group in self._groups for unmasker in group.unmaskers())
        return [
            BlockShare(own + as_shares(unmasker.mask_terms(self._query)), unmasker.weights)
            for own, unmasker in zip(self._encrypted.shares(self._hints), unmaskers, strict=True)
        ]

    def scores(self, ciphertext: bytes) -> list[NDArray[np.int64]]:
        results = self._encrypted.decrypt(self._hints, ciphertext) if self._hints else _NO_RESULTS
        return _scores(self._groups, self._query, results)


class GroupQuery:
    """One query on the general path, from its `request` to its checked scores."""

    def __init__(
        self, groups: Sequence[OpenGroup], query: NDArray[np.int8], scheme: SchemeName
    ) -> None:
        self._groups, self._query = groups, query
        shape = shape_of([group.header for group in groups], scheme)
        self._encrypted = EncryptedQuery(shape, query) if shape else None
        self.request = _request(groups, scheme, self._encrypted.message if self._encrypted else b"")

    def scores(self, ciphertext: bytes) -> list[NDArray[np.int64]]:
        results = self._encrypted.decrypt(ciphertext) if self._encrypted else _NO_RESULTS
        return _scores(self._groups, self._query, results)


def freshness_request(groups: Sequence[OpenGroup]) -> bytes:
    """A query with no ciphertext, which asks only whether the headers are current."""
    return _request(groups, "bfv", b"")


def _scores(
    groups: Sequence[OpenGroup], query: NDArray[np.int8], results: NDArray[np.int64]
) -> list[NDArray[np.int64]]:
    scores = []
    for group in groups:
        scores.append(group.scores(query, results[: group.rows]))
        results = results[group.rows :]
    return scores


def _request(
    groups: Sequence[OpenGroup],
    scheme: Literal["linear", "one bit"] | SchemeName,
    ciphertext: bytes,
    session: bytes = b"",
) -> bytes:
    versions = {group.header.name: group.header.version for group in groups}
    return pack(Query(scheme, versions, ciphertext, session))
