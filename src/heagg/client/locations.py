"""The three places where a client finds its server. Each gives a `Server` when opened."""

from dataclasses import dataclass, field
from pathlib import Path

from heagg.protocol.messages import Server


@dataclass(frozen=True)
class LocalStore:
    """A database that this process opens itself."""

    database: Path | str = field(repr=False)

    def open(self) -> Server:
        from heagg.service import Service
        from heagg.store import Database

        return Service(Database(self.database))

    @property
    def is_new(self) -> bool:
        return isinstance(self.database, Path) and not self.database.exists()


@dataclass(frozen=True)
class HttpServer:
    """A `heagg serve`. With `certificates`, those alone are trusted."""

    url: str
    token: str | None = field(repr=False)
    certificates: str | None = field(repr=False)

    def open(self) -> Server:
        from heagg.client.remote import RemoteServer

        return RemoteServer(self.url, self.token, self.certificates)


@dataclass(frozen=True)
class GivenServer:
    """Any object that acts as a server, such as one that records or tampers."""

    server: Server = field(repr=False)

    def open(self) -> Server:
        return self.server


type Location = LocalStore | HttpServer | GivenServer
