"""Terminals that learn only yes or no, through a real server."""

import http.client
import json
import pickle
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing

import numpy as np
import pytest

from heagg import Terminal
from heagg.client.connection import Connection
from heagg.client.home import Home
from heagg.client.remote import RemoteServer
from heagg.errors import (
    AccessError,
    CheckError,
    ConflictError,
    HeaggError,
    InputError,
    ProtocolError,
    UnavailableError,
)
from heagg.he.linear.wire import query_size
from heagg.protocol.encoding import pack, unpack_unverified
from heagg.protocol.header import Header
from heagg.protocol.messages import Query
from tests.service.harness.processes import ServerProcess
from tests.service.harness.sites import face, heagg, name, people


class Routed:
    """A door's server, with some of its calls replaced."""

    def __init__(self, site, door, **calls):
        self.real = RemoteServer(site.url, site.door_token(door))
        vars(self).update(calls)
        self.terminal = Terminal(Connection.to(self, Home(site.folder / door)))

    def __getattr__(self, name):
        return getattr(self.real, name)


def as_admin(site, *words):
    return heagg(*words, home=site.home, server=site.url, token=site.token)


def query_for_scores(site, group):
    signed = RemoteServer(site.url, site.token).header(group)
    header = unpack_unverified(Header, signed, "the header")
    return pack(Query("linear", {group: header.version}, bytes(query_size(header.bits))))


def test_a_new_terminal_learns_yes_or_no_from_any_worker(site):
    site.door("plain", "lab")
    for terminal in site.on_each_worker("plain", "lab"):
        for copy in (terminal, pickle.loads(pickle.dumps(terminal))):
            member, stranger = (copy.verify("lab", face(number)) for number in (1, 99))
            assert (member.accepted, stranger.accepted) == (True, False)
            assert (member.score, member.inner_product, len(member.inner_products)) == (
                None,
                None,
                0,
            )


def test_each_step_can_go_to_another_replica_and_a_circuit_serves_once(
    site, closed_after, tmp_path
):
    site.door("roaming", "lab")
    replica = closed_after(ServerProcess(tmp_path / "replica", site.database))
    replica.start()
    servers = [RemoteServer(url, site.door_token("roaming")) for url in (site.url, replica.url)]
    assert Routed(site, "roaming", query=servers[1].query).terminal.verify("lab", face(1))

    def attempt(server, circuit):
        try:
            return server.evaluate(circuit)
        except ConflictError:
            return None

    def evaluate_everywhere(circuit):
        with ThreadPoolExecutor(8) as pool:
            (outcome,) = filter(None, pool.map(attempt, servers * 4, [circuit] * 8))
        return outcome

    terminal = Routed(site, "roaming", evaluate=evaluate_everywhere).terminal
    assert all(terminal.verify("lab", face(number)) for number in range(4))


def test_a_terminal_cannot_use_the_query_or_the_session_of_another(small_site):
    site = small_site
    for door in ("owner", "neighbour"):
        site.door(door, "lab")
    other = RemoteServer(site.url, site.door_token("neighbour"))
    with pytest.raises(UnavailableError, match="query is unknown"):
        Routed(site, "owner", evaluate=other.evaluate).terminal.verify("lab", face(1))
    with pytest.raises(ConflictError, match="does not know this terminal's session"):
        Routed(site, "owner", query=other.query).terminal.verify("lab", face(1))


def test_a_session_that_the_server_has_dropped_is_replaced(site):
    door = site.door("dropped", "lab")
    assert door.verify("lab", face(1))
    with site.sql() as sql:
        sql.execute("UPDATE sessions SET time = 0 WHERE actor = 'terminal dropped'")
    assert door.verify("lab", face(1))
    with site.sql() as sql:
        kept = sql.execute("SELECT time FROM sessions WHERE actor = 'terminal dropped'").fetchall()
    assert [time > 0 for (time,) in kept] == [True]


def test_a_terminal_renews_its_session_every_hour(small_site):
    small_site.door("hourly", "lab")
    routed, offers = Routed(small_site, "hourly"), []
    routed.open_session = lambda offer: offers.append(offer) or routed.real.open_session(offer)
    for age, sessions in ((0, 1), (3000, 1), (700, 2)):
        routed.terminal._comparer._opened -= age
        assert routed.terminal.verify("lab", face(1))
        assert len(offers) == sessions


def test_threads_share_a_session_while_the_group_changes(small_site):
    small_site.enroll("busy", range(4))
    door = small_site.door("shared", "busy")
    with ThreadPoolExecutor(4) as pool:
        answers = pool.map(lambda n: door.verify("busy", face(n)).accepted, [1, 99] * 10)
        small_site.enroll("busy", [5])
        assert list(answers) == [True, False] * 10
    assert door.verify("busy", face(5))


def test_a_search_gives_a_bit_for_each_group(small_site):
    site = small_site
    site.enroll("west", [21, 22])
    site.enroll("east", [22, 23])
    site.enroll("vacant", [24])
    site.admin.remove("vacant", "person-024")
    door = site.door("lobby", "west", "vacant", "east")
    found = {n: sorted(each.group for each in door.search(face(n))) for n in range(21, 25)}
    assert found == {21: ["west"], 22: ["east", "west"], 23: ["east"], 24: []}
    assert not door.verify("vacant", face(24))


