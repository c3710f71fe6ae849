"""An unreachable, slow or lying server gives an error at the terminal, and never an accept."""

import select
import threading
from concurrent.futures import Future
from contextlib import suppress
from functools import partial

import numpy as np
import pytest

from heagg.client.remote import RemoteServer
from heagg.errors import ConflictError, HeaggError, InputError, ProtocolError, UnavailableError
from heagg.protocol import http
from heagg.protocol.encoding import pack
from heagg.protocol.messages import MAX_REPLY_BYTES, Reply
from tests.service.harness.middleman import Exchange, Middleman
from tests.service.harness.processes import PATIENCE, reserved_port
from tests.service.harness.sites import face, heagg, name

MEMBER, STRANGER = face(1), face(399)


@pytest.fixture
def middleman(small_site, closed_after):
    return closed_after(Middleman(small_site.url))


@pytest.fixture
def scores():
    return False


@pytest.fixture
def door(small_site, middleman, tmp_path, scores):
    return small_site.door(tmp_path.name, "lab", server=middleman.url, scores=scores)


@pytest.fixture
def warm_door(door, middleman):
    assert door.verify("lab", MEMBER)
    middleman.requests.clear()
    return door


@pytest.mark.parametrize(("scores", "then"), [(True, []), (False, ["POST /v1/circuits"])])
def test_the_round_trips_of_a_warm_verification(warm_door, middleman, then):
    assert warm_door.verify("lab", MEMBER)
    assert middleman.requests == ["POST /v1/query", *then]


def test_no_server(small_site, warm_door, tmp_path, closed_after):
    nowhere = f"http://127.0.0.1:{closed_after(reserved_port()).getsockname()[1]}"
    np.save(tmp_path / "face.npy", MEMBER)
    home = small_site.folder / tmp_path.name
    result = heagg("verify", "lab", tmp_path / "face.npy", home=home, server=nowhere)
    assert result.exit_code == 2
    assert f"{nowhere} cannot be reached" in result.stderr


@pytest.mark.parametrize(
    ("start", "drip"),
    [
        pytest.param(b"", b"", id="silence"),
        pytest.param(b"HTTP/1.1 200 OK\r\nServer: ", b"x", id="a dripping head"),
        pytest.param(
            b"HTTP/1.1 200 OK\r\nContent-Length: 99999\r\n\r\n", b"x", id="a dripping body"
        ),
        pytest.param(b"", b"HTTP/1.1 100 Continue\r\n\r\n", id="endless promises"),
    ],
)
def test_a_slow_server_is_given_up_and_hung_up_on(warm_door, middleman, monkeypatch, start, drip):
    monkeypatch.setattr(http, "QUICK_SECONDS", 1)
    hung_up = threading.Event()

    def stall(exchange):
        with suppress(ConnectionError):
            exchange.wfile.write(start)
            for _ in range(PATIENCE * 20):
                if select.select([exchange.connection], [], [], 0.05)[0]:
                    break
                exchange.wfile.write(drip)
            else:
                return
        hung_up.set()

    middleman.behave = stall
    for _ in range(5):  # on a busy machine, the second may pass before anything is sent
        with pytest.raises(UnavailableError, match="did not answer within 1 s"):
            warm_door.verify("lab", MEMBER)
        if middleman.requests:
            break
    assert hung_up.wait(PATIENCE)


def test_a_silent_server_gets_one_message_whichever_clock_runs_out_first(
    warm_door, middleman, monkeypatch
):
    """On a busy machine the socket's timeout can come before the waiting thread wakes."""
    monkeypatch.setattr(http, "QUICK_SECONDS", 0.2)
    monkeypatch.setattr(Future, "result", lambda self, _, wait=Future.result: wait(self, PATIENCE))
    middleman.behave = lambda exchange: select.select([exchange.connection], [], [], PATIENCE)
    with pytest.raises(UnavailableError, match=r"did not answer within 0\.2 s"):
        warm_door.verify("lab", MEMBER)


