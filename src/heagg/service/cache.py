"""Parsed headers and prepared codes: all that a worker remembers between queries."""

import threading

from cachetools import LRUCache

from heagg.he.linear.server import PaddedRows
from heagg.he.server import Operand
from heagg.protocol.header import Header
from heagg.protocol.messages import MAX_GROUPS

DEFAULT_CACHE_BYTES = 2 * 2**30

type Prepared = Operand | PaddedRows
OperandKey = tuple[str, bytes, str, int]  # the group, the block's hash, the scheme and the cut


class Cache:
    def __init__(self, max_bytes: int = DEFAULT_CACHE_BYTES) -> None:
        self._lock, self.preparing = threading.Lock(), threading.Lock()
        self._headers: LRUCache[str, Header] = LRUCache(MAX_GROUPS)
        self._operands: LRUCache[OperandKey, Prepared] = LRUCache(
            max_bytes, getsizeof=lambda operand: operand.nbytes
        )

    def header(self, group: str) -> Header | None:
        with self._lock:
            return self._headers.get(group)

    def replace(self, group: str, header: Header | None) -> None:
        """Keep a group's new header, and drop the codes that it no longer has."""
        kept = {block.operand for block in header.blocks} if header else set()
        with self._lock:
            if header:
                self._headers[group] = header
            else:
                self._headers.pop(group, None)
            for key in [key for key in self._operands if key[0] == group and key[1] not in kept]:
                del self._operands[key]

    def operand(self, key: OperandKey) -> Prepared | None:
        with self._lock:
            return self._operands.get(key)

    def keep(self, key: OperandKey, operand: Prepared) -> None:
        """Keep a prepared block, unless it is larger than the whole cache."""
        if operand.nbytes <= self._operands.maxsize:
            with self._lock:
                self._operands[key] = operand
