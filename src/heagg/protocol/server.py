"""The server's half of a query: stored rows times a ciphertext that it cannot read."""

from collections.abc import Iterable

import numpy as np
from numpy.typing import NDArray

from heagg.errors import ProtocolError
from heagg.he import Shape
from heagg.he.linear.server import PaddedRows, reveal, shares
from heagg.he.linear.wire import DEGREE
from heagg.he.server import Operand, evaluate
from heagg.protocol.encoding import check_digest, pack
from heagg.protocol.header import Block, Header
from heagg.protocol.messages import Query, Reply


def stored_block(
    header: Header, block: Block, blob: bytes
) -> tuple[NDArray[np.int16], NDArray[np.int8]]:
    """A block's rows as centred residues, and their padding. Without hints, that is empty."""
    what, values = f"a block of the codes of {header.name!r}", block.rows * header.bits
    padding = block.rows * DEGREE if block.hints else 0
    if len(check_digest(blob, block.operand, what)) != 2 * values + padding:
        raise ProtocolError(f"{what} does not have {block.rows} rows of {header.bits} values")
    return (
        np.frombuffer(blob, "<i2", values).reshape(block.rows, header.bits),
        np.frombuffer(blob, np.int8, padding, 2 * values).reshape(block.rows, -1),
    )


def stored_rows(header: Header, block: Block, blob: bytes) -> NDArray[np.int16]:
    return stored_block(header, block, blob)[0]


def answer_linear(query: Query, blocks: Iterable[PaddedRows]) -> bytes:
    """Give the reply that ends a linear step with scores."""
    own = shares(query.ciphertext, blocks) if query.ciphertext else []
    return pack(Reply(reveal(own, query.ciphertext) if own else b""))


def answer(query: Query, shape: Shape | None, operands: Iterable[Operand]) -> bytes:
    """Give the reply on the general path. An empty ciphertext only asks for newer headers."""
    if shape is None or not query.ciphertext:
        return pack(Reply(b""))
    return pack(Reply(evaluate(shape, operands, query.ciphertext)))
