"""The headers, keys and models of a terminal's groups, kept between queries."""

from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass, field
from functools import cached_property

from heagg.client.connection import Connection
from heagg.client.headers import current_header
from heagg.client.keyring import Passphrase, terminal_key
from heagg.codes import Model
from heagg.errors import no_such_group
from heagg.he.matrix import Matrix
from heagg.protocol.header import MAX_BLOCKS, MAX_COMPARED_BLOCKS, Header
from heagg.protocol.keys import TerminalKey
from heagg.protocol.messages import MAX_QUERY_GROUPS
from heagg.protocol.terminal import OpenGroup


@dataclass
class CachedGroup:
    """One version of a group, with its model and the rows that a plaintext query has fetched."""

    group: OpenGroup
    model: Model
    plain_rows: list[Matrix] = field(default_factory=list)


class GroupCache:
    def __init__(self, connection: Connection, passphrase: Passphrase) -> None:
        self._connection, self._passphrase = connection, passphrase
        self._groups: dict[str, CachedGroup] = {}

    def open(self, name: str) -> CachedGroup:
        """Give the group as any process in this home last saw it, fetching it if need be."""
        cached, seen = self._groups.get(name), self._connection.history.seen(name)
        return (
            cached if cached and cached.group.header.version == seen.version else self._load(name)
        )

    def header(self, name: str) -> Header:
        return self.open(name).group.header

    def has_expired(self, name: str) -> bool:
        if self.header(name).has_expired:  # it may have been renewed since
            self.refresh([name])
        return self.header(name).has_expired

    def refresh(self, names: Iterable[str]) -> None:
        """Fetch these groups' current headers from the server."""
        self.update({name: self._connection.server.header(name) for name in names})

    def update(self, signed_headers: Mapping[str, bytes]) -> None:
        """Replace groups by the newer versions that the server has sent."""
        for name, signed in signed_headers.items():
            self._load(name, signed)

    def batches(self, names: Iterable[str]) -> Iterator[list[CachedGroup]]:
        """Split groups into those that can share a query, within a query's limits."""
        alike: defaultdict[tuple[bytes, bool, bool], list[CachedGroup]] = defaultdict(list)
        for cached in map(self.open, names):
            group = cached.group
            alike[cached.model.network_hash, group.header.has_hints, group.one_bit].append(cached)
        for (_, _, one_bit), sharing in alike.items():
            most_blocks = MAX_COMPARED_BLOCKS if one_bit else MAX_BLOCKS
            batch: list[CachedGroup] = []
            for cached in sharing:
                blocks = sum(len(each.group.header.blocks) for each in (*batch, cached))
                if len(batch) == MAX_QUERY_GROUPS or blocks > most_blocks:
                    yield batch
                    batch = []
                batch.append(cached)
            yield batch

    @cached_property
    def _key(self) -> TerminalKey:
        return terminal_key(self._connection, self._passphrase)

    def _load(self, name: str, signed: bytes | None = None) -> CachedGroup:
        connection = self._connection
        if connection.is_new:
            raise no_such_group(name)
        header = current_header(connection, self._key.admin_public, name, signed)
        previous = self._groups.get(name)
        group = OpenGroup(self._key, header, previous.group if previous else None)
        cached = CachedGroup(group, connection.models.of(header, group.mask_key))
        self._groups[name] = cached
        return cached
