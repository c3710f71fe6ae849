"""The terminal's side of a query for scores: encrypt, send, decrypt and check."""

import numpy as np
from numpy.typing import NDArray

from heagg.client.connection import Connection
from heagg.errors import AccessError, ConflictError, group_expired
from heagg.he.linear.key import SpareKey
from heagg.he.matrix import Matrix
from heagg.protocol.encoding import unpack
from heagg.protocol.header import SchemeName
from heagg.protocol.messages import Reply
from heagg.protocol.server import stored_rows
from heagg.protocol.terminal import GroupQuery, LinearQuery, OpenGroup, freshness_request
from heagg.terminal.decision import CostMeter
from heagg.terminal.failed_checks import FailedChecks
from heagg.terminal.group_cache import CachedGroup
from heagg.terminal.hints import load_hints

Scores = list[NDArray[np.int64]]  # for each group, the inner product with each code


class StaleGroupsError(ConflictError):
    """The server did not answer a query, as these groups have newer signed headers."""

    def __init__(self, signed_headers: dict[str, bytes]) -> None:
        super().__init__("the group keeps changing, or its store is damaged", "try again")
        self.signed_headers = signed_headers

    def __reduce__(self) -> tuple[type[StaleGroupsError], tuple[object, ...]]:
        return type(self), (self.signed_headers,)


class Scorer:
    """Sends one query to the server, and gives its checked scores. It never asks again."""

    def __init__(self, connection: Connection) -> None:
        self.connection = connection
        self.failed_checks = FailedChecks(connection.home)
        self.spare = SpareKey()

    def prepare_key(self, cached: CachedGroup) -> None:
        self.spare.make(cached.group.polynomials)

    def load_hints(self, batch: list[CachedGroup]) -> None:
        for group in (cached.group for cached in batch):
            try:
                load_hints(self.connection, group)
            except ConflictError, AccessError:  # the header that names them has been replaced
                name = group.header.name
                raise StaleGroupsError({name: self.connection.server.header(name)}) from None

    def encrypted(
        self,
        batch: list[CachedGroup],
        query: NDArray[np.int8],
        scheme: SchemeName,
        meter: CostMeter,
    ) -> Scores:
        groups = [cached.group for cached in batch]
        if is_linear := scheme == "bfv" and groups[0].header.has_hints:
            self.load_hints(batch)
        with meter.timing("encrypt"):
            group_query = (
                LinearQuery(groups, query, self.spare)
                if is_linear
                else GroupQuery(groups, query, scheme)
            )
        ciphertext = self.ask(groups, group_query.request, meter)
        with meter.timing("decrypt"), self.failed_checks.counting():
            return group_query.scores(ciphertext)

    def plain(self, batch: list[CachedGroup], query: NDArray[np.int8], meter: CostMeter) -> Scores:
        self.check_versions(batch, meter)
        return [self._plain_scores(cached, query, meter) for cached in batch]

    def check_versions(self, batch: list[CachedGroup], meter: CostMeter) -> None:
        groups = [cached.group for cached in batch]
        self.ask(groups, freshness_request(groups), meter)

    def ask(self, groups: list[OpenGroup], request: bytes, meter: CostMeter) -> bytes:
        """Send a request, and give its answer if the groups are current."""
        with meter.timing("server"):
            answer = self.connection.server.query(request)
            reply = unpack(Reply, answer, "the server's reply")
        meter.count(len(request), len(answer))
        headers = [group.header for group in groups]
        if reply.headers:
            asked = {header.name for header in headers}
            raise StaleGroupsError({n: signed for n, signed in reply.headers.items() if n in asked})
        for header in headers:
            if header.has_expired:
                raise group_expired(header.name)
        return reply.ciphertext

    def _plain_scores(
        self, cached: CachedGroup, query: NDArray[np.int8], meter: CostMeter
    ) -> NDArray[np.int64]:
        header, server = cached.group.header, self.connection.server
        with meter.timing("server"):
            cached.plain_rows = cached.plain_rows or [
                Matrix(stored_rows(header, block, server.blob(header.name, block.operand)))
                for block in header.blocks
            ]
            results = [rows.times(query) for rows in cached.plain_rows]
        with meter.timing("decrypt"):
            return cached.group.scores(query, np.concatenate([np.zeros(0, np.int64), *results]))
