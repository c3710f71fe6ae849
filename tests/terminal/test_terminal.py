import multiprocessing
import shutil
import time
import zlib
from concurrent.futures import ProcessPoolExecutor, ThreadPoolExecutor
from contextlib import closing

import numpy as np
import pytest

from heagg import Admin, Terminal
from heagg.admin.repository import Repository
from heagg.client.configuration import connect
from heagg.client.connection import Connection
from heagg.client.home import Home
from heagg.client.locations import LocalStore
from heagg.codes import encode
from heagg.errors import CheckError, ConflictError, HeaggError, InputError, ProtocolError
from heagg.he.linear.key import fresh_key
from heagg.protocol.encoding import pack, unpack
from heagg.protocol.messages import Query, Reply
from heagg.service import Service
from heagg.store import Database


class Middle:
    """A server that passes everything on, until a test replaces one of its methods."""

    def __init__(self, service):
        self.service = service

    def __getattr__(self, name):
        return getattr(self.service, name)


@pytest.fixture
def middle(lab, home):
    with closing(Database(home / "heagg.db")) as database:
        yield Middle(Service(database))


def through(server, home):
    return Terminal(Connection.to(server, Home(home)))


def colleague(home):
    """An administrator of the same store, whose changes this home hears of only from the store."""
    other = home.with_name("colleague")
    other.mkdir()
    shutil.copy(home / "admin.key", other)
    return Admin(Connection(Home(other), LocalStore(home / "heagg.db")))


def forging(service, place, flip):
    def query(request):
        body = bytearray(unpack(Reply, service.query(request), "reply").ciphertext[:-4])
        body[place] ^= flip
        tag = zlib.crc32(body, zlib.crc32(unpack(Query, request, "query").ciphertext))
        return pack(Reply(bytes(body) + tag.to_bytes(4, "little")))

    return query


@pytest.mark.parametrize("protection", ["masked", "none"])
def test_every_way_of_asking_gives_the_codes_own_inner_products(
    admin, terminal, cast, people, protection
):
    admin.enroll("lab", cast(range(10)), descriptors="sface", protection=protection)
    group = Repository(connect(), None).read("lab")
    codes = encode(group.model, group.layout, range(3)).astype(int)
    for face in (people[0, 3], people[50, 3]):
        for options in ({}, {"scheme": "ckks"}, {"encrypted": False}):
            decision = terminal.verify("lab", face, **options)
            assert (decision.inner_products == codes @ group.model.query(face)).all()
            assert bool(decision) == decision.accepted == (decision.score >= 0.5)


def test_members_are_accepted_and_strangers_are_not(terminal, lab, people):
    assert sum(terminal.verify(lab, people[n, 3]).accepted for n in range(10)) >= 9
    assert not any(terminal.verify(lab, people[n, 3]) for n in range(10, 40))


def test_a_query_is_sent_once_or_twice_after_a_change(middle, home, lab, people):
    terminal, sent = through(middle, home), []
    terminal.prepare(lab)
    middle.header = middle.blob = None
    middle.query = lambda request: sent.append(request) or middle.service.query(request)
    assert terminal.verify(lab, people[0, 0]).bytes["up"] == len(sent[0])
    assert len(sent) == 1
    colleague(home).remove(lab, "member-0000")
    del middle.blob  # for the changed block's hints
    decision = terminal.verify(lab, people[0, 0])
    assert (decision.accepted, len(sent)) == (False, 3)
    assert decision.bytes["up"] == len(sent[1]) + len(sent[2])


def test_forging_any_part_of_a_reply_gives_the_right_scores_or_an_error(middle, home, lab, people):
    terminal, rng = through(middle, home), np.random.default_rng(0)
    honest = terminal.verify(lab, people[50, 0])
    failures = 0
    for place in [*range(12), *rng.integers(0, honest.bytes["down"] - 40, 120)]:
        middle.query = forging(middle.service, place, rng.integers(1, 256))
        try:
            assert (
                terminal.verify(lab, people[50, 0]).inner_products == honest.inner_products
            ).all()
        except CheckError:
            failures += 1
            terminal.clear_failed_checks()
    assert failures > 40


