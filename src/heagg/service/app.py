"""The HTTP application: the routes, their refusals, health and metrics."""

import logging
import os
import time
from typing import Any

import msgspec
import prometheus_client as prometheus
from fastapi import FastAPI, Request, Response
from fastapi.exceptions import RequestValidationError
from fastapi.responses import PlainTextResponse
from prometheus_client.multiprocess import MultiProcessCollector
from starlette.exceptions import HTTPException
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from heagg.errors import HeaggError
from heagg.protocol.http import REFUSALS, Refusal
from heagg.service.budget import BudgetSpentError
from heagg.service.intake import BusyError, QueryQueue
from heagg.service.routes import COMPONENTS, refusals, router
from heagg.service.service import Service

_log = logging.getLogger("uvicorn.error")

# No label names a group or a terminal, so the metrics need no token.
_SECONDS = prometheus.Histogram(
    "heagg_request_seconds", "Time to answer a request", ["route", "status"]
)


def create_app(service: Service | None = None) -> FastAPI:
    """Build the HTTP application. Without a service, the application can only describe itself."""
    app = FastAPI(
        title="heagg",
        version="1",
        openapi_url=None,
        redirect_slashes=False,
        # Environment variables alone could otherwise have FastAPI export each request's details.
        telemetry={"auto_configure": False, "tracing": False, "metrics": False, "logs": False},
    )
    app.state.service, app.state.queries = service, QueryQueue()
    app.include_router(router)
    app.add_middleware(_Measured)
    for kind in (HeaggError, RequestValidationError, HTTPException):
        app.add_exception_handler(kind, _refuse)

    @app.get(
        "/health", response_class=PlainTextResponse, operation_id="health", responses=refusals(503)
    )
    def health(request: Request) -> str:
        """200 if the database answers, and 503 if not."""
        request.app.state.service.database.ping()
        return "ok\n"

    @app.get("/metrics", response_class=PlainTextResponse, operation_id="metrics")
    def metrics() -> bytes:
        """Prometheus metrics, summed over this server's workers."""
        registry = prometheus.CollectorRegistry()
        MultiProcessCollector(registry, os.environ["PROMETHEUS_MULTIPROC_DIR"])  # type: ignore[no-untyped-call]
        return prometheus.generate_latest(registry)

    return app


def openapi() -> dict[str, Any]:
    """The contents of protocols/openapi.json."""
    document = create_app().openapi()
    document["components"]["schemas"] = COMPONENTS
    return document


async def _refuse(request: Request, error: Exception) -> Response:
    headers: dict[str, str] = {}
    if isinstance(error, HTTPException):
        refusal, status = Refusal("route", error.detail), error.status_code
        headers.update(error.headers or {})
    elif isinstance(error, RequestValidationError):
        problems = (f"{each['loc'][-1]}: {each['msg']}" for each in error.errors())
        refusal, status = Refusal("input", "; ".join(problems)), 400
    else:
        kind, status = next((k, s) for k, (base, s) in REFUSALS.items() if isinstance(error, base))
        refusal = Refusal(kind, str(error), getattr(error, "hint", None))
    if status == 503 and not isinstance(error, BusyError):
        _log.error("%s", error)  # the cause names the database, which is the operator's business
        refusal = Refusal("unavailable", "the server's database failed", "see the server's log")
    elif status == 401:
        headers["WWW-Authenticate"] = "Bearer"
    elif isinstance(error, BudgetSpentError):
        headers["Retry-After"] = str(error.seconds_left)
    return Response(msgspec.json.encode(refusal), status, headers, "application/json")


class _Measured:
    def __init__(self, app: ASGIApp) -> None:
        self._app = app

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        start = time.perf_counter()

        async def measuring(message: Message) -> None:
            if message["type"] == "http.response.start":
                route = getattr(scope.get("endpoint"), "__name__", "unknown")
                _SECONDS.labels(route, message["status"]).observe(time.perf_counter() - start)
            await send(message)

        await self._app(scope, receive, measuring)
