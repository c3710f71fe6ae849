"""Limits on a connection that has shown no token yet."""

import asyncio
import logging
import socket
import sys
from contextlib import suppress
from functools import cache
from typing import Any, ClassVar

from uvicorn.protocols.http.h11_impl import H11Protocol

if sys.platform != "win32":
    import resource

MAX_CONNECTIONS = 4096


def raise_file_limit() -> None:
    """Ask for the open files that MAX_CONNECTIONS need, as far as the hard limit allows."""
    if sys.platform != "win32":
        soft, hard = resource.getrlimit(resource.RLIMIT_NOFILE)
        wanted = 2 * MAX_CONNECTIONS
        if 0 <= soft < wanted:  # a negative limit is none
            resource.setrlimit(
                resource.RLIMIT_NOFILE, (min(wanted, hard) if hard > 0 else wanted, hard)
            )


def connection_limit() -> int:
    """Give the most connections that this process keeps, leaving files for all its other work."""
    files = -1 if sys.platform == "win32" else resource.getrlimit(resource.RLIMIT_NOFILE)[0]
    return min(MAX_CONNECTIONS, files // 2) if files > 0 else MAX_CONNECTIONS


@cache
def _warn_of_limit(_hour: int) -> None:
    logging.getLogger("uvicorn.error").warning(
        "over %d connections are open, so the oldest idle ones are being closed", connection_limit()
    )


class IdleTimeoutProtocol(H11Protocol):
    """Drops a connection that takes longer than the keep-alive time to begin its next request.

    uvicorn by itself waits for ever on one that is silent from the start, or that drips bytes.
    Its other parser, httptools, would also take a request's head of any size.
    Past the limit of connections, each new one displaces the oldest that is idle.
    """

    _open: ClassVar[dict[IdleTimeoutProtocol, None]] = {}  # the longest idle first
    _idle_timer: asyncio.TimerHandle

    def __init__(self, *arguments: Any, **options: Any) -> None:
        super().__init__(*arguments, **options)
        # Until its TLS handshake ends, a connection is known only by the task that accepts it.
        self._accepting = asyncio.current_task()
        if self._accepting:
            self._accepting.add_done_callback(
                lambda _: self.transport or self._open.pop(self, None)
            )
        self._open[self] = None
        if len(self._open) > connection_limit():
            _warn_of_limit(int(self.loop.time()) // 3600)
            next(c for c in self._open if not c.cycle or c.cycle.response_complete)._displace()

    def connection_made(self, transport: asyncio.Transport) -> None:  # type: ignore[override]
        super().connection_made(transport)
        # With several workers, uvicorn before 0.55 leaves replies waiting for a delayed ACK.
        with suppress(OSError):
            transport.get_extra_info("socket").setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
        self._await_request()

    def on_response_complete(self) -> None:
        self._idle_timer.cancel()
        self._await_request()
        if self in self._open:
            self._open[self] = self._open.pop(self)
        super().on_response_complete()

    def connection_lost(self, exc: Exception | None) -> None:
        self._idle_timer.cancel()
        self._open.pop(self, None)
        super().connection_lost(exc)

    def _displace(self) -> None:
        del self._open[self]
        if self.transport:
            self.transport.abort()
        elif self._accepting:
            self._accepting.cancel()

    def _await_request(self) -> None:
        last = self.cycle

        def drop_if_none_came() -> None:
            if self.cycle is last:
                self.transport.abort()

        self._idle_timer = self.loop.call_later(self.timeout_keep_alive, drop_if_none_came)


# For the server and the pages. An access log would have names in it.
UVICORN_OPTIONS: dict[str, Any] = {
    "access_log": False,
    "server_header": False,
    "proxy_headers": False,
    "http": IdleTimeoutProtocol,
    "loop": "asyncio",
    "ws": "none",
    "lifespan": "off",
}
