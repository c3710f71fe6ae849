"""The server's half of a query: stored rows times a ciphertext that it cannot read."""

from collections.abc import Iterable

import numpy as np
from numpy.typing import NDArray

from heagg.errors import ProtocolError
from heagg.he import Shape
from heagg.he.server import Operand, evaluate
from heagg.protocol.encoding import check_digest, pack
from heagg.protocol.header import Block, Header
from heagg.protocol.messages import Query, Reply


def stored_rows(header: Header, block: Block, blob: bytes) -> NDArray[np.int16]:
    """A block's rows, as centred residues."""
    what = f"a block of the codes of {header.name!r}"
    if len(check_digest(blob, block.operand, what)) != 2 * block.rows * header.bits:
        raise ProtocolError(f"{what} does not have {block.rows} rows of {header.bits} values")
    return np.frombuffer(blob, "<i2").reshape(block.rows, header.bits)


def answer(query: Query, shape: Shape | None, operands: Iterable[Operand]) -> bytes:
    """Give the reply to a query. An empty ciphertext asks only whether the headers are current."""
    if shape is None or not query.ciphertext:
        return pack(Reply(b""))
    return pack(Reply(evaluate(shape, operands, query.ciphertext)))
