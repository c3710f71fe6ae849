"""A query's secret key with its encryptions of zero, which need no face and can be made early."""

import os
import time
from collections import deque
from contextlib import suppress
from typing import Any, NamedTuple

import tenseal.sealapi as seal

from heagg.he.seal.bridge import open_bridge
from heagg.he.seal.context import seal_context
from heagg.he.shape import Shape
from heagg.he.wire import Seeded

SPARE_SECONDS = 10


class QueryKey(NamedTuple):
    """A secret key and its encryptions of zero.

    It serves one query. Two under the same zeros would show the server their difference.
    """

    encryptor: Any
    decryptor: Any
    zeros: list[Seeded]


def fresh_key(shape: Shape) -> QueryKey:
    context = seal_context(shape.scheme)
    key = seal.KeyGenerator(context).secret_key()
    encryptor = seal.Encryptor(context, key)
    # BFV adds each chunk to one of them; CKKS sends its one as the public key.
    count = shape.chunks if shape.scheme.name == "bfv" else 1
    with open_bridge(context) as bridge:
        zeros = [
            Seeded(*bridge.read_seeded(encryptor.encrypt_zero_symmetric())) for _ in range(count)
        ]
    return QueryKey(encryptor, seal.Decryptor(context, key), zeros)


class SpareKey:
    """Holds one key for the next query.

    A copy of this memory must not use it again: a forked child has another process number, and
    a machine restored from a snapshot has another time of day.
    """

    def __init__(self) -> None:
        self._slot: deque[tuple[int, float, Shape, QueryKey]] = deque(maxlen=1)

    def make(self, shape: Shape) -> None:
        self._slot.append((os.getpid(), time.time(), shape, fresh_key(shape)))

    def take(self, shape: Shape) -> QueryKey | None:
        with suppress(IndexError):
            process, made, fits, key = self._slot.pop()  # atomic, so one thread gets it
            if (process, fits) == (os.getpid(), shape) and abs(time.time() - made) < SPARE_SECONDS:
                return key
        return None
