"""One write of one block: its masked rows, their padding and their hints."""

import numpy as np
from numpy.typing import NDArray

from heagg.codes import Layout, Member
from heagg.errors import ConflictError, ProtocolError
from heagg.he.linear.hints import fresh_padding, make_hints
from heagg.he.linear.polynomials import Polynomials
from heagg.protocol.header import BLOCK_CODES, Header
from heagg.protocol.keys import AdminKey
from heagg.protocol.masks import BlockSecrets
from heagg.protocol.messages import Server
from heagg.protocol.server import stored_rows


def block_blobs(
    admin_public: bytes, secrets: BlockSecrets, codes: NDArray[np.int8]
) -> tuple[bytes, bytes]:
    """The operand, which the server alone may read, and the hints for the terminals."""
    rows = secrets.protect(codes)
    padding = fresh_padding(len(rows))
    hints = make_hints(Polynomials(admin_public, codes.shape[1]), rows, padding)
    return b"".join((rows.data, padding.data)), hints.astype("<u4", copy=False).tobytes()


def stored_codes(
    server: Server, key: AdminKey, header: Header | None, layout: Layout, number: int
) -> dict[tuple[Member, ...], NDArray[np.int8]]:
    """A stored block's codes, by their members. Unmasking them is far quicker than encoding."""
    if header is None or number >= len(header.blocks):
        return {}
    block = header.blocks[number]
    try:
        rows = stored_rows(header, block, server.blob(header.name, block.operand))
    except ConflictError, ProtocolError:  # a lost or damaged block must not hold up a removal
        return {}
    mask_key = key.mask_key(header.epoch)
    secrets = BlockSecrets.derive(
        mask_key, block.nonce, block.codes, header.bits, header.protection
    )
    members = layout.codes[number * BLOCK_CODES :][: block.codes]
    return dict(zip(members, secrets.recover(rows), strict=True))
