"""Administrators' tokens. They need no admin key, so the first is made on the server itself."""

import secrets
from collections.abc import Iterable

from heagg.client.connection import Connection
from heagg.client.locations import HttpServer
from heagg.errors import NotFoundError
from heagg.people import clean_name, clean_names
from heagg.protocol.directory import NewToken, Token, hash_token
from heagg.protocol.encoding import checked


def new_secret() -> str:
    return f"heagg_{secrets.token_urlsafe(32)}"


class Tokens:
    def __init__(self, connection: Connection) -> None:
        self._connection = connection

    def all(self) -> list[Token]:
        found = [] if self._connection.is_new else self._connection.server.tokens()
        return [token for token in found if token.role == "admin"]

    def create(self, name: str, groups: Iterable[str] | None = None) -> str:
        """A new token, for `groups` or for everything. The server keeps only its hash."""
        scope = None if groups is None else tuple(clean_names(groups))
        secret = new_secret()
        new = checked(NewToken(clean_name(name), scope, hash_token(secret).hex()))
        self._connection.server.add_token(new)
        return secret

    def revoke(self, name: str) -> None:
        name = clean_name(name)
        if not (token := next((each for each in self.all() if each.name == name), None)):
            raise NotFoundError(f"there is no token named {name!r}", "`heagg token list` has them")
        self._connection.server.revoke_token(name)
        self._connection.history.remember_revoked(token.hash)

    def revived(self) -> list[str]:
        """Name the tokens that work although this machine revoked them."""
        revoked = self._connection.history.revoked_tokens()
        return [token.name for token in self.all() if token.hash in revoked] if revoked else []

    def others(self) -> list[str]:
        """Name every token but the one in use."""
        location = self._connection.location
        own = (
            hash_token((location.token or "").strip()) if isinstance(location, HttpServer) else b""
        )
        return [token.name for token in self.all() if token.hash != own]
