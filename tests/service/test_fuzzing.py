"""Real messages, damaged at random, go to each parser. Raise HEAGG_TEST_FUZZ for a longer run."""

import os
import random
from collections import Counter

import msgspec
import urllib3

from heagg import Terminal
from heagg.client.connection import Connection
from heagg.client.home import Home
from heagg.client.remote import RemoteServer
from heagg.errors import HeaggError
from heagg.he import wire
from heagg.protocol.directory import NewToken
from heagg.protocol.encoding import SIGNATURE_BYTES, digest, pack, unpack
from heagg.protocol.messages import Query, Reply
from tests.service.harness.sites import face

EFFORT = int(os.environ.get("HEAGG_TEST_FUZZ", 1))
ODD_VALUES = [None, True, -1, 0, 1, 255, 2**31, 2**63 - 1, 2**64 - 1, 0.5, [], {}, b"", "", "\0"]
ODD_BYTES = [b"\xdd\xff\xff\xff\xff", b"\xdf\x7f\xff\xff\xff", b"\xc6\xff\xff\xff\xff", b"\xff"]
NESTING = [b"\x91" * 5000, b"\x81\xa1a" * 5000, b"[" * 5000, b"\\ud800"]


def damage_bytes(data, chance):
    at = chance.randrange(chance.choice([len(data), min(len(data), 200)]))  # structure comes first
    inserted = chance.choice([b"", chance.randbytes(1), *ODD_BYTES, *NESTING])
    replaced = chance.choice([0, 1, len(inserted), len(data)])
    return data[:at] + inserted + data[at + replaced :]


def damage_value(value, chance):
    """Stays well-formed, and so gets past the parser to what is behind it."""
    if value and isinstance(value, dict | list) and chance.random() < 0.9:
        key = chance.choice(list(value) if isinstance(value, dict) else range(len(value)))
        copy = value.copy()
        copy[key] = damage_value(value[key], chance)
        return copy
    if value and isinstance(value, bytes) and chance.random() < 0.7:
        return damage_bytes(value, chance)
    if isinstance(value, int) and chance.random() < 0.7:
        return max(0, value + chance.choice([-1, 1]))
    return chance.choice([*ODD_VALUES, "ckks", "x" * 201, [value] * 3])


def damage(message, chance, signed=False):
    if message[:1] == b"{" or chance.random() < 0.4:
        return damage_bytes(message, chance)
    end = len(message) - SIGNATURE_BYTES * signed
    return pack(damage_value(msgspec.msgpack.decode(message[1:end]), chance)) + message[end:]


def terminal_through(site, door, alter):
    """`alter(request, reply)` gives what the terminal receives."""
    server = RemoteServer(site.url, site.door_token(door))
    ask = server.query
    server.query = lambda request: alter(request, ask(request))
    return Terminal(Connection.to(server, Home(site.folder / door)))


def test_no_request_breaks_the_server(site):
    site.enroll("target", range(4))
    site.door("sender", "lab", scores=True, budget=10**9)
    server, chance, queries = RemoteServer(site.url, site.token), random.Random(EFFORT), []
    recording = terminal_through(
        site, "sender", lambda query, reply: queries.append(query) or reply
    )
    assert all(recording.verify("lab", face(1), scheme=scheme) for scheme in ("bfv", "ckks"))
    header, directory, statuses = server.header("target"), server.directory(), Counter()
    record = msgspec.msgpack.decode(header[1:-SIGNATURE_BYTES])
    token = msgspec.json.encode(NewToken("fuzzed", ("lab",), "2" * 64))

    def send(method, route, body):
        headers = {"Authorization": f"Bearer {site.token}"}
        url = f"{site.url}/v1/{route}"
        response = urllib3.request(method, url, body=body, headers=headers, timeout=120)
        assert response.status < 500, (route, body[:300], site.server.log)
        statuses[route.partition("?")[0], response.status] += 1
        return response.status

    for number in range(40 * EFFORT):
        send("POST", "query", damage(chance.choice(queries), chance))
        send("POST", "tokens", damage(token, chance))
        replaces = digest(server.directory()).hex()
        send("PUT", f"directory?replaces={replaces}", damage(directory, chance, signed=True))
        # The server cannot check a signature, so it must survive using whatever it lets in.
        fresh = pack(record | {"name": f"copy {number}", "directory": 2**63 - 1}) + bytes(64)
        if send("PUT", "header?replaces=0", damage(fresh, chance, signed=True)) == 204:
            for each in (g for g in server.groups() if g.name not in ("lab", "target")):
                query = msgspec.msgpack.decode(queries[0][1:])
                send("POST", "query", pack(query | {"groups": {each.name: each.version}}))
                server.delete(each.name, each.version)
    assert {("query", 200), ("query", 400), ("header", 204), ("header", 400)} <= {*statuses}
    assert Terminal.open(site.home, server=site.url, token=site.token).verify("lab", face(1))
    print(statuses)


def test_no_message_of_a_comparison_breaks_a_party_or_opens_the_door(small_site):
    """An administrator's token carries these, so that the server stops nobody."""
    site, chance, errors = small_site, random.Random(EFFORT), Counter()
    site.door("compared", "lab")
    server = RemoteServer(site.url, site.token)
    terminal = Terminal(Connection.to(server, Home(site.folder / "compared")))
    calls = {name: getattr(server, name) for name in ("open_session", "query", "evaluate")}

    def damaged(name, message):
        if chance.random() < 0.5:  # of the right length, and so past the first check
            at = chance.randrange(len(message))
            return (
                message[:at] + bytes([message[at] ^ chance.randrange(1, 256)]) + message[at + 1 :]
            )
        return damage(message, chance) if name == "query" else damage_bytes(message, chance)

    for name, call in [*calls.items()] * 10 * EFFORT:
        ways = [
            lambda m, n=name, c=call: damaged(n, c(m)),
            lambda m, n=name, c=call: c(damaged(n, m)),
        ]
        vars(server).update(calls | {name: chance.choice(ways)})
        terminal.clear_failed_checks()
        terminal = Terminal(terminal._connection) if name == "open_session" else terminal
        try:
            assert not terminal.verify("lab", face(399))
        except HeaggError as error:
            errors[name, type(error).__name__] += 1
    assert {name for name, _ in errors} == {*calls}
    assert "Traceback" not in site.server.log
    vars(server).update(calls)
    terminal.clear_failed_checks()
    assert Terminal(terminal._connection).verify("lab", face(1))
    print(errors)


def test_no_reply_breaks_the_terminal_or_changes_its_scores(small_site):
    chance, errors = random.Random(EFFORT), Counter()
    truth = small_site.door("receiver", "lab", scores=True, budget=10**9).verify("lab", face(399))
    header = RemoteServer(small_site.url, small_site.token).header("lab")
    stale = pack(Reply(b"", {"lab": header}))

    def alter(request, reply):
        if chance.random() < 0.3:  # past the checksum, as a forger would get
            sent = unpack(Query, request, "the query").ciphertext
            body = damage_bytes(unpack(Reply, reply, "the reply").ciphertext[:-4], chance)
            return pack(Reply(body + wire._tag(sent, body)))
        return damage(chance.choice([reply, stale]), chance)

    terminal = terminal_through(small_site, "receiver", alter)
    for _ in range(150 * EFFORT):
        terminal.clear_failed_checks()
        try:
            scores = terminal.verify("lab", face(399)).inner_products
        except HeaggError as error:
            errors[type(error).__name__] += 1
        else:
            assert (scores == truth.inner_products).all()
    assert errors["ProtocolError"] > 50
    print(errors)