def test_the_ending_changes_with_no_visit_to_the_door(small_site):
    site = small_site
    door = site.door("changing", "lab", scores=True)

    def listed():
        every = json.loads(as_admin(site, "terminal", "list", "--json").stdout)
        (mine,) = (each for each in every if each["name"] == "changing")
        return mine["scores"], mine["budget"], mine["daily_budget"]

    assert door.verify("lab", face(1)).score > 0.5
    assert listed() == (True, 18_000, None)
    assert as_admin(site, "terminal", "change", "changing", "--no-scores").exit_code == 0
    assert door.verify("lab", face(1)).score is None
    assert listed() == (False, 2_400, 12_000)
    with pytest.raises(InputError, match="only yes or no, and that takes the scheme bfv"):
        door.verify("lab", face(1), scheme="ckks")
    site.admin.terminals.change("changing", budget=50)
    assert listed() == (False, 50, 12_000)
    assert as_admin(site, "terminal", "change", "changing", "--scores").exit_code == 0
    assert door.verify("lab", face(1), scheme="ckks").score > 0.5
    assert listed() == (True, 50, None)


def test_the_commands_show_no_score(small_site, tmp_path):
    small_site.door("typed", "lab")
    np.save(member := tmp_path / "member.npy", face(1))

    def run(*words):
        return heagg(*words, home=small_site.folder / "typed").stdout

    assert run("verify", "lab", member) == f"accepted  {member}\n"
    assert run("search", member) == f"{member}: lab\n"
    fields = json.loads(run("verify", "lab", member, "--json"))
    assert (fields["accepted"], fields["score"], fields["inner_product"]) == (True, None, None)
    assert "learns only yes or no" in run("doctor")


def test_a_cheating_terminal_is_stopped_and_logged_until_it_is_resumed(site):
    door, neighbour = site.door("cheat", "lab"), site.door("honest", "lab")
    routed = Routed(site, "cheat")
    routed.evaluate = lambda circuit: routed.real.evaluate(circuit[:-64] + bytes(64))
    for _ in range(2):
        with pytest.raises(CheckError):
            routed.terminal.verify("lab", face(1))
        site.admin.terminals.change("honest", budget=100)  # any new list must keep it stopped
        with pytest.raises(AccessError, match="caught cheating"):
            door.verify("lab", face(1))
        assert neighbour.verify("lab", face(1))
        assert site.admin.terminals.stopped() == {"cheat"}
        assert "STOPPED" in as_admin(site, "terminal", "list").stdout
        assert as_admin(site, "terminal", "change", "cheat", "--resume").exit_code == 0
        assert door.verify("lab", face(1))
    assert [event.actor for event in site.events("caught cheating")] == ["terminal cheat"] * 2


@pytest.mark.parametrize("error", [ConflictError, UnavailableError, AccessError])
def test_a_missing_outcome_is_reported_and_never_asked_for_again(small_site, error):
    door, circuits = f"missing {error.__name__}", []
    small_site.door(door, "lab")

    def withhold(circuit):
        circuits.append(circuit)
        raise error("try again")

    with pytest.raises(UnavailableError, match="no outcome, which makes 1 so far"):
        Routed(small_site, door, evaluate=withhold).terminal.verify("lab", face(1))
    assert len(circuits) == 1
    assert "without an outcome: 1" in heagg("doctor", home=small_site.folder / door).stdout


def test_forged_transfers_stop_the_terminal_at_the_third(small_site):
    small_site.door("forged", "lab")
    routed, offers = Routed(small_site, "forged"), []
    routed.open_session = lambda offer: offers.append(offer) or routed.real.open_session(offer)

    def flipped(request):
        reply = bytearray(routed.real.query(request))
        reply[100] ^= 1
        return bytes(reply)

    routed.query = flipped
    for message in ["transfers failed their check"] * 3 + ["has stopped"]:
        with pytest.raises(ProtocolError, match=message):
            routed.terminal.verify("lab", face(1))
    assert len(set(offers)) == 3


@pytest.mark.parametrize(("action", "status"), [("revoke", 401), ("change", 403)])
def test_a_query_that_began_before_its_terminal_lost_scores_gets_none(small_site, action, status):
    site, door = small_site, f"slow {action}"
    site.door(door, "lab", scores=True)
    headers = {"Authorization": f"Bearer {site.door_token(door)}", "Expect": "100-continue"}
    with closing(http.client.HTTPConnection("127.0.0.1", site.server.port)) as connection:
        headers["Content-Length"] = len(query_for_scores(site, "lab"))
        connection.request("POST", "/v1/query", headers=headers)
        assert connection.sock.recv(100).startswith(b"HTTP/1.1 100")  # the token has passed
        if action == "revoke":
            site.admin.terminals.revoke(door)
        else:
            site.admin.terminals.change(door, scores=False)
        connection.send(query_for_scores(site, "lab"))
        assert connection.getresponse().status == status


def test_scores_given_while_a_group_takes_up_badges_are_refused(small_site):
    site = small_site
    site.enroll("vault", [1])
    site.door("racing", "vault")

    class Overtaken(RemoteServer):
        def publish_directory(self, *arguments):
            site.admin.enroll("vault", people([1]), descriptors="sface", badges={name(1): "4711"})
            super().publish_directory(*arguments)

    admin = site.admin_through(lambda _: Overtaken(site.url, site.token))
    with pytest.raises(HeaggError, match="could list the badges"):
        admin.terminals.change("racing", scores=True)
    server = RemoteServer(site.url, site.door_token("racing"))
    with pytest.raises(AccessError, match="takes badges"):
        server.query(query_for_scores(site, "vault"))
    site.admin.terminals.change("racing", scores=False)
    assert RemoteServer(site.url, site.token).query(query_for_scores(site, "vault"))
