"""What both pages share: their files, their refusals, and who may talk to them."""

import hmac
import secrets
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from importlib.resources import files
from pathlib import PurePath

import msgspec
from starlette.applications import Starlette
from starlette.concurrency import run_in_threadpool
from starlette.datastructures import Headers, MutableHeaders
from starlette.requests import Request
from starlette.responses import Response
from starlette.routing import Route
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from heagg.errors import HeaggError
from heagg.protocol.http import BULK_SECONDS, REFUSALS
from heagg.service.bodies import read_body

_TYPES = {".css": "text/css", ".js": "text/javascript", ".svg": "image/svg+xml"}
_POLICY = (
    "default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self'; connect-src 'self'; "
    "base-uri 'none'; form-action 'none'; frame-ancestors 'none'; "
    "require-trusted-types-for 'script'; trusted-types 'none'"  # so no string can become markup
)
_HEADERS = {
    "Cache-Control": "no-store",
    "Content-Security-Policy": _POLICY,
    "Cross-Origin-Opener-Policy": "same-origin",
    "Cross-Origin-Resource-Policy": "same-origin",
    "Permissions-Policy": "camera=(self), microphone=()",
    "Referrer-Policy": "same-origin",
    "X-Content-Type-Options": "nosniff",
    "X-Frame-Options": "DENY",
}


@dataclass(frozen=True)
class Call:
    """One thing that a page can ask. `answer` gets the query string and the body, in memory."""

    answer: Callable[[Mapping[str, str], bytes], object]
    max_bytes: int = 0

    async def respond(self, request: Request) -> Response:
        try:
            body = await read_body(request, self.max_bytes, BULK_SECONDS)
            return _json(await run_in_threadpool(self.answer, request.query_params, body))
        except (HeaggError, OSError) as error:
            statuses = (status for kind, status in REFUSALS.values() if isinstance(error, kind))
            # 401 is kept for the page's own secret.
            status = next((each for each in statuses if each != 401), 503)
            return _json({"error": str(error), "hint": getattr(error, "hint", None)}, status)


@dataclass(frozen=True)
class Page:
    """Whoever knows `key` can work out the secret of any run that serves this page."""

    name: str
    calls: Mapping[str, Call]
    key: str = field(default_factory=secrets.token_hex, repr=False)


@dataclass(frozen=True)
class Site:
    """A page at one address. Its secret lasts for one run.

    The secret is not a cookie, which a browser would also send to other users' ports.
    """

    app: ASGIApp
    host: str
    secret: str = field(repr=False)

    @classmethod
    def of(cls, page: Page, host: str) -> Site:
        routes = [_file("/", f"{page.name}.html", "text/html")]
        for file in (files(__package__) / "static").iterdir():
            if kind := _TYPES.get(PurePath(file.name).suffix):
                routes.append(_file(f"/{file.name}", file.name, kind))
        for name, call in page.calls.items():
            routes.append(Route(f"/api/{name}", call.respond, methods=["POST"]))
        # New for each run, so that whoever holds the port in between learns no later secret.
        nonce = secrets.token_hex()
        routes.append(Route("/nonce", lambda _: Response(nonce, media_type="text/plain")))
        secret = hmac.new(page.key.encode(), f"{host} {nonce}".encode(), "sha256").hexdigest()
        return cls(Starlette(routes=routes), host, secret)

    @property
    def link(self) -> str:
        return f"http://{self.host}/#{self.secret}"

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        async def with_headers(message: Message) -> None:
            if message["type"] == "http.response.start":
                MutableHeaders(scope=message).update(_HEADERS)
            await send(message)

        await (self._refusal(scope) or self.app)(scope, receive, with_headers)

    def _refusal(self, scope: Scope) -> Response | None:
        headers, origin = Headers(scope=scope), f"http://{self.host}"
        if headers.get("host") != self.host or headers.get("origin", origin) != origin:
            return _json({"error": f"this page answers only to itself, at {origin}"}, 403)
        shown = headers.get("authorization", "").encode()
        is_ours = secrets.compare_digest(shown, f"Bearer {self.secret}".encode())
        if scope["method"] != "GET" and not is_ours:  # a GET reaches only the public files
            return _json({"error": "this link is incomplete or out of date"}, 401)
        return None


def _file(path: str, name: str, kind: str) -> Route:
    contents = (files(__package__) / "static" / name).read_bytes()

    async def respond(request: Request) -> Response:
        return Response(contents, media_type=kind)

    return Route(path, respond)


def _json(value: object, status: int = 200) -> Response:
    return Response(msgspec.json.encode(value), status, media_type="application/json")
