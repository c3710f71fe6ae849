"""A bounded load on a server of our own: a terminal's real query, sent again and again.

Encrypting each one anew would take the load as much processor time as the server, which cannot
tell the difference.
"""

import time
from concurrent.futures import ThreadPoolExecutor

import numpy as np

from heagg import Terminal
from heagg.client.connection import Connection
from heagg.client.home import Home
from heagg.client.remote import RemoteServer
from heagg.protocol.encoding import unpack
from heagg.protocol.messages import Reply


class Load:
    def __init__(self, site, group, member):
        site.door(group, group, budget=10**9)
        self._server = RemoteServer(site.url, site.door_token(group))
        recorder = RemoteServer(site.url, site.door_token(group))
        recorder.query = self._record
        assert Terminal(Connection.to(recorder, Home(site.folder / group))).verify(group, member)
        self._workers = site.server.workers

    def run(self, queries, connections):
        """`total` is the time for each query at this rate, and `p50` and `p99` are latencies."""
        start, processor = time.perf_counter(), self._processor_seconds()
        with ThreadPoolExecutor(connections) as pool:
            latencies = list(pool.map(self._ask, range(queries)))
        return {
            "total": 1000 * (time.perf_counter() - start) / queries,
            "processor": 1000 * (self._processor_seconds() - processor) / queries,
            "p50": np.percentile(latencies, 50),
            "p99": np.percentile(latencies, 99),
        }

    def _record(self, request):
        self._request, reply = request, self._server.query(request)
        self._reply_bytes = len(unpack(Reply, reply, "the reply").ciphertext)
        return reply

    def _ask(self, _):
        start = time.perf_counter()
        reply = self._server.query(self._request)
        latency = 1000 * (time.perf_counter() - start)
        assert len(unpack(Reply, reply, "the reply").ciphertext) == self._reply_bytes
        return latency

    def _processor_seconds(self):
        return sum(sum(worker.cpu_times()[:2]) for worker in self._workers)
