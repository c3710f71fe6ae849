"""A site's life, with its doors running throughout."""

import itertools
import threading
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager

import pytest

from heagg import Terminal
from heagg.errors import AccessError, InputError, NotFoundError, TokenError
from tests.service.harness.processes import wait_until
from tests.service.harness.sites import face, name

STAYER, LEAVER, JOINER, STRANGER = 0, 17, 300, 399


@contextmanager
def queue_at(doors):
    """A member keeps trying the doors, and must be let in every time."""
    done, verdicts = threading.Event(), []

    def keep_trying():
        for door in itertools.cycle(doors):
            verdicts.append(door.verify("staff", face(STAYER)).accepted)
            if done.wait(0.02):
                return

    with ThreadPoolExecutor(1) as pool:
        trying = pool.submit(keep_trying)
        try:
            wait_until(lambda: verdicts or trying.done(), "the first try")
            yield
        finally:
            done.set()
    trying.result()
    assert all(verdicts)


def verdicts(doors, person):
    return {door.verify("staff", face(person)).accepted for door in doors}


def test_300_members_and_five_doors(site, tmp_path):
    admin = site.admin
    assert site.enroll("staff", range(300)).codes == 75
    stolen, *doors = five = [site.door(f"door-{number}", "staff") for number in range(5)]
    assert verdicts(five, LEAVER) == {True}
    assert verdicts(five, JOINER) == {False}
    admin.backup(tmp_path / "backup")

    with queue_at(doors):
        site.enroll("staff", [JOINER])
        assert verdicts(five, JOINER) == {True}

        admin.remove("staff", name(LEAVER))
        assert verdicts(five, LEAVER) == {False}

        assert admin.terminals.revoke("door-0") == ["staff"]
        with pytest.raises(TokenError):
            stolen.verify("staff", face(STAYER))
        with pytest.raises(AccessError, match="does not open"):
            Terminal.open(site.folder / "door-0", token=site.token).prepare("staff")
        assert verdicts(doors, JOINER) == {True}

        with pytest.raises(InputError, match=rf"back in {name(LEAVER)}\n.*drop {name(JOINER)}"):
            admin.restore(tmp_path / "backup", "staff")
        assert verdicts(doors, LEAVER) == {False}
        (restored,) = admin.restore(tmp_path / "backup", "staff", force=True)
        assert (restored.returning, restored.lost) == ([name(LEAVER)], [name(JOINER)])
        assert verdicts(doors, LEAVER) == {True}
        assert verdicts(doors, JOINER) == {False}
        with pytest.raises(TokenError):
            stolen.verify("staff", face(STAYER))

        admin.rotate("staff")
        assert verdicts(doors, STRANGER) == {False}

    admin.delete("staff")
    for door in doors[:2]:  # the other two never notice the gap
        with pytest.raises(NotFoundError):
            door.verify("staff", face(STAYER))
    site.enroll("staff", [STRANGER])
    assert verdicts(doors, STRANGER) == {True}
    assert verdicts(doors, STAYER) == {False}


def test_a_removal_holds_at_the_very_next_query_on_every_worker(site):
    site.enroll("night", range(6))
    site.door("gate", "night")
    terminals = site.on_each_worker("gate", "night")
    for leaver in range(6):
        assert all(terminal.verify("night", face(leaver)) for terminal in terminals)
        site.admin.remove("night", name(leaver))
        assert not any(terminal.verify("night", face(leaver)) for terminal in terminals)


def test_a_replica_follows_changes_made_through_another(site, open_site):
    site.enroll("annex", range(2))
    site.door("annex-door", "annex")
    replica = open_site(site.database, token=site.token)
    door = Terminal.open(site.folder / "annex-door", server=replica.url)
    assert door.verify("annex", face(1))
    site.admin.remove("annex", name(1))
    assert not door.verify("annex", face(1))
    site.admin.terminals.revoke("annex-door")
    with pytest.raises(TokenError):
        door.verify("annex", face(0))


def test_a_terminal_gains_and_loses_groups_with_no_visit(site):
    site.enroll("east", [1])
    site.enroll("west", [2])
    door = site.door("middle", "east")
    with pytest.raises(AccessError):
        door.verify("west", face(2))
    assert site.admin.terminals.change("middle", ["west"]) == ["east", "west"]
    assert door.verify("west", face(2))
    with pytest.raises(AccessError, match="does not open"):
        Terminal.open(site.folder / "middle", token=site.token).prepare("east")


def test_a_revocation_that_was_cut_short_is_finished_by_repeating_it(site):
    site.enroll("vault", [1])
    site.door("vault-door", "vault")

    def dying_before_the_new_keys(server):
        def commit(*_, **__):
            raise KeyboardInterrupt

        server.commit = commit
        return server

    with pytest.raises(KeyboardInterrupt):
        site.admin_through(dying_before_the_new_keys).terminals.revoke("vault-door")
    assert site.admin.terminals.revoke("vault-door") == ["vault"]
    with pytest.raises(NotFoundError):
        site.admin.terminals.revoke("vault-door")


def test_a_refused_terminal_leaves_no_file(site, tmp_path):
    limited = site.another_admin(token=site.admin.tokens.create("lab only", "lab"))
    with pytest.raises(AccessError):
        limited.terminals.add("side", "lab", tmp_path / "side.json")
    assert not (tmp_path / "side.json").exists()


def test_a_lost_database_comes_back_without_its_revoked_terminal(new_database, open_site, tmp_path):
    site = open_site(new_database())
    site.enroll("staff", range(4))
    kept, stolen = site.door("kept", "staff"), site.door("stolen", "staff")
    assert kept.verify("staff", face(1))
    site.admin.backup(tmp_path / "backup")
    site.admin.terminals.revoke("stolen")
    site.admin.backup(tmp_path / "later")
    # This machine never learns of the removal, so it must not claim that there was none.
    site.another_admin("colleague").remove("staff", name(1))

    site.server.kill()
    site.database = new_database()
    site.server.environment["HEAGG_DATABASE"] = str(site.database)
    site.open()
    with pytest.raises(InputError, match=r"cannot be known\n.*terminals come back.*: kept$"):
        site.admin.restore(tmp_path / "later")
    site.admin.restore(tmp_path / "backup", force=True)
    assert kept.verify("staff", face(2))
    with pytest.raises(TokenError):
        stolen.verify("staff", face(2))
