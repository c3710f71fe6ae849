"""An operator's commands, as they are typed."""

import json
import signal
import subprocess

import numpy as np
import pytest
import trustme
import urllib3

from heagg.errors import UnavailableError
from heagg.store import Database
from tests.service.harness.processes import ServerProcess, is_gone, wait_until
from tests.service.harness.sites import face, heagg


@pytest.fixture
def tls(tmp_path):
    authority = trustme.CA()
    issued = authority.issue_cert("127.0.0.1")
    authority.cert_pem.write_to_path(tmp_path / "ca.pem")
    issued.cert_chain_pems[0].write_to_path(tmp_path / "cert.pem")
    issued.private_key_pem.write_to_path(tmp_path / "key.pem")
    return "--tls-cert", tmp_path / "cert.pem", "--tls-key", tmp_path / "key.pem"


def test_from_an_empty_server_to_a_working_door_over_tls(
    new_database, tls, tmp_path, closed_after, monkeypatch
):
    def typed(machine, line, exits=0, stdin=None):
        result = heagg(*line.split(), stdin=stdin, **machine)
        assert result.exit_code == exits, result.output
        return result.output

    monkeypatch.chdir(tmp_path)
    for number, person in enumerate(["ada", "grace", "stranger"]):
        np.save(person, face(number))
    server = closed_after(ServerProcess(tmp_path / "server", new_database(), *tls)).start()
    assert "heagg token create" in server.log
    token = server.beside("token", "create", "ops")
    office, door = {"home": "office", "server": server.url, "token": token}, {"home": "door"}

    assert "set HEAGG_CA" in typed(office, "groups", exits=2)
    office["ca"] = "ca.pem"
    misnamed = office | {"server": server.url.replace("127.0.0.1", "localhost")}
    assert "not trusted" in typed(misnamed, "groups", exits=2)

    typed(office, "enroll lab ada.npy grace.npy --descriptors sface --far 1e-5")
    typed(office, "enroll vault ada.npy --descriptors sface --far 1e-5")
    typed(office, "enroll board grace.npy --descriptors sface --far 1e-5")
    typed(office, "terminal add front lab vault --output front.json")
    assert (tmp_path / "front.json").stat().st_mode & 0o777 == 0o600
    assert "for lab, vault." in typed(door, "terminal install front.json")
    assert typed(door, "verify lab ada.npy").startswith("accepted")
    assert typed(door, "verify lab stranger.npy", exits=1).startswith("rejected")
    assert "not for the group 'board'" in typed(door, "verify board grace.npy", exits=2)
    assert "no admin key" in typed(door, "members lab", exits=2)

    found = json.loads(typed(door, "search --json grace.npy"))["groups"]
    assert [each["group"] for each in found] == ["lab"]
    assert "in no group" in typed(door, "search stranger.npy", exits=1)
    assert typed(office, "log --limit 1").endswith("terminal front: query vault\n")

    typed(office, "backup saved")
    typed(office, "remove --all-groups ada")
    typed(door, "search ada.npy", exits=1)
    assert "would let back in ada" in typed(office, "restore saved", exits=2)
    assert "vault: back in: ada" in typed(office, "restore saved vault --force")
    typed(office, "rotate")
    assert typed(door, "search ada.npy") == "ada.npy: vault\n"

    typed(office, "terminal change front --budget 500")
    assert typed(office, "terminal list") == (
        "front: lab, vault; learns yes or no; 500 queries an hour and 12,000 a day\n"
    )
    typed(office, "passphrase", stdin="sesame\nsesame\n")
    assert "needs its passphrase" in typed(office, "terminal revoke front", exits=2)
    assert "lab: new keys" in typed(office | {"passphrase": "sesame"}, "terminal revoke front")
    assert "revoked" in typed(door, "verify lab grace.npy", exits=2)
    assert typed(office, "token list") == "ops: all groups\n"
    typed(office, "token revoke ops")
    assert "revoked" in typed(office, "groups", exits=2)


def test_unsafe_or_broken_settings_are_refused_before_listening(tls, tmp_path, monkeypatch):
    monkeypatch.setattr("uvicorn.run", lambda *_, **__: pytest.fail("it would have listened"))
    monkeypatch.setenv("HEAGG_DATABASE", str(tmp_path / "heagg.db"))
    for options, message in {
        ("--host", "0.0.0.0"): "tokens in the clear",
        ("--host", "::"): "tokens in the clear",
        ("--host", ""): "tokens in the clear",
        tls[2:]: "needs --tls-cert",
        ("--tls-cert", tmp_path / "ca.pem", *tls[2:]): "not a certificate and its key",
        ("--database", "mysql://localhost/heagg"): "SQLite file or a postgresql",
        ("--database", f"sqlite:///{tmp_path}/a.db?timeout=long"): "SQLite file or a postgresql",
    }.items():
        result = heagg("serve", *options)
        assert (result.exit_code, message in result.stderr) == (2, True), result.stderr


def test_a_taken_port_is_an_error(small_site):
    with pytest.raises(subprocess.CalledProcessError) as failure:
        small_site.server.beside("serve", "--port", small_site.server.port)
    assert failure.value.returncode == 2


@pytest.mark.parametrize(
    "url", ["postgresql://a:hunter2@/b?", "postgresql://a@/b?password=hunter2&"]
)
def test_an_error_does_not_show_the_database_s_password(url, tmp_path):
    with pytest.raises(UnavailableError) as failure:
        Database(f"{url}host={tmp_path}")
    assert "hunter2" not in str(failure.value)


def test_a_stopped_server_exits_cleanly(open_site):
    server = open_site().server
    server.process.send_signal(signal.SIGTERM)
    assert server.process.wait() == 0
    assert not server.metrics_folders


def test_metrics_cover_all_workers_which_stop_if_their_parent_is_killed(open_site):
    site = open_site(workers=2)
    site.enroll("lab", [1])
    site.door("door", "lab")
    assert all(each.verify("lab", face(1)) for each in site.on_each_worker("door", "lab"))
    metrics = urllib3.request("GET", f"{site.url}/metrics").data.decode()
    assert 'heagg_request_seconds_count{route="query",status="200"} 2.0' in metrics
    assert urllib3.request("GET", f"{site.url}/health").data == b"ok\n"

    workers = site.server.workers
    site.server.process.kill()
    wait_until(lambda: all(map(is_gone, workers)), "the workers stop")


def test_the_doctor_tells_a_working_door_from_a_revoked_one(small_site):
    small_site.door("examined", "lab")
    home = small_site.folder / "examined"
    well = heagg("doctor", home=home)
    assert (well.exit_code, well.stdout.splitlines()[-1][:18]) == (0, "ok      group lab:")
    small_site.admin.terminals.revoke("examined")
    shut_out = heagg("doctor", home=home)
    assert shut_out.exit_code == 2
    assert "FAILED  store: the token is missing, unknown or revoked" in shut_out.stdout
