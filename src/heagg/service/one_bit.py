"""The server's steps in the one-bit ending. Any worker or replica can take any of them."""

from collections.abc import Iterable
from dataclasses import dataclass

import numpy as np

from heagg.errors import ConflictError, ProtocolError
from heagg.he.comparison import server
from heagg.he.comparison.base_transfers import answer_offer, session_name
from heagg.he.comparison.circuit import NONCE_BYTES
from heagg.he.linear.server import PaddedRows, shares
from heagg.protocol.encoding import pack, unpack
from heagg.protocol.header import Header, compared_blocks
from heagg.protocol.messages import Query, Reply
from heagg.service.budget import charge_session
from heagg.service.caller import Caller
from heagg.store import Database, access, comparisons, events


@dataclass(frozen=True)
class OneBit:
    database: Database
    caller: Caller

    def open_session(self, offer: bytes) -> bytes:
        charge_session(self.database, self.caller)
        answer, seeds = answer_offer(offer)
        with self.database.change(durable=False) as connection:
            comparisons.add_session(
                connection, self.caller.actor, session_name(offer, answer), seeds
            )
        return answer

    def seeds(self, query: Query) -> bytes:
        seeds = comparisons.session_seeds(self.database, self.caller.actor, query.session)
        if seeds is None:
            raise ConflictError("the server does not know this terminal's session", "try again")
        return seeds

    def transfer(
        self, query: Query, seeds: bytes, headers: list[Header], blocks: Iterable[PaddedRows]
    ) -> bytes:
        """Answer a query with a request for the labels of its shares, which stay here."""
        if not (groups := compared_blocks(headers)):
            raise ProtocolError("the groups of this query have no code to compare")
        own = np.concatenate(shares(query.ciphertext, blocks))
        message, pending = server.transfer(query.session, seeds, query.ciphertext, groups, own)
        with self.database.change(durable=False) as connection:
            comparisons.keep(connection, self.caller.actor, message[:NONCE_BYTES], pack(pending))
        return pack(Reply(message))

    def evaluate(self, circuit: bytes) -> bytes:
        """Give a circuit's outcomes. Its query was charged, and is used up whatever comes of it."""
        with self.database.change(durable=False) as connection:
            state = comparisons.take(connection, self.caller.actor, circuit[:NONCE_BYTES])
        if state is None:
            raise ConflictError("the circuit's query is unknown, has expired, or has been answered")
        pending = unpack(server.Pending, state, "the state of a comparison")
        try:
            return server.evaluate(pending, circuit)
        except ProtocolError:  # one refusal, whatever was wrong
            self._stop()
            raise ProtocolError("the circuit gives neither of its two outcomes") from None

    def _stop(self) -> None:
        """Shut out a terminal whose circuit was refused, which an honest one's never is."""
        with self.database.change() as connection:
            if self.caller.token and not self.caller.is_admin:
                access.stop_terminal(connection, self.caller.token.name)
            comparisons.forget(connection, self.caller.actor)
            events.record(connection, self.caller.actor, "caught cheating", "")