def test_a_search_of_many_groups_is_one_query(small_site, middleman):
    for number in range(3):
        small_site.enroll(f"floor {number}", [number, 9])
    door = small_site.door("lift", "floor 0", "floor 1", "floor 2", server=middleman.url)
    assert [found.group for found in door.search(face(1))] == ["floor 1"]
    assert middleman.requests.count("POST /v1/query") == 1


def test_a_query_is_not_sent_twice(warm_door, middleman):
    middleman.behave = lambda exchange: exchange.forward()
    with pytest.raises(UnavailableError):
        warm_door.verify("lab", MEMBER)
    assert middleman.requests == ["POST /v1/query"]


LIES = {
    "nothing": (200, b"", "damaged"),
    "no scores": (200, pack(Reply(b"")), "0 bytes"),
    "a page": (200, b"<html>accepted</html>", "damaged"),
    "a proxy's error": (502, b"<html>Bad gateway</html>", "answered 502"),
    "a redirection": (307, b"", "answered 307"),
    "an unknown refusal": (400, b'{"kind": "accept", "error": ""}', "answered 400"),
    "too much": (200, bytes(MAX_REPLY_BYTES + 1), "is over"),
    "a forged header": (200, pack(Reply(b"", {"lab": bytes(200)})), "another admin key"),
}


@pytest.mark.parametrize("scores", [True, False])
def test_a_wrong_answer_is_an_error(warm_door, middleman):
    for status, data, message in LIES.values():
        middleman.behave = lambda exchange: exchange.reply(*exchange.forward())
        warm_door.prepare("lab")  # the last lie may have ended its session
        middleman.behave = partial(Exchange.reply, status=status, data=data, Location=middleman.url)
        with pytest.raises(HeaggError, match=message):
            warm_door.verify("lab", STRANGER)
    assert middleman.requests.count("POST /v1/query") == len(LIES)


@pytest.mark.parametrize("scores", [True, False])
def test_a_member_s_reply_does_not_let_the_next_person_in(warm_door, middleman):
    replies = {}

    def repeat_the_first(exchange):
        exchange.reply(*replies.setdefault(exchange.path, exchange.forward()))

    middleman.behave = repeat_the_first
    assert warm_door.verify("lab", MEMBER)
    with pytest.raises(ProtocolError):
        warm_door.verify("lab", STRANGER)


def test_a_header_from_before_a_removal_is_refused(small_site, warm_door, middleman):
    old = RemoteServer(small_site.url, small_site.token).header("lab")
    small_site.admin.remove("lab", name(7))
    assert not warm_door.verify("lab", face(7))
    middleman.behave = lambda exchange: exchange.reply(
        200, old if exchange.command == "GET" else pack(Reply(b"", {"lab": old}))
    )
    with pytest.raises(ProtocolError, match="older version"):
        warm_door.verify("lab", face(7))


def test_a_server_that_always_claims_a_change_is_given_up(small_site, warm_door, middleman):
    current = RemoteServer(small_site.url, small_site.token).header("lab")
    middleman.behave = lambda exchange: exchange.reply(200, pack(Reply(b"", {"lab": current})))
    with pytest.raises(ConflictError):
        warm_door.verify("lab", MEMBER)


def test_an_altered_model_is_not_loaded(door, middleman):
    def alter(exchange):
        status, data = exchange.forward()
        exchange.reply(status, data + b"\0" if "/blobs/" in exchange.path else data)

    middleman.behave = alter
    with pytest.raises(ProtocolError, match=r"the model of 'lab' is damaged: its hash"):
        door.verify("lab", MEMBER)


@pytest.mark.parametrize(
    "url",
    ["http://door.invalid", "door.invalid", "https://a:b@door.invalid", "https://[", "ftp://a"],
)
def test_an_address_that_is_malformed_or_in_the_clear_is_refused(url):
    with pytest.raises(InputError):
        RemoteServer(url, "token")
