"""Serves a page on loopback, and hands its secret link to this user's browser alone."""

import signal
import socket
import sys
import tempfile
import threading
import webbrowser
from collections.abc import Callable
from contextlib import ExitStack, suppress
from pathlib import Path

import uvicorn

from heagg.errors import UnavailableError
from heagg.files import write_atomically
from heagg.pages.site import Page, Site
from heagg.service.connections import UVICORN_OPTIONS

_LOOPBACK = "127.0.0.1"


def launch(
    page: Page, port: int, link_file: Path | None, browser: bool, announce: Callable[[str], None]
) -> None:
    """Run until interrupted. With a `link_file`, the link goes there and is not announced."""
    # uvicorn raises the signal again once it has stopped, which would skip the cleaning up.
    signal.signal(signal.SIGTERM, lambda *_: sys.exit())
    with ExitStack() as stack, suppress(KeyboardInterrupt):
        listener = stack.enter_context(listen(port))
        site = site_at(listener, page)
        # Other users can read a browser's command line, so the link travels in a private file.
        private = stack.enter_context(tempfile.TemporaryDirectory(prefix="heagg-"))
        file = (link_file or Path(private, "open.html")).absolute()
        markup = f'<!doctype html><meta http-equiv="refresh" content="0; url={site.link}">\n'
        write_atomically(file, markup.encode())
        stack.callback(file.unlink, missing_ok=True)
        announce(file.as_uri() if link_file else site.link)
        if browser:
            threading.Thread(target=webbrowser.open, args=[file.as_uri()], daemon=True).start()
        server_for(site).run([listener])


def listen(port: int) -> socket.socket:
    try:
        listener = socket.create_server((_LOOPBACK, port))
    except OSError as error:
        cause = str(error.strerror).partition(" (while")[0]  # the rest repeats the address
        raise UnavailableError(f"port {port} cannot be used: {cause}", "pass --port") from None
    # asyncio sets this only on sockets of its own making. Without it, each answer waits 40 ms.
    listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
    return listener


def site_at(listener: socket.socket, page: Page) -> Site:
    return Site.of(page, f"{_LOOPBACK}:{listener.getsockname()[1]}".removesuffix(":80"))


def server_for(site: Site) -> uvicorn.Server:
    config = uvicorn.Config(
        site,
        log_level="warning",
        timeout_keep_alive=30,
        timeout_graceful_shutdown=10,
        **UVICORN_OPTIONS,
    )
    return uvicorn.Server(config)
