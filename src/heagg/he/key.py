"""A query's secret key with its encryptions of zero."""

from typing import Any, NamedTuple

import tenseal.sealapi as seal

from heagg.he.seal.bridge import open_bridge
from heagg.he.seal.context import seal_context
from heagg.he.shape import Shape
from heagg.he.wire import Seeded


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
