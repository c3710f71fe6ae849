"""What a server can do to the bytes of a reply. It has no key."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np
from numpy.typing import NDArray

from heagg.audit.methods.products import bare_products
from heagg.he import MODULUS, Shape, centred
from heagg.he.linear import wire as linear_wire
from heagg.he.linear.server import PaddedRows
from heagg.he.server import Operand
from heagg.he.wire import pack_reply, unpack_reply
from heagg.protocol.encoding import pack, unpack
from heagg.protocol.header import Header, shape_of
from heagg.protocol.messages import Query, Reply
from heagg.protocol.server import answer, answer_linear

Values = NDArray[np.int64]
Forgery = Callable[["Forger", Values], Values]  # from the honest reply to a forged one


@dataclass(frozen=True)
class Forger:
    """One request, for a group of one block. A reply is handled as its rounded coefficients."""

    header: Header
    request: bytes

    @cached_property
    def query(self) -> Query:
        return unpack(Query, self.request, "the query")

    @cached_property
    def shape(self) -> Shape:
        """How the general path cuts this query, or would."""
        shape = shape_of([self.header], "ckks" if self.query.scheme == "ckks" else "bfv")
        assert shape is not None
        return shape

    @property
    def is_linear(self) -> bool:
        return self.query.scheme == "linear"

    def read(self, reply: bytes) -> Values:
        ciphertext = unpack(Reply, reply, "the reply").ciphertext
        if self.is_linear:
            return linear_wire.unpack_reply(self.shape.rows[0], ciphertext, self.query.ciphertext)
        return unpack_reply(self.shape, ciphertext, self.query.ciphertext)

    def write(self, values: Values) -> bytes:
        """With a good checksum, so that nothing but the real defences can refuse it."""
        wrapped = values % 2**self.shape.scheme.reply_bits
        return pack(Reply(pack_reply(self.shape, [wrapped], self.query.ciphertext)))

    def against(self, rows: NDArray[np.signedinteger]) -> Values:
        """The reply that other rows than the stored ones give."""
        if self.is_linear:
            unpadded = np.zeros((len(rows), linear_wire.DEGREE), np.int8)
            block = PaddedRows(centred(rows.astype(np.int64)).astype(np.int16), unpadded)
            return self.read(answer_linear(self.query, [block]))
        return self.read(answer(self.query, self.shape, [Operand(self.shape, rows)]))

    def shifted(self, values: Values, amounts: Sequence[int] | Values) -> Values:
        """Add an amount to each row's result, under the encryption."""
        scheme = self.shape.scheme
        steps = np.asarray(amounts) % MODULUS * (2**scheme.reply_bits / scheme.result_modulus)
        changed = values.copy()
        changed[self.result_positions] += np.rint(steps).astype(np.int64)
        return changed

    def amplified(self, vector: NDArray[np.signedinteger], factor: int) -> Values:
        """On the general path, an encryption of `factor` × ⟨vector, query⟩ for the first row."""
        rows = np.zeros((self.header.blocks[0].rows, self.shape.length), np.int64)
        rows[0] = vector
        return bare_products(self.shape, rows, self.query.ciphertext, factor)

    @cached_property
    def result_positions(self) -> Values:
        if self.is_linear:
            return np.arange(self.shape.rows[0])
        replies = np.repeat(np.arange(len(self.shape.reply_rows)), self.shape.reply_rows)
        return np.arange(len(replies)) + replies * self.shape.scheme.degree
