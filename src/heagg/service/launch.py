"""Starts uvicorn's workers. Each builds its own application from the environment."""

import multiprocessing
import os
import signal
import ssl
import sys
import tempfile
import threading
from contextlib import closing
from pathlib import Path
from typing import TYPE_CHECKING

import uvicorn

from heagg.errors import InputError, UnavailableError
from heagg.files import database_location, home_folder
from heagg.protocol.http import BULK_SECONDS, is_loopback
from heagg.service.cache import Cache
from heagg.service.connections import UVICORN_OPTIONS, connection_limit, raise_file_limit
from heagg.service.retention import keep_log_short
from heagg.service.service import Service
from heagg.store import Database

if TYPE_CHECKING:
    from multiprocessing.process import BaseProcess

    from fastapi import FastAPI


def launch(
    host: str,
    port: int,
    workers: int,
    database: str | None,
    tls_cert: Path | None,
    tls_key: Path | None,
    behind_tls_proxy: bool,
    cache_mb: int,
    log_days: int,
) -> None:
    if not (is_loopback(host) or tls_cert or behind_tls_proxy):
        raise InputError(
            f"listening on {host} without TLS would send tokens in the clear",
            "pass --tls-cert and --tls-key, or --behind-tls-proxy if a proxy provides TLS",
        )
    if tls_cert or tls_key:
        _check_certificate(tls_cert, tls_key)
    if database:
        os.environ["HEAGG_DATABASE"] = database
    with closing(Database(database_location(home_folder()))) as opened:
        if not Service(opened).tokens():
            where = ", with HEAGG_DATABASE set to this database" if database else ""
            hint = f"make the first token with `heagg token create NAME`{where}"
            print(f"heagg: hint: {hint}", file=sys.stderr)
    raise_file_limit()
    # uvicorn raises the signal again once it has stopped, which would skip the cleaning up.
    signal.signal(signal.SIGTERM, lambda *_: sys.exit())
    # The metrics are mapped files, and touching one on a full disk would kill the worker.
    memory = "/dev/shm" if os.access("/dev/shm", os.W_OK) else None
    with tempfile.TemporaryDirectory(prefix=f"heagg-metrics-{os.getpid()}-", dir=memory) as metrics:
        os.environ.update(
            PROMETHEUS_MULTIPROC_DIR=metrics,
            HEAGG_CACHE_MB=str(cache_mb),
            HEAGG_LOG_DAYS=str(log_days),
        )
        try:
            uvicorn.run(
                f"{__name__}:{_worker.__name__}",
                factory=True,
                host=host,
                port=port,
                workers=workers,
                backlog=connection_limit() // 4,  # so many are accepted before any is counted
                ssl_certfile=tls_cert,
                ssl_keyfile=tls_key,
                timeout_keep_alive=BULK_SECONDS,
                timeout_graceful_shutdown=30,
                timeout_worker_healthcheck=60,
                **UVICORN_OPTIONS,
            )
        except SystemExit as stop:
            if stop.code:
                raise UnavailableError(f"the server could not start on {host}:{port}") from None


def _check_certificate(certificate: Path | None, key: Path | None) -> None:
    if certificate is None:
        raise InputError("--tls-key needs --tls-cert")
    try:
        ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER).load_cert_chain(certificate, key, password="")
    except ssl.SSLError:
        raise InputError(
            f"{certificate} and {key or 'the key in it'} are not a certificate and its key, as PEM",
            "the key must have no passphrase",
        ) from None


def _worker() -> FastAPI:
    from heagg.service.app import create_app  # only now does Prometheus have its folder

    if parent := multiprocessing.parent_process():
        threading.Thread(target=_stop_after, args=[parent], daemon=True).start()
    cache = Cache(int(os.environ["HEAGG_CACHE_MB"]) * 2**20)
    database, days = Database(database_location(home_folder())), int(os.environ["HEAGG_LOG_DAYS"])
    threading.Thread(target=keep_log_short, args=[database, days], daemon=True).start()
    return create_app(Service(database, cache))


def _stop_after(parent: BaseProcess) -> None:
    """Stop this worker when its parent dies, or it would keep the port."""
    parent.join()
    os.kill(os.getpid(), signal.SIGTERM)
