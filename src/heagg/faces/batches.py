"""Doing one thing to many photos, on every core."""

import os
from collections import deque
from collections.abc import Callable, Iterable
from concurrent.futures import Future, ThreadPoolExecutor
from copy import copy

from heagg.errors import PhotoError

type Progress = Callable[[int, int], None]


def map_photos[Item, Result](
    function: Callable[[Item], Result],
    photos: Iterable[Item],
    progress: Progress | None = None,
    is_quick: Callable[[Item], bool] = lambda _: False,
) -> list[Result | PhotoError]:
    """Give a result or an error for each photo, in order. Quick ones are done in this thread."""
    photos, cores = list(photos), _usable_cores()
    results: list[Result | PhotoError] = []
    pending: deque[Future[Result | PhotoError]] = deque()  # few, so that an interrupt is prompt

    def attempt(photo: Item) -> Result | PhotoError:
        try:
            return function(photo)
        except PhotoError as error:
            return copy(error)  # without its traceback, which would keep the pixels alive

    def keep(result: Result | PhotoError) -> None:
        results.append(result)
        if progress:
            progress(len(results), len(photos))

    with ThreadPoolExecutor(cores) as pool:
        for photo in photos:
            inline = len(photos) == 1 or is_quick(photo)
            while len(pending) > (0 if inline else 2 * cores):
                keep(pending.popleft().result())
            if inline:
                keep(attempt(photo))
            else:
                pending.append(pool.submit(attempt, photo))
        for future in pending:
            keep(future.result())
    return results


def _usable_cores() -> int:
    return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1
