"""The terminal's half of the linear step: encrypt a vector, and take its shares from the hints."""

from collections.abc import Iterable

import numpy as np
from numpy.typing import NDArray

from heagg.errors import ProtocolError
from heagg.he.linear.key import SpareKey, fresh_key
from heagg.he.linear.polynomials import Polynomials
from heagg.he.linear.wire import (
    DEGREE,
    PRIME,
    QUERY_BITS,
    REPLY_BITS,
    SHARE_BITS,
    Shares,
    pack_query,
    unpack_reply,
)
from heagg.he.schemes import MODULUS, centred
from heagg.he.terminal import refuse_heavy

_SCALE = round(PRIME / MODULUS)  # q/t is so near this that round(q·x/t) is a multiple of it


class EncryptedVector:
    """One vector under a key of its own, which gives its shares once and is then dropped."""

    def __init__(
        self, polynomials: Polynomials, vector: NDArray[np.int8], spare: SpareKey | None = None
    ) -> None:
        if vector.dtype != np.int8 or vector.shape != (polynomials.length,):
            raise ProtocolError(f"a query must have {polynomials.length:,} values of 8 bits")
        refuse_heavy(vector)
        key = (spare and spare.take(polynomials)) or fresh_key(polynomials)
        self._secrets = [key.secret]
        values = key.pad.copy()
        values[DEGREE:] += vector * np.int64(_SCALE)
        values -= values // PRIME * PRIME  # faster than %
        self.message = pack_query(np.rint(values * (2**QUERY_BITS / PRIME)).astype(np.int64))

    def shares(self, hints: Iterable[Shares]) -> list[Shares]:
        """⟨hint, s⟩ for each row of each block."""
        try:
            secret = self._secrets.pop().view(np.uint32)  # atomic, so one thread gets it
        except IndexError:
            # Many replies under one key would let a server solve for that key.
            raise ProtocolError("a query decrypts one reply only") from None
        return [np.einsum("ij,j->i", block, secret) for block in hints]

    def decrypt(self, hints: Iterable[Shares], reply: bytes) -> NDArray[np.int64]:
        """The inner product with each row, modulo t."""
        own = np.concatenate(self.shares(hints))
        theirs = unpack_reply(len(own), reply, self.message) << (SHARE_BITS - REPLY_BITS)
        return centred(((theirs - own) * MODULUS + 2 ** (SHARE_BITS - 1)) >> SHARE_BITS)


def as_shares(values: NDArray[np.integer]) -> Shares:
    """What adds these integers to the results, when it is added to the server's shares."""
    scaled = (centred(values.astype(np.int64)) << SHARE_BITS) + MODULUS // 2
    return (scaled // MODULUS).astype(np.uint32)
