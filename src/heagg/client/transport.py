"""HTTP through urllib3, within a limit of time and of size whatever the peer does."""

import os
import socket
import ssl
import threading
import time
from collections import defaultdict
from concurrent.futures import CancelledError, Future
from contextlib import suppress
from contextvars import ContextVar
from dataclasses import dataclass, field
from http.client import HTTPException
from typing import Any

from urllib3 import HTTPConnectionPool, HTTPResponse, Retry, Timeout, connection_from_url
from urllib3.connection import HTTPConnection, HTTPSConnection
from urllib3.exceptions import HTTPError
from urllib3.util import Url, parse_url

from heagg.errors import InputError, ProtocolError
from heagg.protocol.http import is_loopback

NETWORK_ERRORS = (OSError, HTTPError, HTTPException, ValueError)

_CONNECT_SECONDS = 5
_KEPT_CONNECTIONS = 64
_RETRIES = Retry(3, allowed_methods=None, backoff_factor=0.35, respect_retry_after_header=False)


@dataclass
class Request:
    """One HTTP request and its limits.

    With no `max_reply_bytes`, only the reply's status is awaited.
    """

    method: str
    target: str
    headers: dict[str, str] = field(repr=False)
    body: bytes | None = field(repr=False)
    seconds: float
    max_reply_bytes: int | None
    may_repeat: bool
    _socket: socket.socket | None = None
    _is_abandoned: bool = False

    def use(self, connected: socket.socket | None) -> None:
        """Note the socket that `abandon` must shut, and refuse to go on if it is too late."""
        self._socket = connected
        if self._is_abandoned:
            raise CancelledError

    def abandon(self) -> None:
        """Send nothing more, and wake whoever waits on the socket."""
        self._is_abandoned = True
        if connected := self._socket:
            with suppress(OSError):  # below TLS, whose own shutdown would let clear text through
                socket.socket.shutdown(connected, socket.SHUT_RDWR)


_sending: ContextVar[Request] = ContextVar("sending")


class _Bounded(HTTPConnection):
    """A connection that keeps to the limits of the request that its thread is sending."""

    def request(self, *arguments: Any, **options: Any) -> None:
        if self.is_closed:
            self.connect()
        self.timeout = _sending.get().seconds
        _sending.get().use(self.sock)
        super().request(*arguments, **options)

    def getresponse(self) -> HTTPResponse:  # type: ignore[override]
        """Read the body here, so that the pool repeats a request whose reply is cut short."""
        response, limit, body = super().getresponse(), _sending.get().max_reply_bytes, bytearray()
        if limit is None:
            self.close()
        else:
            for part in response.stream(2**20, decode_content=False):
                body += part
                if len(body) > limit:
                    raise ProtocolError(f"the server's answer is over {limit:,} bytes")
        _sending.get().use(None)
        return HTTPResponse(bytes(body), status=response.status)


class _BoundedTls(_Bounded, HTTPSConnection):
    pass


class Transport:
    """Sends requests to one address, with no proxy and no redirect."""

    def __init__(self, address: Url, certificates: str | None = None) -> None:
        self._address = address
        self._tls = _trusting(certificates) if address.scheme == "https" else None
        # By process, since a forked child must not share its parent's sockets.
        self._pools: defaultdict[int, HTTPConnectionPool] = defaultdict(self._new_pool)

    def exchange(self, request: Request) -> tuple[int, bytes]:
        """Give the reply's status and body, or raise TimeoutError or one of NETWORK_ERRORS."""
        outcome: Future[tuple[int, bytes]] = Future()
        deadline = time.monotonic() + request.seconds

        def run() -> None:
            try:
                outcome.set_result(self._send(request))
            except Exception as error:
                # The socket's own timeout may come before the waiting thread wakes.
                outcome.set_exception(error if time.monotonic() < deadline else TimeoutError())

        # A socket's timeout restarts with every byte, so only another thread can keep a deadline.
        threading.Thread(target=run, daemon=True).start()
        try:
            return outcome.result(request.seconds)
        finally:
            request.abandon()

    def _send(self, request: Request) -> tuple[int, bytes]:
        _sending.set(request)
        response = self._pools[os.getpid()].urlopen(
            request.method,
            request.target,
            request.body,
            request.headers,
            retries=_RETRIES if request.may_repeat else False,
            redirect=False,
            timeout=Timeout(connect=_CONNECT_SECONDS, read=request.seconds),
            release_conn=True,
            preload_content=False,
        )
        return response.status, response.data or b""  # urllib3 gives None for an empty body

    def _new_pool(self) -> HTTPConnectionPool:
        tls = {"ssl_context": self._tls} if self._tls else {}
        pool = connection_from_url(self._address.url, maxsize=_KEPT_CONNECTIONS, **tls)
        pool.ConnectionCls = _BoundedTls if self._tls else _Bounded
        return pool


def root_cause(error: BaseException) -> BaseException:
    """Give the operating system's or TLS's own error, from under urllib3's."""
    inner = error.__cause__ or next((e for e in error.args if isinstance(e, BaseException)), None)
    return root_cause(inner) if inner else error


def parse_address(url: str) -> Url:
    try:
        parts = parse_url(url.strip().rstrip("/"))
    except HTTPError:
        parts = Url()
    has_extras = parts.auth or parts.query or parts.fragment
    if parts.scheme not in ("http", "https") or not parts.host or has_extras:
        raise InputError(
            "the server's address must look like https://host:8470", "set HEAGG_SERVER"
        )
    if parts.scheme == "http" and not is_loopback(parts.host.strip("[]")):
        raise InputError(f"{url} would carry the token in the clear", "use https://")
    return parts


def _trusting(certificates: str | None) -> ssl.SSLContext:
    """Make a TLS context that trusts these certificates alone, or else the system's."""
    try:
        if certificates != "":
            context = ssl.create_default_context(cadata=certificates)
            # Python's defaults vary by release. A named certificate is trusted though it is no
            # root, and a home-made authority need not have every extension of RFC 5280.
            context.verify_flags = ssl.VERIFY_X509_TRUSTED_FIRST | ssl.VERIFY_X509_PARTIAL_CHAIN
            if certificates is None:
                context.verify_flags |= ssl.VERIFY_X509_STRICT
            return context
    except ssl.SSLError, TypeError:
        pass
    raise InputError("HEAGG_CA does not name a file of PEM certificates")
