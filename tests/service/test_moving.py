"""Administrators and doors that move between stores, servers and keys."""

import json

import pytest
import trustme

from heagg import Admin, Terminal
from heagg.client.home import Home
from heagg.errors import InputError, TokenError
from tests.service.harness.sites import face, name, people


def test_a_shell_without_the_server_s_address_does_not_change_the_old_store(open_site, tmp_path):
    local = Admin.open(tmp_path / "admin")
    local.enroll("lab", people(range(3)), descriptors="sface")
    local.backup(tmp_path / "saved")
    site = open_site()
    site.admin.restore(tmp_path / "saved", force=True)
    for party in Admin, Terminal:
        with pytest.raises(InputError, match="HEAGG_SERVER is not set"):
            party.open(site.home)
    for file in site.home.glob("heagg.db*"):
        file.unlink()
    with pytest.raises(InputError, match="HEAGG_SERVER is not set"):
        Admin.open(site.home)


def test_the_server_s_own_store_still_opens_locally(open_site, tmp_path):
    site = open_site(tmp_path / "admin" / "heagg.db")
    site.enroll("lab", range(3))
    assert Admin.open(site.home).remove("lab", name(0)) == [name(0)]
    assert list(site.admin.members("lab")) == [name(1), name(2)]


def test_after_a_lost_key_the_same_machines_start_again(open_site, tmp_path):
    old = open_site(tmp_path / "old.db")
    old.enroll("lab", range(3))
    old.door("front", "lab")
    (old.home / "admin.key").unlink()
    (tmp_path / "front.json").unlink()
    new = open_site(tmp_path / "new.db")
    new.enroll("lab", range(3, 6))
    assert new.door("front", "lab").verify("lab", face(3))


def test_a_door_moves_to_another_administrator_s_older_group(small_site, open_site, tmp_path):
    site = open_site()
    site.enroll("lab", range(20, 23))
    assert site.door("front", "lab").verify("lab", face(20))
    small_site.admin.terminals.add("moved", "lab", tmp_path / "moved.json")
    assert Terminal.install(tmp_path / "moved.json", tmp_path / "front").verify("lab", face(0))


def test_a_revoked_file_does_not_replace_a_working_one(small_site, tmp_path):
    small_site.door("working", "lab")
    small_site.admin.terminals.add("revoked", "lab", tmp_path / "revoked.json")
    small_site.admin.terminals.revoke("revoked")
    with pytest.raises(TokenError):
        Terminal.install(tmp_path / "revoked.json", small_site.folder / "working")
    assert Terminal.open(small_site.folder / "working").verify("lab", face(0))


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
def test_a_door_is_given_the_certificates_and_not_the_key_beside_them(
    tmp_path, monkeypatch, encoding
):
    issued = trustme.CA().issue_cert("example.org")
    both = issued.private_key_and_cert_chain_pem.bytes().decode()
    (tmp_path / "both.pem").write_bytes(both.encode(encoding))
    monkeypatch.setenv("HEAGG_CA", str(tmp_path / "both.pem"))
    admin = Admin.open()
    admin.enroll("lab", people(range(2)), descriptors="sface")
    admin.terminals.add("front", "lab", tmp_path / "front.json", server="https://example.org")
    given = json.loads((tmp_path / "front.json").read_text())["server_certificates"]
    assert given == issued.cert_chain_pems[0].bytes().decode()

    for file in tmp_path / "front.json", Home.at(None).path / "admin.key":
        file.write_text(file.read_text(), encoding)
    assert len(Admin.open().members("lab")) == 2
    Terminal.install(tmp_path / "front.json", tmp_path / "door")
    assert Home(tmp_path / "door").terminal_file().server_certificates == given
