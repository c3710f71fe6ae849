"""A site's half: bytes in, bytes out. It runs its own plan and code, whatever it is asked."""

import math
from pathlib import Path
from typing import Any

import numpy as np

from heagg.errors import InputError, ProtocolError
from heagg.federated.messages import (
    Record,
    Reply,
    Request,
    decode,
    encode,
    pack_floats,
    unpack_floats,
)
from heagg.federated.plan import Federation, Step
from heagg.federated.task import Product, Result, Say, Seat, Vector, open_task
from heagg.files import write_atomically
from heagg.he.sums.format import LARGEST_SUM
from heagg.he.sums.key import SumKey


def fixed_point_scale(step: Step, sites: int) -> float:
    """The largest power of two at which all sites' values, each within the bound, can be added."""
    return math.ldexp(1, math.floor(math.log2((LARGEST_SUM // sites) / step.bound)))


def _remembered(memory: Path) -> Reply:
    try:
        return decode(memory.read_bytes(), Reply)
    except ProtocolError:
        raise InputError(
            f"{memory} is damaged",
            "without it this site could answer a step twice; start anew with `heagg federate init`",
        ) from None


class Site:
    """`memory` is a file for the last reply, so that even a restart never answers a step twice.

    Two answers would spend a privacy budget twice, and let the coordinator forge sums.
    """

    def __init__(
        self,
        federation: Federation,
        name: str,
        secret: bytes,
        data: Any,
        say: Say,
        memory: Path | None = None,
    ) -> None:
        plan = federation.plan
        self._plan, self._steps = plan, federation.steps
        self._seat = Seat(plan, plan.sites.index(name), federation.start, secret)
        self._task, self._data, self._say, self._memory = open_task(plan), data, say, memory
        self._last = _remembered(memory) if memory and memory.exists() else None
        self._program = self._task.run(self._seat, data)
        self._make = next(self._program)
        self.step = 0
        self.trained: Any = None

    @property
    def finished(self) -> bool:
        return self.step == len(self._steps)

    def handle(self, message: bytes) -> bytes:
        request = decode(message, Request)
        for index, record in enumerate(request.records, request.first):
            if index == self.step and not self.finished:
                self._advance(self._opened(record))
        if request.step < max(self.step, self._last.step if self._last else 0):
            raise ProtocolError(
                "the coordinator asks again for a step that is over",
                "if it has lost its journal, start anew with `heagg federate init`",
            )
        if self.finished or self.step < request.step:
            return encode(Reply(self.step))
        if self._last is None or self._last.step < self.step:
            self._last = self._answer(self._steps[self.step])
            if self._memory:
                write_atomically(self._memory, encode(self._last))
        return encode(self._last)

    def product(self) -> Product:
        return self._task.product(self.trained, self._data)

    def _answer(self, step: Step) -> Reply:
        values = np.asarray(self._make(), float).ravel()
        if len(values) != step.size:
            raise InputError(f"the task made {len(values):,} values for a step of {step.size:,}")
        if not (np.abs(values) <= step.bound).all():  # false for NaN too
            reason = f"it is not finite, or lies beyond ±{step.bound:g}"
            self._say("warning", f"{step.name}: this site's update was not sent: {reason}")
            return Reply(self.step, declined=True)
        return Reply(self.step, self._sealed(step, values))

    def _sealed(self, step: Step, values: Vector) -> bytes:
        if step.served or not self._plan.encrypted:
            return pack_floats(values)
        whole = np.rint(values * fixed_point_scale(step, len(self._plan.sites)))
        return self._key(step).encrypt(whole.astype(np.int64), self._seat.number)

    def _opened(self, record: Record) -> Result:
        step, sites = self._steps[self.step], len(self._plan.sites)
        known = set(record.sites) & set(range(sites))
        if len(known) < max(self._plan.quorum, len(record.sites)):
            raise ProtocolError(f"{step.name}: the result is not from a quorum of the sites")
        if step.served or not self._plan.encrypted:
            values = unpack_floats(record.body, None if step.served else step.size)
        else:
            values = self._key(step).decrypt(record.body, known) / fixed_point_scale(step, sites)
        return Result(values, record.sites)

    def _key(self, step: Step) -> SumKey:
        return SumKey(self._seat.shared_key(f"sum {self.step}"), step.size)

    def _advance(self, result: Result) -> None:
        self.step += 1
        try:
            self._make = self._program.send(result)
            ended = False
        except StopIteration as end:
            self.trained, ended = end.value, True
        if ended != self.finished:
            raise InputError(
                f"the task {self._plan.task} does not yield once for each of its steps"
            )
