"""Groups as they are at this moment: their headers, blobs and prepared blocks."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from typing import cast

from heagg.errors import ConflictError, ProtocolError, no_such_group
from heagg.he import Shape
from heagg.he.linear.server import PaddedRows
from heagg.he.server import Operand
from heagg.protocol.encoding import unpack_unverified
from heagg.protocol.header import Block, Header, rows_of
from heagg.protocol.messages import Query
from heagg.protocol.server import stored_block
from heagg.service.cache import Cache, Prepared
from heagg.store import Database, groups


@dataclass(frozen=True)
class CurrentGroups:
    database: Database
    cache: Cache

    def header(self, group: str) -> Header:
        """Give the header, after asking the database, so that a removal holds on every worker."""
        found = self.database.first(groups.VERSION_BY_NAME, name=group)
        if found is None:
            self.cache.replace(group, None)
            raise no_such_group(group)
        header = self.cache.header(group)
        if header is None or header.version != found[0]:
            what = f"the header of {group!r}"
            header = unpack_unverified(Header, self.signed_header(group), what)
            if header.name != group:
                raise ProtocolError(f"{what} is damaged, or is another group's")
            self.cache.replace(group, header)
        return header

    def signed_header(self, group: str) -> bytes:
        with self.database.connect() as connection:
            signed = groups.header(connection, group)
        if signed is None:
            raise no_such_group(group)
        return signed

    def blob(self, group: str, digest: bytes) -> bytes:
        with self.database.connect() as connection:
            data = groups.blob(connection, group, digest)
        if data is None:
            raise ConflictError(f"a part of {group!r} is missing from the store")
        return data

    def newer_headers(self, query: Query, headers: list[Header]) -> dict[str, bytes]:
        """Give the signed header of each group that is not at the version that the query names."""
        changed = (header.name for header in headers if header.version != query.groups[header.name])
        return {name: self.signed_header(name) for name in changed}

    def padded_blocks(self, headers: list[Header]) -> Iterator[PaddedRows]:
        """Give each block of these groups in turn, ready for the linear step."""
        rows_of(headers)
        for header in headers:
            if not header.has_hints:
                raise ProtocolError(f"{header.name!r} has no hints", "`heagg rotate` makes them")
            for block in header.blocks:
                yield self._prepared(header, block, ("linear", 0), PaddedRows)

    def operands(self, headers: list[Header], shape: Shape | None) -> Iterator[Operand]:
        """Give each block of these groups in turn, ready for the general path."""
        if shape:
            cut = shape.scheme.name, shape.chunk_length
            for header in headers:
                for block in header.blocks:
                    yield self._prepared(header, block, cut, lambda rows, _: Operand(shape, rows))

    def _prepared[T: Prepared](
        self, header: Header, block: Block, cut: tuple[str, int], prepare: Callable[..., T]
    ) -> T:
        key = (header.name, block.operand, *cut)
        if not (prepared := self.cache.operand(key)):
            with self.cache.preparing:  # or every waiting query would do it again
                if not (prepared := self.cache.operand(key)):
                    blob = self.blob(header.name, block.operand)
                    prepared = prepare(*stored_block(header, block, blob))
                    self.cache.keep(key, prepared)
        return cast(T, prepared)
