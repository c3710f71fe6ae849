"""Blobs that a header names, fetched from a server once and kept on disk."""

from contextlib import suppress
from pathlib import Path

from heagg.files import write_atomically
from heagg.protocol.encoding import check_digest, digest
from heagg.protocol.messages import Server


def signed_blob(
    server: Server, group: str, expected: bytes, what: str, folder: Path | None
) -> bytes:
    """Give a blob that has the signed hash, from `folder` if it is there, and keep it there."""
    kept = folder / expected.hex() if folder else None
    with suppress(OSError):
        if kept and digest(data := kept.read_bytes()) == expected:
            return data
    data = check_digest(server.blob(group, expected), expected, f"{what} of {group!r}")
    if kept:
        with suppress(OSError):  # a full disk costs another download, nothing else
            kept.parent.mkdir(parents=True, exist_ok=True)
            write_atomically(kept, data)
    return data
