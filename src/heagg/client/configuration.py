"""Choosing a server from arguments, the environment and an installed terminal's file."""

import os
import re
from pathlib import Path

from heagg.client.connection import Connection
from heagg.client.history import VersionHistory
from heagg.client.home import Home, PathLike
from heagg.client.locations import HttpServer, LocalStore
from heagg.errors import InputError
from heagg.files import database_location, unicode_text
from heagg.protocol.keyfiles import TerminalFile

_CERTIFICATE = re.compile("-----BEGIN CERTIFICATE-----[^-]*-----END CERTIFICATE-----")


def connect(
    home: PathLike | None = None,
    url: str | None = None,
    token: str | None = None,
    terminal: TerminalFile | None = None,
) -> Connection:
    """Connect to the server that the first of those three names, or else to the local store."""
    folder, certificates = Home.at(home), configured_certificates()
    url = url or os.environ.get("HEAGG_SERVER")
    token = token or os.environ.get("HEAGG_TOKEN")
    if terminal:
        url, token = url or terminal.server, token or terminal.token
        certificates = certificates or terminal.server_certificates
    if url:
        return Connection(folder, HttpServer(url, token, certificates))
    local = Connection(folder, LocalStore(database_location(folder.path)))
    if not os.environ.get("HEAGG_DATABASE") and _has_moved_to_a_server(local):
        raise InputError(
            f"the groups of {folder.path} are on a server, and HEAGG_SERVER is not set",
            "set it and HEAGG_TOKEN; for a local store beside them, use another HEAGG_HOME",
        )
    return local


def _has_moved_to_a_server(local: Connection) -> bool:
    """Whether the local store is left over, so that a removal from it would reach no door.

    The exception is the store that the server itself has open: it has tokens, and is current.
    """
    if not (served := VersionHistory(local.home, remote=True)).groups():
        return False
    if local.is_new or not local.server.tokens():
        return True
    return any(each.version < served.seen(each.name).version for each in local.listings())


def configured_certificates() -> str | None:
    """Read HEAGG_CA's certificates alone: it may hold the server's key, and doors get a copy."""
    if not (path := os.environ.get("HEAGG_CA")):
        return None
    try:
        text = unicode_text(Path(path).read_bytes(), errors="replace")
    except OSError as error:
        raise InputError(f"HEAGG_CA names {path}, which cannot be read: {error.strerror}") from None
    return "".join(f"{block}\n" for block in _CERTIFICATE.findall(text))
