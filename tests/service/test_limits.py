"""Limits on bodies, heads, names, counts and waiting."""

import asyncio
import http.client
import socket
from concurrent.futures import ThreadPoolExecutor

import pytest
import uvicorn
from fastapi import Request

from heagg.client.remote import RemoteServer
from heagg.errors import InputError, ProtocolError, TooLargeError, UnavailableError
from heagg.protocol.directory import MAX_SCOPE
from heagg.protocol.encoding import MAX_BLOB_BYTES, MAX_RECORD_BYTES, pack
from heagg.protocol.messages import MAX_QUERY_BYTES, MAX_QUERY_GROUPS, Query
from heagg.service import intake
from heagg.service.app import create_app
from heagg.service.bodies import read_body
from heagg.service.connections import IdleTimeoutProtocol
from tests.service.harness.processes import PATIENCE, reserved_port, wait_until
from tests.service.harness.sites import face

BODY_LIMITS = {
    "POST /v1/query": MAX_QUERY_BYTES,
    "POST /v1/blobs?group=lab": MAX_BLOB_BYTES,
    "POST /v1/tokens": MAX_RECORD_BYTES,
    "PUT /v1/header?replaces=0": MAX_RECORD_BYTES,
    f"PUT /v1/directory?replaces={'0' * 64}": MAX_RECORD_BYTES,
}


@pytest.fixture
def begin(small_site, closed_after):
    def send(route, body=None, token=small_site.token, **headers):
        connection = closed_after(http.client.HTTPConnection("127.0.0.1", small_site.server.port))
        connection.request(*route.split(), body, {"Authorization": f"Bearer {token}", **headers})
        return connection

    return send


@pytest.mark.parametrize("route", BODY_LIMITS)
def test_a_body_that_is_too_large_is_refused_unread(begin, route):
    assert begin(route, **{"Content-Length": BODY_LIMITS[route] + 1}).getresponse().status == 413


def test_so_is_one_that_does_not_state_its_size(begin):
    chunks = iter([bytes(MAX_RECORD_BYTES), b"x"])
    assert begin("PUT /v1/header?replaces=0", chunks).getresponse().status == 413


def test_the_client_reports_a_body_that_is_too_large(small_site):
    with pytest.raises(TooLargeError, match=f"{MAX_RECORD_BYTES:,} bytes"):
        RemoteServer(small_site.url, small_site.token).commit(bytes(2 * MAX_RECORD_BYTES), 0)


def test_a_head_that_is_too_large_is_refused(begin):
    try:
        status = begin("GET /health", Padding="x" * 2**20).getresponse().status
    except ConnectionError:  # before it was all sent
        status = 400
    assert status == 400


def test_names_and_counts(small_site):
    server = RemoteServer(small_site.url, small_site.token)
    for bad in ("x" * 201, "a\0b", ""):
        with pytest.raises(InputError):
            server.header(bad)
    with pytest.raises(ProtocolError, match="length <= 256"):
        server.query(pack(Query("bfv", {f"g{n}": 1 for n in range(MAX_QUERY_GROUPS + 1)}, b"")))
    with pytest.raises(InputError, match="limit"):
        server.log(None, 1001)
    with pytest.raises(InputError, match="out of range"):
        small_site.admin.tokens.create("wide", [f"g{n}" for n in range(MAX_SCOPE + 1)])


def test_one_terminal_cannot_crowd_out_the_others(small_site, begin):
    greedy, other = small_site.door("greedy", "lab"), small_site.door("other", "lab")
    assert greedy.verify("lab", face(1))
    # Each says that it is large, so that it is waited for at length, and never comes.
    headers = {"Content-Length": MAX_QUERY_BYTES, "Expect": "100-continue"}
    for _ in range(intake.MAX_WAITING_PER_TOKEN):
        waiting = begin("POST /v1/query", token=small_site.door_token("greedy"), **headers)
        assert waiting.sock.recv(100).startswith(b"HTTP/1.1 100")
    with pytest.raises(UnavailableError, match="too many queries waiting"):
        greedy.verify("lab", face(1))
    assert other.verify("lab", face(1))


def test_a_dripping_body_is_given_up():
    async def drip():
        await asyncio.sleep(0.01)
        return {"type": "http.request", "body": b"x", "more_body": True}

    request = Request({"type": "http", "headers": []}, drip)
    with pytest.raises(InputError, match="did not arrive whole"):
        asyncio.run(read_body(request, limit=PATIENCE * 100, seconds=0.1))


@pytest.mark.parametrize(
    "sent", [b"", b"GET / HT", b"POST / HTTP/1.1\r\nHost: a\r\nContent-Length: 99999\r\n\r\n"]
)
def test_a_connection_that_begins_no_request_is_dropped(sent, closed_after):
    listener = closed_after(reserved_port())
    listener.listen()
    config = uvicorn.Config(
        create_app(), http=IdleTimeoutProtocol, ws="none", timeout_keep_alive=0.3, log_config=None
    )
    server = uvicorn.Server(config)
    with ThreadPoolExecutor(1) as pool, socket.create_connection(listener.getsockname()) as client:
        pool.submit(server.run, [listener])
        try:
            client.sendall(sent)
            wait_until(lambda: is_dropped(client, drip=b"T" if sent else b""), "it is dropped")
        finally:
            server.should_exit = True


def is_dropped(client, drip):
    try:
        client.send(drip)
        return not client.recv(2**16, socket.MSG_DONTWAIT)
    except (BlockingIOError, ConnectionError) as error:
        return isinstance(error, ConnectionError)
