"""One write of one block: its masked rows, their padding and their hints."""

import numpy as np
from numpy.typing import NDArray

from heagg.he.linear.hints import fresh_padding, make_hints
from heagg.he.linear.polynomials import Polynomials
from heagg.protocol.masks import BlockSecrets


def block_blobs(
    admin_public: bytes, secrets: BlockSecrets, codes: NDArray[np.int8]
) -> tuple[bytes, bytes]:
    """The operand, which the server alone may read, and the hints for the terminals."""
    rows = secrets.protect(codes)
    padding = fresh_padding(len(rows))
    hints = make_hints(Polynomials(admin_public, codes.shape[1]), rows, padding)
    return b"".join((rows.data, padding.data)), hints.astype("<u4", copy=False).tobytes()
