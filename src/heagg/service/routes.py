"""The /v1 routes. Each hands its request to the `Service` of its caller, which checks access."""

from collections.abc import Callable
from typing import Annotated, Any

import msgspec
from fastapi import APIRouter, Depends, Path, Query, Response

from heagg.he.comparison.base_transfers import OFFER_BYTES
from heagg.protocol.directory import NewToken, Token
from heagg.protocol.encoding import MAX_BLOB_BYTES, MAX_NAME_LENGTH, MAX_RECORD_BYTES
from heagg.protocol.http import BINARY, Refusal, parse_json
from heagg.protocol.messages import MAX_CIRCUIT_BYTES, MAX_LOG_PAGE, MAX_QUERY_BYTES, Event, Listing
from heagg.service.intake import Admitted, admit
from heagg.service.service import Service

_HASH = "^[0-9a-f]{64}$"
_PRINTABLE = r"^[^\x00-\x1f]+$"
_BYTES = {BINARY: {"schema": {"type": "string", "format": "binary"}}}
_JSON_TYPES = (list[Listing], list[Token], list[Event], NewToken, Refusal)
_JSON_SCHEMAS, COMPONENTS = msgspec.json.schema_components(
    _JSON_TYPES, ref_template="#/components/schemas/{name}"
)


async def _service(admitted: Annotated[Admitted, Depends(admit)]) -> Service:
    return admitted.service


WithBody = Annotated[Admitted, Depends(admit)]
Caller = Annotated[Service, Depends(_service)]
Name = Annotated[str, Query(min_length=1, max_length=MAX_NAME_LENGTH, pattern=_PRINTABLE)]
Version = Annotated[int, Query(ge=0, le=2**63 - 1)]


def _json_content(kind: object) -> dict[str, Any]:
    return {"application/json": {"schema": _JSON_SCHEMAS[_JSON_TYPES.index(kind)]}}


def refusals(*statuses: int | str) -> dict[int | str, dict[str, Any]]:
    return {
        each: {"description": "A refusal", "content": _json_content(Refusal)} for each in statuses
    }


router = APIRouter(
    prefix="/v1",
    default_response_class=Response,
    generate_unique_id_function=lambda route: route.name,
    responses=refusals("4XX", 503),
)


def _route[T](
    method: str, path: str, takes: object = None, gives: object = None
) -> Callable[[T], T]:
    """Describe bodies that FastAPI does not parse: they are read after the token is checked."""
    taken, given = (
        {} if k is None else _BYTES if k is bytes else _json_content(k) for k in (takes, gives)
    )
    decorator: Any = router.api_route(
        path,
        methods=[method],
        status_code=200 if gives else 204,
        responses={200: {"content": given}} if gives else None,
        openapi_extra={"requestBody": {"required": True, "content": taken}} if takes else None,
    )
    return decorator  # type: ignore[no-any-return]


@_route("POST", "/query", takes=bytes, gives=bytes)
async def query(admitted: WithBody) -> Response:
    """Answer an encrypted query against one or more groups."""
    return await _queued(admitted, MAX_QUERY_BYTES, Service.query)


@_route("POST", "/sessions", takes=bytes, gives=bytes)
async def open_session(admitted: WithBody) -> Response:
    """Answer an offer of base transfers, which starts a session of one-bit queries."""
    return await _queued(admitted, OFFER_BYTES, Service.open_session)


@_route("POST", "/circuits", takes=bytes, gives=bytes)
async def evaluate(admitted: WithBody) -> Response:
    """Evaluate a one-bit query's garbled circuit, once."""
    return await _queued(admitted, MAX_CIRCUIT_BYTES, Service.evaluate)


@_route("GET", "/groups", gives=list[Listing])
def list_groups(service: Caller) -> Response:
    """The groups that the token is for."""
    return _json(service.groups())


@_route("GET", "/header", gives=bytes)
def get_header(service: Caller, group: Name) -> Response:
    """A group's signed header."""
    return _binary(service.header(group))


@_route("PUT", "/header", takes=bytes)
async def commit(admitted: WithBody, replaces: Version) -> None:
    """Make a signed header current, if its group is at the version `replaces` (0 if new)."""
    admitted.service.caller.must_be_admin()
    await admitted.change(MAX_RECORD_BYTES, lambda service, body: service.commit(body, replaces))


@_route("DELETE", "/header")
def delete_group(service: Caller, group: Name, version: Version) -> None:
    """Delete a group, if it is at this version."""
    service.delete(group, version)


@_route("GET", "/blobs/{digest}", gives=bytes)
def get_blob(service: Caller, group: Name, digest: Annotated[str, Path(pattern=_HASH)]) -> Response:
    """A blob that the group's header names by its SHA-256. A terminal gets the model or hints."""
    return _binary(service.blob(group, bytes.fromhex(digest)))


@_route("POST", "/blobs", takes=bytes)
async def stage_blob(admitted: WithBody, group: Name) -> None:
    """Store a blob for the group's next header to name."""
    admitted.service.caller.must_be_admin(group)
    await admitted.change(MAX_BLOB_BYTES, lambda service, body: service.stage(group, body))


@_route("GET", "/directory", gives=bytes)
def get_directory(service: Caller) -> Response:
    """The signed list of terminals, or nothing."""
    return _binary(service.directory())


@_route("PUT", "/directory", takes=bytes)
async def publish_directory(
    admitted: WithBody, replaces: Annotated[str, Query(pattern=_HASH)]
) -> None:
    """Replace the list of terminals whose SHA-256 is `replaces`, and their tokens with it."""
    admitted.service.caller.must_manage_server()
    await admitted.change(
        MAX_RECORD_BYTES,
        lambda service, body: service.publish_directory(body, bytes.fromhex(replaces)),
    )


@_route("GET", "/tokens", gives=list[Token])
def list_tokens(service: Caller) -> Response:
    """What each token allows."""
    return _json(service.tokens())


@_route("POST", "/tokens", takes=NewToken)
async def add_token(admitted: WithBody) -> None:
    """Accept an administrator's token, given by its SHA-256."""
    admitted.service.caller.must_manage_server()
    await admitted.change(
        MAX_RECORD_BYTES,
        lambda service, body: service.add_token(parse_json(NewToken, body, "the token")),
    )


@_route("DELETE", "/tokens")
def revoke_token(service: Caller, name: Name) -> None:
    """Refuse an administrator's token from now on."""
    service.revoke_token(name)


@_route("GET", "/log", gives=list[Event])
def read_log(
    service: Caller,
    before: Version = 2**63 - 1,
    limit: Annotated[int, Query(ge=1, le=MAX_LOG_PAGE)] = 100,
) -> Response:
    """The latest events below the number `before`, newest first."""
    return _json(service.log(before, limit))


async def _queued(
    admitted: Admitted, limit: int, step: Callable[[Service, bytes], bytes]
) -> Response:
    return _binary(await admitted.request.app.state.queries.answer(admitted, limit, step))


def _binary(data: bytes) -> Response:
    return Response(data, media_type=BINARY)


def _json(value: object) -> Response:
    return Response(msgspec.json.encode(value), media_type="application/json")
