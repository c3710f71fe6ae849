"""Fetching a group's header, and refusing one that is forged or has been rolled back."""

from heagg.client.connection import Connection
from heagg.client.history import rolled_back
from heagg.errors import no_such_group
from heagg.protocol.header import Header
from heagg.protocol.terminal import open_header


def current_header(
    connection: Connection, admin_public: bytes, group: str, signed: bytes | None = None
) -> Header:
    """Give a group's header, verified and no older than any seen here. `signed` saves a fetch."""
    if connection.is_new:
        raise no_such_group(group)
    newest_seen = connection.history.version(group)
    header = open_header(admin_public, group, signed or connection.server.header(group))
    if header.version < newest_seen:
        if signed:  # another process may have seen a newer one since this was sent
            return current_header(connection, admin_public, group)
        raise rolled_back(f"the group {group!r}")
    if header.version > newest_seen:
        connection.history.remember({group: header.version})
    return header
