"""The two halves of a comparison, on shares of scores that a test chooses."""

from dataclasses import dataclass
from itertools import batched

import numpy as np

from heagg.he import MODULUS
from heagg.he.comparison import server
from heagg.he.comparison.base_transfers import answer_offer
from heagg.he.comparison.terminal import Comparison, Question, Session

STEP = 2**32 / MODULUS
QUERY = b"a query"


@dataclass
class Shared:
    """Some groups' scores, as the terminal's questions and the server's shares."""

    questions: list
    groups: tuple
    shares: np.ndarray


def share(rng, scores, cutoffs, bound, block=254, noise=0.2499, terminal_share=None):
    """`scores` and `cutoffs` have an array for each group. Each row's noise is at its limit."""
    questions, groups, servers = [], [], []
    for group_scores, group_cutoffs in zip(scores, cutoffs, strict=True):
        blocks = [np.array(each) for each in batched(group_scores, block, strict=False)]
        weights = [rng.integers(1, MODULUS, (2, len(each))) for each in blocks]
        terminals = []
        for codes, alphas in zip(blocks, weights, strict=True):
            rows = np.concatenate((codes, alphas @ codes % MODULUS))
            own = rng.integers(2**32, size=len(rows))
            if terminal_share is not None:
                own[:] = terminal_share
            difference = (rows + rng.choice([-noise, 0, noise], len(rows))) * STEP
            terminals.append(own.astype(np.uint32))
            servers.append((own + np.rint(difference).astype(np.int64)).astype(np.uint32))
        questions.append(Question(terminals, weights, np.array(group_cutoffs), bound))
        groups.append(tuple(map(len, blocks)))
    return Shared(questions, tuple(groups), np.concatenate(servers))


class Parties:
    def __init__(self):
        self.session = Session(self._answer)

    def _answer(self, offer):
        answer, self.seeds = answer_offer(offer)
        return answer

    def transfer(self, shared):
        return server.transfer(self.session.name, self.seeds, QUERY, shared.groups, shared.shares)

    def garble(self, shared):
        transfers, pending = self.transfer(shared)
        return Comparison(self.session, QUERY, transfers, shared.questions), pending

    def decide(self, shared):
        comparison, pending = self.garble(shared)
        return comparison.decisions(server.evaluate(pending, comparison.message))
