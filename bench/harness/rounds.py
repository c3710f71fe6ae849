"""Contenders take short turns, so that a busy or throttled machine slows them all alike.

A contender is a function that does its job once and gives its figures by name, with `total` in ms.
"""

import time
from statistics import median

TURN_MS = 25
FEWEST_ROUNDS = 3
SLOW_MS = 10_000  # a contender that has used this much is excused from the fewest rounds


def timed(call, *arguments, **options):
    """A call's result, and its time in ms."""
    start = time.perf_counter()
    result = call(*arguments, **options)
    return result, 1000 * (time.perf_counter() - start)


def processor_timed(call, *arguments, **options):
    """As `timed`, in the processor time of this process, which other load changes far less."""
    start = time.process_time()
    result = call(*arguments, **options)
    return result, 1000 * (time.process_time() - start)


def race(benchmark, contenders, rounds, budget_ms=float("inf")):
    """Record each contender's median figures for each round, until it has used its budget.

    pytest-benchmark's own statistics are those of the last contender, which runs in every round.
    """
    *rivals, subject = contenders
    turns = {name: [] for name in contenders}

    def everything_but_the_timed_call():
        for name in rivals:
            spent = sum(map(_time, turns[name]))
            if spent < (SLOW_MS if len(turns[name]) < FEWEST_ROUNDS else budget_ms):
                turns[name].append(_turn(contenders[name]))
        is_slow = turns[subject] and turns[subject][-1][-1]["total"] > TURN_MS
        turns[subject].append([] if is_slow else _turn(contenders[subject]))

    benchmark.pedantic(
        lambda: turns[subject][-1].append(contenders[subject]()),
        setup=everything_but_the_timed_call,
        rounds=rounds,
    )
    record(benchmark, {name: list(map(_medians, each)) for name, each in turns.items()})


def record(benchmark, figures_by_round):
    """Keep, for the report, `{contender: {figure: [its value in each round]}}`."""
    benchmark.extra_info["rounds"] = {
        name: {figure: [each[figure] for each in rounds] for figure in rounds[0]}
        for name, rounds in figures_by_round.items()
    }


def _turn(contender):
    end = time.perf_counter() + TURN_MS / 1000
    calls = [contender()]
    while time.perf_counter() < end:
        calls.append(contender())
    return calls


def _time(turn):
    return sum(call["total"] for call in turn)


def _medians(turn):
    return {figure: median(call[figure] for call in turn) for figure in turn[0]}
