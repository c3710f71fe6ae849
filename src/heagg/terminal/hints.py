"""Fetching and caching the linear step's hints, block by block."""

from contextlib import suppress

import numpy as np

from heagg.client.blobs import signed_blob
from heagg.client.connection import Connection
from heagg.he.linear.wire import DEGREE
from heagg.protocol.encoding import digest
from heagg.protocol.terminal import OpenGroup


def load_hints(connection: Connection, group: OpenGroup) -> None:
    """Give a group the hints that it lacks, and delete the files of those that it no longer has.

    Each must have the hash that the administrator signed. A server that could change a row and
    its hint together could test any function of a query.
    """
    name, folder = group.header.name, None
    signed = {block: block.hints for block in group.header.blocks if block.hints}
    if len(group.hints) == len(signed):
        return
    if connection.url:
        folder = connection.home.path / "hints" / digest(name.encode()).hex()[:32]
        current = {each.hex() for each in signed.values()}
        for file in folder.glob("[0-9a-f]*"):
            if file.name not in current:
                with suppress(OSError):
                    file.unlink()
    for block, expected in signed.items():
        if block not in group.hints:
            blob = signed_blob(connection.server, name, expected, "a block of hints", folder)
            group.hints[block] = np.frombuffer(blob, "<u4").reshape(-1, DEGREE)