def test_three_failed_checks_stop_every_terminal_of_the_machine(middle, home, lab, people):
    forge, sent = forging(middle.service, 2, 0x40), []
    middle.query = lambda request: sent.append(request) or forge(request)
    for _ in range(5):
        with pytest.raises(CheckError):
            through(middle, home).verify(lab, people[0, 0])
    assert len(sent) == 3
    honest = Terminal.open()
    with pytest.raises(CheckError, match="has stopped"):
        honest.verify(lab, people[0, 0])
    honest.clear_failed_checks()
    assert honest.verify(lab, people[0, 0])


def test_damage_to_a_replys_framing_is_an_error(middle, home, lab, people):
    terminal = through(middle, home)
    for place in [*range(16), *range(-16, 0)]:

        def damaged(request, place=place):
            reply = bytearray(middle.service.query(request))
            reply[place] ^= 1
            return bytes(reply)

        middle.query = damaged
        with pytest.raises(HeaggError):
            terminal.verify(lab, people[0, 0])


def test_an_old_header_or_another_groups_is_refused(middle, home, admin, lab, cast, people):
    old = middle.header(lab)
    admin.remove(lab, "member-0000")
    admin.enroll("lobby", cast([0]), descriptors="sface")
    for signed, cause in [(old, "older version"), (middle.header("lobby"), "was given 'lobby'")]:
        middle.header = lambda _, signed=signed: signed
        with pytest.raises(ProtocolError, match=cause):
            through(middle, home).verify(lab, people[0, 0])


def test_a_server_that_always_says_stale_is_given_up_on(middle, home, lab, people):
    middle.query = lambda _: pack(Reply(b"", {lab: middle.header(lab)}))
    with pytest.raises(ConflictError):
        through(middle, home).verify(lab, people[0, 0])


def test_an_expired_group_fails_until_it_is_renewed(admin, terminal, cast, people, monkeypatch):
    admin.enroll("lab", cast([0]), descriptors="sface", valid_days=1)
    assert terminal.verify("lab", people[0, 0])
    later = time.time() + 86_401
    monkeypatch.setattr(time, "time", lambda: later)
    with pytest.raises(ProtocolError, match="expired"):
        terminal.verify("lab", people[0, 0])
    admin.rotate("lab")
    assert terminal.verify("lab", people[0, 0])


def test_plaintext_is_never_sent_to_a_server(people):
    terminal = Terminal.open(server="http://127.0.0.1:9", token="unused")
    with pytest.raises(InputError, match="local store only"):
        terminal.verify("lab", people[0, 0], encrypted=False)


_inherited = []


def _ask_inherited(face):
    return _inherited[-1].verify("lab", face)


@pytest.mark.parametrize("how", ["threads", "spawn", "fork"])
def test_one_terminal_serves_threads_and_processes(terminal, lab, people, how):
    faces = list(people[5:17, 0])
    expected = [terminal.verify(lab, face).inner_product for face in faces]
    _inherited.append(terminal)
    if how == "threads":
        pool = ThreadPoolExecutor(6)
    else:
        pool = ProcessPoolExecutor(2, multiprocessing.get_context(how))
    with pool:
        if how == "fork":
            decisions = pool.map(_ask_inherited, faces)
        else:
            decisions = pool.map(terminal.verify, [lab] * len(faces), faces)
        assert [decision.inner_product for decision in decisions] == expected


def test_a_key_made_ahead_serves_the_next_query_alone(terminal, home, lab, people, monkeypatch):
    made = []
    monkeypatch.setattr(
        "heagg.he.linear.terminal.fresh_key",
        lambda each: made.append(each) or fresh_key(each),
    )
    terminal.prepare_key(lab)
    ahead = terminal.verify(lab, people[0, 0])
    assert not made
    assert terminal.verify(lab, people[0, 0]).inner_product == ahead.inner_product
    assert len(made) == 1

    terminal.prepare_key(lab)
    colleague(home).remove(lab, "member-0000")
    assert not terminal.verify(lab, people[0, 0])
    assert len(made) == 2  # the query that is sent again has a key of its own
