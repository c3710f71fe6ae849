"""The `Server` interface over HTTP. Nothing that comes back is trusted."""

import ssl
from urllib.parse import urlencode

import msgspec

from heagg.client.transport import NETWORK_ERRORS, Request, Transport, parse_address, root_cause
from heagg.errors import ProtocolError, TokenError, UnavailableError
from heagg.protocol import http
from heagg.protocol.directory import NewToken, Token
from heagg.protocol.encoding import MAX_BLOB_BYTES
from heagg.protocol.http import BINARY, REFUSALS, Refusal, parse_json
from heagg.protocol.messages import MAX_REPLY_BYTES, Event, Listing


class RemoteServer:
    def __init__(self, url: str, token: str | None, certificates: str | None = None) -> None:
        self._address = parse_address(url)
        self._transport = Transport(self._address, certificates)
        token = (token or "").strip()
        if not (token.isascii() and token.isprintable() and token):
            raise TokenError(f"{url} needs a token", "set HEAGG_TOKEN to one that heagg made")
        self._authorization = f"Bearer {token}"

    def groups(self) -> list[Listing]:
        return _parse(list[Listing], self._call("GET", "groups"))

    def header(self, group: str) -> bytes:
        return self._call("GET", "header", group=group)

    def blob(self, group: str, digest: bytes) -> bytes:
        return self._call("GET", f"blobs/{digest.hex()}", group=group)

    def query(self, request: bytes) -> bytes:
        return self._call("POST", "query", request)

    def open_session(self, offer: bytes) -> bytes:
        return self._call("POST", "sessions", offer)

    def evaluate(self, circuit: bytes) -> bytes:
        return self._call("POST", "circuits", circuit)

    def stage(self, group: str, blob: bytes) -> None:
        self._call("POST", "blobs", blob, group=group)

    def commit(self, header: bytes, replaces: int) -> None:
        self._call("PUT", "header", header, replaces=replaces)

    def delete(self, group: str, version: int) -> None:
        self._call("DELETE", "header", group=group, version=version)

    def directory(self) -> bytes:
        return self._call("GET", "directory")

    def publish_directory(self, directory: bytes, replaces: bytes) -> None:
        self._call("PUT", "directory", directory, replaces=replaces.hex())

    def tokens(self) -> list[Token]:
        return _parse(list[Token], self._call("GET", "tokens"))

    def add_token(self, new: NewToken) -> None:
        self._call("POST", "tokens", msgspec.json.encode(new))

    def revoke_token(self, name: str) -> None:
        self._call("DELETE", "tokens", name=name)

    def log(self, before: int | None, limit: int) -> list[Event]:
        page = {"limit": limit} if before is None else {"limit": limit, "before": before}
        return _parse(list[Event], self._call("GET", "log", None, **page))

    def _call(self, method: str, route: str, body: bytes | None = None, **values: object) -> bytes:
        is_blob, is_query = route.startswith("blobs"), route in ("query", "sessions", "circuits")
        gives_data = is_query or method == "GET"
        if is_query:
            seconds = http.query_seconds(len(body or b""))
        else:
            seconds = http.QUICK_SECONDS if gives_data and not is_blob else http.BULK_SECONDS
        content_type = "application/json" if route == "tokens" else BINARY
        request = Request(
            method,
            f"{self._address.path or ''}/v1/{route}?{urlencode(values)}",
            {"Authorization": self._authorization, "Content-Type": content_type},
            body,
            seconds,
            max_reply_bytes=MAX_BLOB_BYTES if is_blob else MAX_REPLY_BYTES,
            # The server recognises a change that it has applied, but would count a query twice.
            may_repeat=not is_query,
        )
        status, data = self._exchange(request)
        if status != (200 if gives_data else 204):
            raise self._refusal(status, data)
        return data

    def _exchange(self, request: Request) -> tuple[int, bytes]:
        url = self._address.url
        try:
            return self._transport.exchange(request)
        except TimeoutError:
            raise UnavailableError(f"{url} did not answer within {request.seconds} s") from None
        except NETWORK_ERRORS as error:
            if isinstance(cause := root_cause(error), ssl.SSLCertVerificationError):
                raise UnavailableError(
                    f"{url} has a certificate that is not trusted: {cause.verify_message}",
                    "for a private certificate, set HEAGG_CA",
                ) from None
            raise UnavailableError(
                f"{url} cannot be reached: {str(cause)[:200]}", "is `heagg serve` running there?"
            ) from None

    def _refusal(self, status: int, data: bytes) -> Exception:
        try:
            refusal = _parse(Refusal, data)
            kind, _ = REFUSALS[refusal.kind]
        except ProtocolError, KeyError:
            return UnavailableError(
                f"{self._address.url} answered {status}, and not as a heagg server does"
            )
        return kind(refusal.error[:500], refusal.hint and refusal.hint[:500])


def _parse[T](kind: type[T], data: bytes) -> T:
    return parse_json(kind, data, "the server's answer")
