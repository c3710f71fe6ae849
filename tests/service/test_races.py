"""Two administrators at once, and requests that arrive twice."""

import threading
from concurrent.futures import ThreadPoolExecutor

import pytest
from msgspec.structs import replace

from heagg import Terminal
from heagg.client import transport
from heagg.client.remote import RemoteServer
from heagg.errors import AccessError, ConflictError, TokenError
from heagg.protocol.encoding import SIGNATURE_BYTES, pack, unpack_unverified
from heagg.protocol.header import Header
from tests.service.harness.middleman import Middleman
from tests.service.harness.processes import PATIENCE
from tests.service.harness.sites import face, name, people


def before_first(method, action):
    """Wraps a server so that `action` runs just ahead of the first call of `method`."""

    def wrap(server):
        real, pending = getattr(server, method), [action]

        def call(*arguments, **options):
            if pending:
                pending.pop()()
            return real(*arguments, **options)

        setattr(server, method, call)
        return server

    return wrap


def test_two_administrators_lose_none_of_each_other_s_changes(site):
    site.enroll("shared", range(4))
    first, second = site.another_admin("first"), site.another_admin("second")
    with ThreadPoolExecutor(2) as pool:
        for turn in range(4):
            joining = pool.submit(first.enroll, "shared", people([10 + turn]), descriptors="sface")
            leaving = pool.submit(second.remove, "shared", name(turn))
            assert (joining.result().added, leaving.result()) == ([name(10 + turn)], [name(turn)])
    assert list(site.admin.members("shared")) == [name(number) for number in range(10, 14)]


def test_both_creators_of_one_group_end_up_in_it(site):
    together = before_first("commit", threading.Barrier(2, timeout=PATIENCE).wait)
    with ThreadPoolExecutor(2) as pool:
        list(
            pool.map(
                lambda n: site.admin_through(together).enroll(
                    "new", people([n]), descriptors="sface"
                ),
                [1, 2],
            )
        )
    assert list(site.admin.members("new")) == [name(1), name(2)]


def test_of_many_commits_over_one_version_exactly_one_wins(site):
    site.enroll("contested", [1])
    server = RemoteServer(site.url, site.token)
    signed = server.header("contested")
    header = unpack_unverified(Header, signed, "the header")

    def wins(step):
        rival = pack(replace(header, version=header.version + step)) + signed[-SIGNATURE_BYTES:]
        try:
            server.commit(rival, header.version)
        except ConflictError:
            return False
        return True

    with ThreadPoolExecutor(8) as pool:
        assert sum(pool.map(wins, range(1, 17))) == 1
    site.admin.delete("contested")


@pytest.mark.parametrize("moment", ["stage", "commit"])
def test_a_join_does_not_undo_a_leave_or_a_revocation_made_during_it(site, moment):
    site.enroll(moment, [1, 2])
    site.door(f"{moment}-door", moment)

    def meanwhile():
        site.admin.remove(moment, name(1))
        site.admin.terminals.revoke(f"{moment}-door")

    site.admin_through(before_first(moment, meanwhile)).enroll(
        moment, people([3]), descriptors="sface"
    )
    assert list(site.admin.members(moment)) == [name(2), name(3)]
    with pytest.raises(AccessError, match="does not open"):
        Terminal.open(site.folder / f"{moment}-door", token=site.token).prepare(moment)


def test_two_terminals_added_at_once_both_work(site, tmp_path):
    doors = []
    racing = before_first("publish_directory", lambda: doors.append(site.door("left", "lab")))
    site.admin_through(racing).terminals.add("right", "lab", tmp_path / "file", server=site.url)
    doors.append(Terminal.install(tmp_path / "file", tmp_path / "right"))
    assert [door.verify("lab", face(1)).accepted for door in doors] == [True, True]


def test_a_change_whose_answer_is_lost_is_applied_once(site, closed_after, monkeypatch, tmp_path):
    monkeypatch.setattr(transport, "_RETRIES", transport._RETRIES.new(total=1))
    middleman, applied = closed_after(Middleman(site.url)), []

    def lose_each_first_answer(exchange):
        answer, request = exchange.forward(), (exchange.command, exchange.path, exchange.body)
        is_repeat = applied[-1:] == [request]
        applied.append(request)
        if exchange.command == "GET" or is_repeat:
            exchange.reply(*answer)

    middleman.behave = lose_each_first_answer
    admin, (latest,) = site.another_admin(url=middleman.url), site.admin.log(1)
    admin.enroll("lossy", people([1, 2]), descriptors="sface")
    assert admin.remove("lossy", name(1)) == [name(1)]
    admin.terminals.add("lossy-door", "lossy", tmp_path / "file")
    admin.tokens.create("lossy")
    admin.tokens.revoke("lossy")
    admin.delete("lossy")
    actions = [event.action for event in admin.log()[::-1] if event.number > latest.number]
    assert ", ".join(actions) == (
        "change, change, change terminals, change, add token, revoke token, delete"
    )
    assert middleman.requests.count("PUT /v1/header") == 6


def test_a_late_copy_of_a_change_undoes_nothing(site, closed_after):
    middleman, changes = closed_after(Middleman(site.url)), []

    def keep_changes(exchange):
        changes.extend([exchange] if exchange.command != "GET" else [])
        exchange.reply(*exchange.forward())

    middleman.behave = keep_changes
    admin = site.another_admin(url=middleman.url)
    admin.enroll("late", people([1]), descriptors="sface")
    secret = admin.tokens.create("late")
    site.admin.delete("late")
    site.admin.tokens.revoke("late")
    assert {change.forward()[0] for change in changes} == {204}
    assert "late" not in [group.name for group in admin.groups()]
    with pytest.raises(TokenError):
        RemoteServer(site.url, secret).groups()
