"""A home's link to its server, with the models and versions that it has had from there."""

from dataclasses import dataclass
from functools import cached_property

from heagg.client.history import VersionHistory
from heagg.client.home import Home
from heagg.client.locations import GivenServer, HttpServer, LocalStore, Location
from heagg.client.models import Models
from heagg.protocol.messages import Listing, Server


@dataclass(frozen=True)
class Connection:
    home: Home
    location: Location

    @classmethod
    def to(cls, server: Server, home: Home) -> Connection:
        return cls(home, GivenServer(server))

    def __reduce__(self) -> tuple[type[Connection], tuple[Home, Location]]:
        return Connection, (self.home, self.location)

    @cached_property
    def server(self) -> Server:
        return self.location.open()

    @cached_property
    def models(self) -> Models:
        return Models(self.server, self.home.path / "models" if self.url else None)

    @cached_property
    def history(self) -> VersionHistory:
        return VersionHistory(self.home, remote=bool(self.url))

    @property
    def url(self) -> str | None:
        return self.location.url if isinstance(self.location, HttpServer) else None

    @property
    def is_new(self) -> bool:
        """Whether the store has yet to be made. Reading must not make it."""
        return isinstance(self.location, LocalStore) and self.location.is_new

    def listings(self) -> list[Listing]:
        return [] if self.is_new else self.server.groups()
