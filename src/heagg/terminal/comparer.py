"""The terminal's side of the one-bit ending: from a query to yes or no."""

import time
from collections.abc import Sequence
from itertools import islice

import numpy as np
from numpy.typing import NDArray

from heagg.errors import ConflictError, HeaggError, ProtocolError, UnavailableError
from heagg.he.comparison.circuit import open_codes
from heagg.he.comparison.labels import forged
from heagg.he.comparison.terminal import Comparison, Question, Session
from heagg.protocol.header import compared_blocks
from heagg.protocol.terminal import LinearQuery, OpenGroup
from heagg.terminal.decision import CostMeter
from heagg.terminal.failed_checks import missing_outcomes
from heagg.terminal.group_cache import CachedGroup
from heagg.terminal.scorer import Scorer, StaleGroupsError

# With its offset, a server's recordings of a session would give away that session's scores.
SESSION_SECONDS = 3600

type Cutoffs = Sequence[NDArray[np.int64]]  # for each group, one for each code


class Comparer:
    """Sends one query and its garbled circuit, and gives each group's checked decision."""

    def __init__(self, scorer: Scorer) -> None:
        self._scorer = scorer
        self._session: Session | None = None
        self._opened = 0.0
        self._missing = missing_outcomes(scorer.connection.home)

    def session(self) -> Session:
        """Give the open session, after starting one if need be."""
        session, is_recent = self._session, abs(time.time() - self._opened) < SESSION_SECONDS
        if not (session and session.is_open and is_recent):
            session = self._session = Session(self._scorer.connection.server.open_session)
            self._opened = time.time()
        return session

    def decide(
        self, batch: list[CachedGroup], query: NDArray[np.int8], cutoffs: Cutoffs, meter: CostMeter
    ) -> list[bool]:
        scorer, groups = self._scorer, [cached.group for cached in batch]
        if not compared_blocks([group.header for group in groups]):
            scorer.check_versions(batch, meter)
            return [False] * len(groups)
        open_codes(np.concatenate(cutoffs), _bound(query))  # refuses before anything is sent
        scorer.load_hints(batch)
        with meter.timing("server"):
            session = self.session()
        with meter.timing("encrypt"):
            linear = LinearQuery(groups, query, scorer.spare, session.name)
        try:
            transfers = scorer.ask(groups, linear.request, meter)
        except ConflictError as conflict:
            if not isinstance(conflict, StaleGroupsError):  # the server has dropped the session
                self._session = None
            raise
        with meter.timing("decrypt"), scorer.failed_checks.counting():
            asked = questions(groups, linear, query, cutoffs)
            comparison = Comparison(session, linear.ciphertext, transfers, asked)
        with scorer.failed_checks.counting():
            outcomes = self._outcomes(comparison.message, meter)
        with meter.timing("decrypt"), scorer.failed_checks.counting():
            accepted = iter(comparison.decisions(outcomes))
        return [bool(group.header.blocks) and next(accepted) for group in groups]

    def _outcomes(self, circuit: bytes, meter: CostMeter) -> bytes:
        """Have a circuit evaluated. No error from here on may cause the query to be repeated."""
        try:
            with meter.timing("server"):
                outcomes = self._scorer.connection.server.evaluate(circuit)
        except ProtocolError:  # only a server with wrong shares gets neither outcome
            raise forged("outcomes") from None
        except HeaggError as error:
            self._missing.add()
            raise UnavailableError(
                f"a query got no outcome, which makes {self._missing.count():,} so far: {error}",
                "if this recurs on a sound network, have the server examined for forgery",
            ) from None
        meter.count(len(circuit), len(outcomes))
        return outcomes


def questions(
    groups: Sequence[OpenGroup], linear: LinearQuery, query: NDArray[np.int8], cutoffs: Cutoffs
) -> list[Question]:
    """Give the question for each group that has codes."""
    shares, bound, asked = iter(linear.shares()), _bound(query), []
    for group, of_codes in zip(groups, cutoffs, strict=True):
        if blocks := list(islice(shares, len(group.header.blocks))):
            values, weights = [each.values for each in blocks], [each.weights for each in blocks]
            asked.append(Question(values, weights, of_codes, bound))
    return asked


def _bound(query: NDArray[np.int8]) -> int:
    return int(np.abs(query, dtype=np.int32).sum())
