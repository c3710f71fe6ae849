"""Every way to put one query to a group's codes."""

from functools import cached_property
from typing import NamedTuple

import numpy as np

from bench.harness.groups import installed, model_of_width, people
from bench.harness.rounds import processor_timed
from bench.stock import (
    Rotating,
    StockClient,
    StockServer,
    Tutorial,
    best_stock,
    hand_packed,
    leanest_stock,
)
from heagg import Admin, Terminal
from heagg.admin.repository import Repository
from heagg.client.configuration import connect
from heagg.codes import encode
from heagg.faces import Describer
from heagg.terminal.visit import Visit

STOCK = {
    "stock best": best_stock,
    "stock fewest bytes": leanest_stock,
    "stock hand-packed": hand_packed,
    "stock one sum a code": Rotating,
    "stock tutorial": Tutorial,
}
CONTENDERS = ("numpy", "plaintext", "bfv scores", "bfv one bit", "ckks", *STOCK)


class Answer(NamedTuple):
    result: np.ndarray | bool  # the inner products, or the one bit
    up: int
    down: int


class Task:
    """One member's query, and the codes of a group in a local store."""

    def __init__(self, bits, codes, home):
        self.model, members, self.home = model_of_width(bits), people(codes), home
        Admin.open(home).enroll(
            "all", members, descriptors="model", model=self.model, members_per_code=1
        )
        self.repository, self._face = Repository(connect(home), None), members.popitem()[1]
        self._query = self.model.query(Describer().describe(self._face))
        self._codes = encode(self.model, self.repository.read("all").layout, range(codes))
        self._expected = self._codes.astype(np.int32) @ self._query
        self._is_accepted = Terminal.open(home).verify("all", self._face, encrypted=False).accepted

    def contender(self, name):
        """A function that asks the query once. Whatever a server can prepare is ready."""
        if name in STOCK:
            return self._stock(STOCK[name](*reversed(self._codes.shape)))
        if name == "numpy":
            codes, sizes = (
                self._codes.astype(np.float32),
                (len(self._query) // 8, 2 * len(self._codes)),
            )
            return lambda: Answer(codes @ self._query.astype(np.float32), *sizes)
        if name == "bfv one bit":
            stranger = people(1, seed=1).popitem()[1]
            plain = Terminal.open(self.home).verify("all", stranger, encrypted=False)
            assert self._door.verify("all", stranger).accepted == plain.accepted
            return self._verify(self._door)
        options = {"plaintext": {"encrypted": False}, "bfv scores": {}, "ckks": {"scheme": "ckks"}}
        return self._verify(Terminal.open(self.home), **options[name])

    def check(self, answer):
        expected = self._is_accepted if isinstance(answer.result, bool) else self._expected
        assert np.array_equal(answer.result, expected)

    def timed(self, name):
        """The contender as `race` takes it."""
        ask = self.contender(name)

        def run():
            answer, ms = processor_timed(ask)
            self.check(answer)
            return {"total": ms, "bytes": answer.up + answer.down}

        return run

    @cached_property
    def _door(self):
        return installed(self.home, "all")

    def _stock(self, way):
        client = StockClient(way)
        server = StockServer(way, client.keys, self._codes)

        def ask():
            reply = server.evaluate(request := client.encrypt(self._query))
            return Answer(client.decrypt(reply), len(request), len(reply))

        return ask

    def _verify(self, terminal, **options):
        """The whole public call, for a visit whose face has already been made a query."""
        visit = Visit(self._face, None)

        def ask():
            visit.meter = type(visit.meter)()
            decision = terminal.verify("all", visit, **options)
            result = decision.accepted if decision.score is None else decision.inner_products
            return Answer(result, **decision.bytes)

        for _ in range(2 if options.get("scheme") else 12):  # until every block is packed
            ask()
        return ask
