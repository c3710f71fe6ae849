"""A key made ahead serves one query at most, whatever happens to the memory that holds it."""

import multiprocessing
import time
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest

from heagg.he.linear.key import SPARE_SECONDS, SpareKey
from heagg.he.linear.polynomials import Polynomials
from heagg.he.linear.terminal import EncryptedVector

SHARED = Polynomials(bytes(32), 3000)


@pytest.fixture
def spare():
    spare = SpareKey()
    spare.make(SHARED)
    return spare


def test_a_query_uses_it_up(spare, monkeypatch):
    monkeypatch.delattr("heagg.he.linear.terminal.fresh_key")
    EncryptedVector(SHARED, np.ones(3000, np.int8), spare)
    assert spare.take(SHARED) is None


def test_one_of_many_threads_gets_it(spare):
    with ThreadPoolExecutor(8) as pool:
        assert sum(key is not None for key in pool.map(spare.take, [SHARED] * 64)) == 1


def test_other_polynomials_do_not_get_it(spare):
    assert spare.take(Polynomials(b"another administrator", 3000)) is None


def test_a_forked_child_does_not_get_it(spare, monkeypatch):
    now = time.time()
    monkeypatch.setattr(time, "time", lambda: now)
    spare.make(SHARED)
    context = multiprocessing.get_context("fork")
    got = context.SimpleQueue()
    child = context.Process(target=lambda: got.put(spare.take(SHARED) is not None))
    child.start()
    child.join()
    assert (child.exitcode, got.get()) == (0, False)
    assert spare.take(SHARED)


@pytest.mark.parametrize("jump", [SPARE_SECONDS + 1, -3600])
def test_it_does_not_outlive_its_moment(spare, monkeypatch, jump):
    then = time.time() + jump
    monkeypatch.setattr(time, "time", lambda: then)
    assert spare.take(SHARED) is None
