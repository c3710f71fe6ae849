"""Hints through a group's life: what is fetched, what is kept, and groups that have none."""

from contextlib import closing
from dataclasses import replace

import numpy as np
import pytest

from heagg import Model, Terminal
from heagg.admin import group as groups
from heagg.audit.deployment import deploy
from heagg.client.remote import RemoteServer
from heagg.errors import ProtocolError
from tests.service.harness.sites import Site, face, name, people


@pytest.fixture(autouse=True)
def small_blocks(monkeypatch):
    for module in "group", "blocks":
        monkeypatch.setattr(f"heagg.admin.{module}.BLOCK_CODES", 2)


@pytest.fixture
def site():
    """A group of three blocks, of two codes each. Its offset is fixed, so a change is local."""
    with deploy(Model.default()) as site:
        site.write("lab", np.array([[face(n)] for n in range(6)]), "masked", None)
        yield site


def change_last_code(site):
    base = site.repository.read("lab")
    *kept, (last,) = base.layout.codes
    layout = replace(base.layout, codes=(*kept, (replace(last, descriptors=face(9)[None]),)))
    site.repository.write("lab", replace(base, layout=layout), base.version, base)


def assert_exact(site, terminal, visitor):
    expected = site.codes("lab").astype(int) @ site.model.query(visitor)
    assert np.array_equal(terminal.verify("lab", visitor).inner_products, expected)


def test_a_running_terminal_fetches_the_changed_block_s_hints_alone(site):
    terminal, fetched = site.terminal(), []
    assert_exact(site, terminal, face(5))
    change_last_code(site)
    site.attack(blob=lambda *asked: fetched.append(asked[1]) or site.service.blob(*asked))
    assert terminal.verify("lab", face(9))
    assert fetched == [site.repository.header("lab").blocks[-1].hints]
    assert_exact(site, terminal, face(0))


@pytest.mark.parametrize(("is_damaged", "encoded"), [(False, [5]), (True, [4, 5])])
def test_a_change_encodes_only_the_code_that_differs(site, monkeypatch, is_damaged, encoded):
    asked, encode = [], groups.encode
    monkeypatch.setattr(groups, "encode", lambda *given: asked.extend(given[2]) or encode(*given))
    if is_damaged:
        operand = site.repository.header("lab").blocks[-1].operand
        site.attack(
            blob=lambda g, wanted: b"" if wanted == operand else site.service.blob(g, wanted)
        )
    change_last_code(site)
    site.attack()
    assert asked == encoded
    assert_exact(site, site.terminal(), face(4))


@pytest.mark.parametrize("change", [change_last_code, lambda site: site.admin.rotate("lab")])
def test_a_group_without_hints_verifies_and_gains_them_at_its_next_change(site, change):
    site.drop_hints("lab")
    terminal = site.terminal()
    assert_exact(site, terminal, face(1))
    assert terminal.verify("lab", face(1)).bytes["down"] > 6000
    change(site)
    assert site.repository.header("lab").has_hints
    assert_exact(site, terminal, face(1))
    assert terminal.verify("lab", face(1)).bytes["down"] < 100


def test_on_disk_hints_outlive_a_restart_and_are_replaced_when_damaged_or_old(
    tmp_path, monkeypatch
):
    with closing(Site(tmp_path, tmp_path / "server.db")) as site:
        site.open().admin.enroll("lab", people(range(4)), descriptors="sface", members_per_code=1)
        assert site.door("door", "lab").verify("lab", face(0))
        first, second = sorted(tmp_path.glob("door/hints/*/*"))
        first.write_bytes(first.read_bytes()[:-1] + b"?!")
        fetched, fetch = [], RemoteServer.blob
        with monkeypatch.context() as patch:
            patch.setattr(RemoteServer, "blob", lambda *a: fetched.append(a[2].hex()) or fetch(*a))
            assert Terminal.open(tmp_path / "door").verify("lab", face(0))
        assert fetched == [first.name]

        site.admin.remove("lab", [name(3)])
        site.admin.rotate("lab")
        with monkeypatch.context() as patch:
            patch.setattr(RemoteServer, "blob", lambda *a: fetch(*a)[::-1])
            with pytest.raises(ProtocolError, match=r"a block of hints .* is damaged"):
                Terminal.open(tmp_path / "door").verify("lab", face(0))
        assert Terminal.open(tmp_path / "door").verify("lab", face(0))
        assert len({*tmp_path.glob("door/hints/*/*")} - {first, second}) == 2
        assert not first.exists() and not second.exists()
