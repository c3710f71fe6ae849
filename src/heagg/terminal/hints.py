"""The hints of a terminal's groups. Only those of a block that changed are fetched."""

from contextlib import suppress
from pathlib import Path
from weakref import WeakValueDictionary

import numpy as np

from heagg.client.blobs import signed_blob
from heagg.client.connection import Connection
from heagg.he.linear.wire import DEGREE, Shares
from heagg.protocol.encoding import digest
from heagg.protocol.header import Header


class Hints:
    """Gives only hints whose hash the administrator signed.

    A server that could change a row and its hint together could test any function of a query.
    """

    def __init__(self, connection: Connection) -> None:
        self._connection = connection
        self._loaded: WeakValueDictionary[bytes, Shares] = WeakValueDictionary()

    def of(self, header: Header) -> list[Shares]:
        """Each block's hints. Files of blocks that the group no longer has are deleted."""
        signed = [block.hints for block in header.blocks if block.hints]
        folder = None
        if self._connection.url:
            folder = self._connection.home.path / "hints" / digest(header.name.encode()).hex()[:32]
            current = {each.hex() for each in signed}
            for file in folder.glob("[0-9a-f]*"):
                if file.name not in current:
                    with suppress(OSError):
                        file.unlink()
        return [self._block(header.name, each, folder) for each in signed]

    def _block(self, group: str, expected: bytes, folder: Path | None) -> Shares:
        if (hints := self._loaded.get(expected)) is None:
            blob = signed_blob(self._connection.server, group, expected, "a block of hints", folder)
            hints = self._loaded[expected] = np.frombuffer(blob, "<u4").reshape(-1, DEGREE)
        return hints
