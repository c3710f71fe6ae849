"""What the HTTP server and its client must agree on, beyond protocols/openapi.json's routes."""

import ipaddress

import msgspec

import heagg.errors as errors
from heagg.protocol.encoding import Record

BINARY = "application/octet-stream"

# Neither side waits longer for one request.
QUICK_SECONDS = 15  # a query, a header or a list
BULK_SECONDS = 120  # a model, a block, a change or a large query
LARGE_QUERY_BYTES = 2 * 2**20

# By name, each kind of refusal with its status. A subclass comes before its base.
REFUSALS: dict[str, tuple[type[errors.HeaggError], int]] = {
    "too large": (errors.TooLargeError, 413),
    "input": (errors.InputError, 400),
    "protocol": (errors.ProtocolError, 400),
    "token": (errors.TokenError, 401),
    "access": (errors.AccessError, 403),
    "not found": (errors.NotFoundError, 404),
    "conflict": (errors.ConflictError, 409),
    "budget": (errors.BudgetError, 429),
    "unavailable": (errors.UnavailableError, 503),
}


class Refusal(Record, frozen=True):
    """The JSON body of every error."""

    kind: str
    error: str
    hint: str | None = None


def query_seconds(size: int) -> float:
    """Give the time allowed for a query of this many bytes.

    A large query is for many codes, which a worker must first prepare if they are new to it.
    """
    return BULK_SECONDS if size > LARGE_QUERY_BYTES else QUICK_SECONDS


def parse_json[T](kind: type[T], data: bytes, what: str) -> T:
    try:
        return msgspec.json.decode(data, type=kind)
    except (msgspec.DecodeError, UnicodeDecodeError) as error:
        raise errors.ProtocolError(f"{what} is malformed: {error}") from None


def is_loopback(host: str) -> bool:
    """Whether a host is this machine, the only one to which tokens may go without TLS."""
    try:
        return ipaddress.ip_address(host).is_loopback
    except ValueError:
        return host == "localhost"
