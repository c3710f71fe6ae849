"""What a curious server can tell from the queries that it answers."""

import time
from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from heagg.audit.deployment import Deployment, deploy
from heagg.audit.findings import Finding
from heagg.audit.lab import Attack, Lab
from heagg.audit.methods.likeness import likeness
from heagg.audit.statistics import auc_against_decoys
from heagg.codes.network import Floats
from heagg.he import MODULUS, centred
from heagg.he.linear.wire import DEGREE, QUERY_BITS, unpack_query
from heagg.protocol.encoding import unpack
from heagg.protocol.header import Header
from heagg.protocol.messages import Query
from heagg.terminal.terminal import Terminal

_QUANTITIES = (
    "bytes sent both ways",
    "the terminal's time before the query",
    "the server's time",
    "the terminal's time after the reply",
)


@dataclass(frozen=True)
class _View:
    reading: NDArray[np.int64]  # the query, read as if it were not encrypted
    quantities: NDArray[np.float64]


class Traffic(Attack):
    name = "traffic"
    section = "Confidentiality"
    attacker = "The server's view of queries, and photos of the members"
    method = (
        "A member visits; then, in random order, so do that member with another photo and a "
        "stranger. The server reads each ciphertext as if it had no key, and is even told the "
        "terminal's own timings."
    )

    def run(self, lab: Lab) -> Iterator[Finding]:
        people, cohort = lab.groups[0], lab.cohort
        trials = []
        with deploy(lab.model) as site:
            site.enrol("group", cohort.enrolled[people])
            terminal, header = site.terminal(), site.repository.header("group")
            for member in lab.rng.choice(people, lab.effort.visits):
                faces = cohort.other[[member, lab.rng.choice(lab.others(people))]]
                first, order = _watch(site, terminal, header, cohort.enrolled[member]), [0, 1]
                lab.rng.shuffle(order)
                later = {i: _watch(site, terminal, header, faces[i]) for i in order}
                trials.append([first, later[0], later[1]])
        readings = np.array([[view.reading for view in trial] for trial in trials])
        quantities = np.array([[view.quantities for view in trial] for trial in trials])

        known = lab.model.queries(cohort.enrolled[people]).astype(np.float32)
        contents = (readings[:, 1:].astype(np.float32) @ known.T).max(axis=-1)
        yield from _told_apart("Member or stranger", contents, quantities[:, 1:])
        alike = [likeness(readings[:, :1], readings[:, [visit]]) for visit in (1, 2)]
        nearness = -np.abs(quantities[:, 1:] - quantities[:, :1])
        yield from _told_apart("One person or two", np.transpose(alike), nearness)


def _told_apart(question: str, contents: np.ndarray, quantities: np.ndarray) -> Iterator[Finding]:
    scores = {"the query's bytes": contents.T} | dict(zip(_QUANTITIES, quantities.T, strict=True))
    for source, (own, decoy) in scores.items():
        yield auc_against_decoys(f"{question}, from {source}, AUC", own, decoy, "claimed")


def _watch(site: Deployment, terminal: Terminal, header: Header, face: Floats) -> _View:
    moments: list[float] = []
    messages: list[bytes] = []

    def answer(request: bytes) -> bytes:
        moments.append(time.perf_counter())
        messages.extend((request, site.service.query(request)))
        moments.append(time.perf_counter())
        return messages[-1]

    site.attack(query=answer)
    start = time.perf_counter()
    terminal.verify("group", face)
    times = np.diff([start, moments[0], moments[-1], time.perf_counter()])
    ciphertext = unpack(Query, messages[-2], "the query").ciphertext
    values = unpack_query(header.bits, ciphertext)[DEGREE:] * (MODULUS / 2**QUERY_BITS)
    return _View(centred(np.rint(values).astype(np.int64)), np.r_[len(b"".join(messages)), times])
