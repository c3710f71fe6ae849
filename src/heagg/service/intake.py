"""What a request passes before the service sees it: a token, a limit of size, and a queue."""

import asyncio
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from typing import Annotated

from fastapi import Depends, Request
from fastapi.concurrency import run_in_threadpool
from fastapi.security import HTTPAuthorizationCredentials, HTTPBearer

from heagg.errors import UnavailableError
from heagg.protocol.http import BULK_SECONDS, query_seconds
from heagg.service.bodies import declared_size, read_body
from heagg.service.service import Service

MAX_WAITING = 256
MAX_WAITING_PER_TOKEN = 64  # so that one terminal cannot crowd out the others
# One query is evaluated at a time anyway. The others let a small group's pass a large one's.
_QUERY_THREADS = 4


class BusyError(UnavailableError):
    """This worker has more queries than it can answer in time."""


@dataclass(frozen=True)
class Admitted:
    """A request with a valid token. Its body has not been read."""

    request: Request
    service: Service
    secret: str | None

    async def change(self, limit: int, apply: Callable[[Service, bytes], None]) -> None:
        body = await read_body(self.request, limit, BULK_SECONDS)
        await run_in_threadpool(lambda: apply(self.service_now(), body))

    def service_now(self) -> Service:
        """Look the token up again: it may have been revoked or limited while the body came."""
        return self.service.authenticate(self.secret)


async def admit(
    request: Request,
    bearer: Annotated[HTTPAuthorizationCredentials | None, Depends(HTTPBearer(auto_error=False))],
) -> Admitted:
    service: Service = request.app.state.service
    secret = bearer.credentials if bearer else None
    return Admitted(request, await run_in_threadpool(service.authenticate, secret), secret)


class QueryQueue:
    """Answers queries on threads of their own, so that none holds up a revocation."""

    def __init__(self) -> None:
        self._threads = ThreadPoolExecutor(_QUERY_THREADS)
        self._waiting: list[str] = []

    async def answer(
        self, admitted: Admitted, limit: int, step: Callable[[Service, bytes], bytes]
    ) -> bytes:
        actor = admitted.service.caller.actor
        if len(self._waiting) >= MAX_WAITING or self._waiting.count(actor) >= MAX_WAITING_PER_TOKEN:
            raise _busy()
        loop, seconds = asyncio.get_running_loop(), query_seconds(declared_size(admitted.request))
        abandoned_at = loop.time() + seconds

        def answer_if_awaited(body: bytes) -> bytes:
            if loop.time() > abandoned_at:  # or an overloaded worker would never catch up
                raise _busy()
            return step(admitted.service_now(), body)

        self._waiting.append(actor)
        try:
            body = await read_body(admitted.request, limit, seconds)
            return await loop.run_in_executor(self._threads, answer_if_awaited, body)
        finally:
            self._waiting.remove(actor)


def _busy() -> BusyError:
    return BusyError("the server has too many queries waiting", "try again, or add workers")
