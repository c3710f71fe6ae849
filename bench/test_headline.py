"""The first tables of docs/performance.md. The contenders take turns, in processor time."""

import numpy as np
import pytest

from bench.harness.contenders import Task
from bench.harness.rounds import processor_timed, race
from heagg import Model
from heagg.he.comparison.terminal import Session
from heagg.he.linear.hints import fresh_padding, make_hints
from heagg.he.linear.polynomials import Polynomials
from heagg.protocol.encoding import digest
from heagg.protocol.server import stored_rows

RIVALS = ("stock best", "stock fewest bytes", "stock hand-packed", "numpy", "ckks")


@pytest.mark.parametrize("codes", [1, 25, 2500])
def test_headline(benchmark, quick, tmp_path, codes):
    if quick and codes > 25:
        pytest.skip("not in a quick run")
    task = Task(Model.default().bits, codes, tmp_path / "home")
    contenders = {"hints": hints(task), "session": session(task)}
    contenders |= {name: task.timed(name) for name in (*RIVALS, "bfv one bit", "bfv scores")}
    race(benchmark, contenders, rounds=3 if quick or codes > 25 else 21, budget_ms=2000)


def hints(task):
    """The administrator makes a group's hints, and it, the server and a terminal hash them."""
    header, server = task.repository.header("all"), task.repository.connection.server
    shared = Polynomials(task.repository.key.public, header.bits)
    blocks = [stored_rows(header, b, server.blob("all", b.operand)) for b in header.blocks]

    def make():
        made = np.concatenate([make_hints(shared, b, fresh_padding(len(b))) for b in blocks])
        for _ in range(3):
            digest(made)
        return made.nbytes

    def run():
        size, ms = processor_timed(make)
        return {"total": ms, "bytes": size}

    return run


def session(task):
    """Both sides of the base transfers, which a one-bit terminal runs once."""

    def run():
        sizes = []

        def exchange(offer):
            answer = task.repository.connection.server.open_session(offer)
            sizes.extend((len(offer), len(answer)))
            return answer

        return {"total": processor_timed(Session, exchange)[1], "bytes": sum(sizes)}

    return run
