"""Every way to get a query's inner products with a group's codes. Each checks its integers."""

import numpy as np

from bench.baselines.floor import arithmetic
from bench.harness.groups import model_of_width, people
from bench.harness.rounds import timed
from bench.stock import StockClient, StockServer
from heagg import Admin, Terminal
from heagg.admin.repository import Repository
from heagg.client.configuration import connect
from heagg.codes import encode
from heagg.faces import Describer
from heagg.protocol.encoding import unpack
from heagg.protocol.header import shape_of
from heagg.protocol.messages import Query, Reply
from heagg.protocol.server import answer
from heagg.protocol.terminal import GroupQuery, OpenGroup
from heagg.service.cache import Cache
from heagg.service.current import CurrentGroups

STAGES = ("encrypt", "server", "decrypt")


class Task:
    """One member's query, and the same codes enrolled under each protection as its name."""

    def __init__(self, bits, codes):
        model, members = model_of_width(bits), people(codes)
        for name in ("masked", "none"):
            Admin.open().enroll(
                name, members, descriptors="model", model=model, members_per_code=1, protection=name
            )
        self._repository = Repository(connect(), None)
        self._descriptor = next(iter(members.values()))
        self._query = model.query(Describer().describe(self._descriptor))
        self._codes = {
            name: encode(model, self._repository.read(name).layout, range(codes))
            for name in ("masked", "none")
        }
        self._expected = {
            name: each.astype(np.int32) @ self._query for name, each in self._codes.items()
        }

    def numpy(self):
        codes = self._codes["masked"].astype(np.float32)

        def run():
            scores, ms = timed(lambda: codes @ self._query.astype(np.float32))
            return self._checked(scores, (0, ms, 0), up=self._query.nbytes / 8, down=2 * len(codes))

        return run

    def stock(self, way):
        client = StockClient(way)
        server = StockServer(way, client.keys, self._codes["masked"])

        def run():
            request, encrypt = timed(client.encrypt, self._query)
            reply, evaluate = timed(server.evaluate, request)
            scores, decrypt = timed(client.decrypt, reply)
            sizes = {"up": len(request), "down": len(reply), "keys": len(client.keys)}
            return self._checked(scores, (encrypt, evaluate, decrypt), **sizes)

        return run

    def protocol(self, scheme, protection):
        """The two halves alone, which like the baselines have no store between them."""
        header = self._repository.header(protection)
        group = OpenGroup(self._repository.key.terminal, header)
        current = CurrentGroups(self._repository.connection.server.database, Cache())
        shape = shape_of([header], scheme)

        def serve(request):
            return answer(
                unpack(Query, request, "the query"), shape, current.operands([header], shape)
            )

        def read(group_query, reply):
            return group_query.scores(unpack(Reply, reply, "the reply").ciphertext)[0]

        def run():
            group_query, encrypt = timed(GroupQuery, [group], self._query, scheme)
            reply, evaluate = timed(serve, group_query.request)
            scores, decrypt = timed(read, group_query, reply)
            sizes = {"up": len(group_query.request), "down": len(reply)}
            return self._checked(scores, (encrypt, evaluate, decrypt), protection, **sizes)

        return _warmed(run)

    def seal_alone(self):
        decrypted = arithmetic(shape_of([self._repository.header("masked")], "bfv"))

        def run():
            results, ms = timed(decrypted)
            assert all(result.is_zero() for result in results)
            return {"total": ms}

        return run

    def key_ahead(self):
        """`total` is the wait once the face is there, and `ahead` the work done before it."""
        terminal = Terminal.open()
        verify = self.terminal(terminal)

        def run():
            _, ahead = timed(terminal.prepare_key, "masked")
            return verify() | {"ahead": ahead}

        return run

    def terminal(self, terminal=None, **options):
        """The public call with its SQLite store, less the time that makes the query."""
        terminal = terminal or Terminal.open()

        def run():
            decision = terminal.verify("masked", self._descriptor, **options)
            times = [decision.timings_ms[stage] for stage in STAGES]
            return self._checked(decision.inner_products, times, **decision.bytes)

        return _warmed(run)

    def _checked(self, scores, times, protection="masked", **sizes):
        assert np.array_equal(scores, self._expected[protection])
        figures = dict(zip(STAGES, times, strict=True))
        return figures | sizes | {"total": sum(times), "bytes": sizes["up"] + sizes["down"]}


def _warmed(run):
    run()  # a server prepares a group's codes once, as the baselines do when they are built
    return run
