"""The coordinator's half: ask the sites, add what they send and keep the results, with no key."""

import time
from collections.abc import Callable, Iterable
from dataclasses import dataclass
from typing import Protocol

import numpy as np

from heagg.errors import ProtocolError, UnavailableError
from heagg.faces import Progress
from heagg.federated.journal import EVERYONE, Journal
from heagg.federated.messages import Reply, Request, decode, encode, pack_floats, unpack_floats
from heagg.federated.plan import Federation, Step
from heagg.federated.task import Say, Vector, open_task
from heagg.he.sums.adder import Adder

_CATCH_UP_BYTES = 32 << 20  # of old results in one request


class Link(Protocol):
    """Carries one request at a time to each site, by its number."""

    def online(self) -> set[int]: ...

    def send(self, site: int, request: bytes) -> None: ...

    def receive(self) -> Iterable[tuple[int, bytes | None]]:
        """The replies that have come, after a short wait; None if one never will."""


@dataclass(frozen=True)
class Summary:
    steps: int
    resumed_at: int
    attendance: dict[str, int]  # the steps that each site took part in
    unfinished: list[str]  # sites that have not fetched the last result
    bytes_up: int
    bytes_down: int


class Coordinator:
    """A step waits `timeout` seconds for the sites that are online, then goes on with a quorum."""

    def __init__(
        self, federation: Federation, link: Link, journal: Journal, say: Say, timeout: float = 600
    ) -> None:
        self._plan, self._steps = federation.plan, federation.steps
        self._link, self._journal, self._say, self._timeout = link, journal, say, timeout
        self._task = open_task(self._plan) if any(step.served for step in self._steps) else None
        self._state = journal.state() or {k: v.copy() for k, v in federation.start.items()}
        self._first = len(journal.attendance())
        self._everyone = set(range(len(self._plan.sites)))
        self._reached = dict.fromkeys(self._everyone, max(0, self._first - 1))  # until they say
        self._asked: dict[int, int] = {}  # the step of each request that is out
        self._up = self._down = 0

    def run(self, progress: Progress | None = None) -> Summary:
        for index, step in enumerate(self._steps[self._first :], self._first):
            self._take(index, step)
            if progress:
                progress(index + 1, len(self._steps))
        waiting = self._everyone - self._journal.finished()
        self._poll(len(self._steps), lambda site, _: self._journal.finish(site), 0, waiting)
        names, attendance = self._plan.sites, self._journal.attendance()
        return Summary(
            len(self._steps),
            self._first,
            {name: sum(site in each for each in attendance) for site, name in enumerate(names)},
            [names[site] for site in sorted(self._everyone - self._journal.finished())],
            self._up,
            self._down,
        )

    def _take(self, index: int, step: Step) -> None:
        adder = Adder(step.size) if self._plan.encrypted and not step.served else None
        sent: dict[int, Vector] = {}

        def accept(site: int, reply: Reply) -> None:
            if reply.body is None:
                raise ProtocolError("the site has no usable update")
            if adder:
                adder.add(reply.body)
            elif np.abs(values := unpack_floats(reply.body, step.size)).max() > 1.001 * step.bound:
                raise ProtocolError(f"the update has values beyond ±{step.bound:g}")
            else:
                sent[site] = values

        sites = self._poll(index, accept, self._plan.quorum, self._everyone)
        if len(sites) < self._plan.quorum:
            raise UnavailableError(
                f"{step.name}: {len(sites)} of the sites gave an update, "
                f"and the quorum is {self._plan.quorum}",
                "start the missing sites, and run this command again to go on",
            )
        if absent := [self._plan.sites[site] for site in sorted(self._everyone - set(sites))]:
            self._say("note", f"{step.name} went on without {', '.join(absent)}")
        if step.served and self._task:
            answers = self._task.serve(step, self._state, dict(sorted(sent.items())))
            bodies = {site: pack_floats(values) for site, values in answers.items()}
        else:
            total = adder.to_bytes() if adder else pack_floats(sum(sent[site] for site in sites))
            bodies = {EVERYONE: total}
        self._journal.add(index, sites, bodies, self._state if step.served else None)

    def _poll(
        self, index: int, accept: Callable[[int, Reply], None], quorum: int, wanted: set[int]
    ) -> list[int]:
        """Bring the sites up to step `index`, and give those whose replies were accepted."""
        accepted: list[int] = []
        settled: set[int] = set()
        deadline = time.monotonic() + self._timeout
        while time.monotonic() < deadline:
            online = self._link.online()
            # At first, sites may still be starting. Later, none that has fallen behind is awaited.
            late = {site for site, asked in self._asked.items() if asked < index}
            awaited = wanted if index == self._first else wanted & online
            awaited = awaited - late if quorum else awaited
            if wanted <= settled or (len(accepted) >= quorum and awaited <= settled):
                break
            for site in sorted(online - settled - self._asked.keys()):
                self._ask(site, index)
            for site, message in self._link.receive():
                try:
                    if (reply := self._read(site, message, index)) is None:
                        continue
                    accept(site, reply)
                    accepted.append(site)
                except ProtocolError as error:
                    self._say(
                        "warning", f"refused an update from {self._plan.sites[site]}: {error}"
                    )
                settled.add(site)
        return sorted(accepted)

    def _ask(self, site: int, index: int) -> None:
        first = min(self._reached[site], index)
        records, size = [], 0
        for step in range(first, index):
            records.append(self._journal.record(step, site))
            if (size := size + len(records[-1].body)) > _CATCH_UP_BYTES:
                break
        request = encode(Request(index, first, records))
        self._asked[site], self._down = index, self._down + len(request)
        self._link.send(site, request)

    def _read(self, site: int, message: bytes | None, index: int) -> Reply | None:
        """The reply, if it is the site's answer to step `index`."""
        asked = self._asked.pop(site)
        if message is None:
            return None
        self._up += len(message)
        reply = decode(message, Reply)
        self._reached[site] = reply.step
        return reply if reply.step == asked == index else None
