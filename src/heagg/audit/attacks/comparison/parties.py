"""A server and a terminal that hold real secrets, and leave the protocol wherever they like."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import replace

import numpy as np
from numpy.typing import NDArray

from heagg.audit.deployment import Deployment, deploy
from heagg.audit.lab import Lab
from heagg.he.comparison import server
from heagg.he.comparison.base_transfers import answer_offer, session_name
from heagg.he.comparison.circuit import Garbled, circuit_for, outcome
from heagg.he.comparison.labels import Labels
from heagg.he.comparison.terminal import Comparison, Session
from heagg.he.linear.server import shares
from heagg.he.linear.terminal import as_shares
from heagg.protocol.encoding import pack, unpack
from heagg.protocol.header import compared_blocks
from heagg.protocol.messages import Query, Reply
from heagg.protocol.terminal import LinearQuery, OpenGroup
from heagg.service.current import CurrentGroups
from heagg.terminal.comparer import questions


@contextmanager
def two_codes(lab: Lab) -> Iterator[Deployment]:
    """A deployment whose group has the first two of the lab's codes."""
    with deploy(lab.model) as site:
        site.write("group", lab.cohort.enrolled[lab.groups[:2]], "masked", None)
        yield site


class RogueServer:
    """Takes the server's place before an honest `terminal`.

    It adds `shift` to the rows' results, sends what `tamper` makes of its transfers, and answers
    a circuit with whatever `finish` gives.
    """

    pending: server.Pending
    garbled: Garbled

    def __init__(self, site: Deployment) -> None:
        self.door = site.add_terminal("group", scores=False)
        self.terminal, header = site.terminal(self.door.name), site.repository.header("group")
        current = CurrentGroups(site.service.database, site.service.cache)
        self._blocks, self._groups = [*current.padded_blocks([header])], compared_blocks([header])
        self.shift = np.zeros(header.blocks[0].rows, np.int64)
        self.tamper: Callable[[bytes], bytes] = lambda transfers: transfers
        self.finish: Callable[[], bytes] = self.outcome
        self.offers: list[bytes] = []
        self.queries = self.circuits = 0
        site.attack(open_session=self._open_session, query=self._query, evaluate=self._evaluate)

    def outcome(self, added: Labels | int = 0) -> bytes:
        """The circuit's outcome, or the other one if `added` is the terminal's offset."""
        (label,), (check,) = server.outputs(self.pending, self.garbled)
        return outcome(self.pending.context, label ^ added, check)

    def _open_session(self, offer: bytes) -> bytes:
        answer, self.seeds = answer_offer(offer)
        self._session = session_name(offer, answer)
        self.offers.append(offer)
        return answer

    def _query(self, request: bytes) -> bytes:
        self.queries += 1
        query = unpack(Query, request, "the query").ciphertext
        own = np.concatenate(shares(query, self._blocks)) + as_shares(self.shift)
        sent, self.pending = server.transfer(self._session, self.seeds, query, self._groups, own)
        return pack(Reply(self.tamper(sent)))

    def _evaluate(self, circuit: bytes) -> bytes:
        self.circuits += 1
        self.garbled = Garbled.unpack(circuit_for(self._groups), circuit)
        return self.finish()


class RogueTerminal:
    """A one-bit terminal with a real key, token and budget, before an honest server."""

    def __init__(self, site: Deployment, budget: int = 10**9) -> None:
        door = site.add_terminal("group", scores=False, budget=budget, daily_budget=budget)
        self._site, self._token = site, door.token
        self.reconnect()
        self.group = OpenGroup(door.key, header := site.repository.header("group"))
        for block in header.blocks:
            blob = self.service.blob("group", block.hints or b"")
            self.group.hints[block] = np.frombuffer(blob, "<u4").reshape(block.rows, -1)

    def reconnect(self) -> None:
        self.service = self._site.service.authenticate(self._token)
        self.session = Session(self.service.open_session)

    def start(self, query: NDArray[np.int8]) -> Callable[[NDArray[np.int64]], Comparison]:
        """Send a query, and give a function that garbles a circuit for it with any cutoffs."""
        linear = LinearQuery([self.group], query, session=self.session.name)
        transfers = unpack(Reply, self.service.query(linear.request), "the reply").ciphertext
        (question,) = questions([self.group], linear, query, [np.zeros(0, np.int64)])

        def garble(cutoffs: NDArray[np.int64]) -> Comparison:
            asked = [replace(question, cutoffs=cutoffs)]
            return Comparison(self.session, linear.ciphertext, transfers, asked)

        return garble

    def decide(self, comparison: Comparison) -> bool:
        return comparison.decisions(self.service.evaluate(comparison.message))[0]
