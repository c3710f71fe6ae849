"""Fetching a group's header, and refusing one that is forged or has been rolled back."""

from collections.abc import Iterable
from contextlib import suppress

from heagg.client.connection import Connection
from heagg.errors import AccessError, NotFoundError, no_such_group, rolled_back
from heagg.protocol.header import Header
from heagg.protocol.lineage import ChainPosition
from heagg.protocol.terminal import open_header


def current_header(
    connection: Connection, admin_public: bytes, group: str, signed: bytes | None = None
) -> Header:
    """Give a group's header, if it follows from the last seen here. `signed` saves a fetch."""
    if connection.is_new:
        raise no_such_group(group)
    seen = connection.history.seen(group)
    header = open_header(admin_public, group, signed or connection.server.header(group))
    if not seen.leads_to(header):
        if signed:  # another process may have seen a newer one since this was sent
            return current_header(connection, admin_public, group)
        raise rolled_back(f"the group {group!r}")
    if (ChainPosition.of(header).origin, header.version) != (seen.origin, seen.version):
        connection.history.remember(header)
    return header


def remember_deletions(connection: Connection, groups: Iterable[str]) -> None:
    """Have a door note which of these groups are gone, so that no snapshot brings one back.

    An administrator's machine must go on expecting them, in case the server only hides them.
    """
    for group in groups if connection.home.terminal_file() else ():
        with suppress(AccessError):
            try:
                connection.server.header(group)
            except NotFoundError:
                connection.history.remember_deleted(group)
