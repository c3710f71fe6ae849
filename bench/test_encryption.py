"""What encryption adds to one query: a row for each contender, grouped by width and size."""

from functools import lru_cache

import pytest

from bench.harness.contenders import CONTENDERS, Task

# These two take seconds for each few hundred codes.
MOST_CODES = {"stock tutorial": 25, "stock one sum a code": 250}
CASES = [
    pytest.param(bits, codes, name, id=f"{bits}-{codes}-{name.replace(' ', '-')}")
    for bits in (1024, 2048, 4096, 8192)
    for codes in (1, 25, 250, 2500)
    for name in CONTENDERS
    if codes <= MOST_CODES.get(name, codes)
]


@pytest.fixture(scope="module")
def task_of(tmp_path_factory):
    return lru_cache(1)(lambda bits, codes: Task(bits, codes, tmp_path_factory.mktemp("home")))


@pytest.mark.benchmark(min_rounds=3, max_time=0.5)
@pytest.mark.parametrize(("bits", "codes", "contender"), CASES)
def test_query(benchmark, quick, task_of, traffic, bits, codes, contender):
    if quick and codes > 25:
        pytest.skip("not in a quick run")
    benchmark.group, task = f"{bits} bits, {codes} codes", task_of(bits, codes)
    task.check(answer := benchmark(task.contender(contender)))
    if contender != "plaintext":  # it reads the rows from a local store, and has no wire
        traffic(contender, answer.up, answer.down)
