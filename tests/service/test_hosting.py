"""What a server meets where it is hosted: poolers, TLS, crowds, old libraries and full homes."""

import datetime
import socket
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing

import pytest
import trustme
from cryptography import x509
from cryptography.hazmat.primitives import hashes, serialization
from cryptography.hazmat.primitives.asymmetric import ec

from heagg import Terminal
from heagg.errors import InputError, TokenError, UnavailableError
from heagg.store import Database, events
from tests.rollbacks.office import copy_database
from tests.service.harness.postgres import Cluster
from tests.service.harness.processes import reserved_port, running_first, wait_until
from tests.service.harness.sites import face, heagg, name


def test_it_works_through_pgbouncer_with_its_time_limits(cluster, open_site):
    with cluster.pooled(cluster.new_database()) as url:
        site = open_site(url)
        site.enroll("lab", range(3))
        door = site.door("front", "lab")
        with ThreadPoolExecutor(4) as pool:  # enough for a driver to prepare its statements
            assert all(pool.map(lambda _: door.verify("lab", face(1)), range(24)))
        site.admin.remove("lab", name(1))
        assert not door.verify("lab", face(1))
        with closing(Database(url)) as database, database.change() as connection:
            assert connection.exec_driver_sql("SHOW statement_timeout").scalar() == "30s"


def test_a_database_with_another_host_s_name_needs_verified_tls(tmp_path, closed_after):
    authority, port = trustme.CA(), closed_after(reserved_port()).getsockname()[1]
    authority.cert_pem.write_to_path(tmp_path / "ca.pem")
    own, issued = closed_after(Cluster(port=port)), authority.issue_cert("db.example.org")
    both = own.keep("tls.pem", issued.private_key_and_cert_chain_pem.bytes())

    def connect(host="db.example.org", extra=f"&sslrootcert={tmp_path}/ca.pem"):
        Database(f"postgresql://heagg@{host}:{port}/postgres?hostaddr=127.0.0.1{extra}").close()

    own.start("listen_addresses=127.0.0.1")
    connect("localhost", "")
    with pytest.raises(UnavailableError, match="does not support SSL"):
        connect()
    own.kill()
    own.start(
        "listen_addresses=127.0.0.1", "ssl=on", f"ssl_cert_file={both}", f"ssl_key_file={both}"
    )
    connect()
    with pytest.raises(UnavailableError, match="does not match host name"):
        connect("other.example.org")
    with pytest.raises(UnavailableError, match="certificate verify failed"):
        connect(extra="")
    for mode in "disable", "prefer", "require":
        with pytest.raises(InputError, match="needs verified TLS"):
            connect(extra=f"&sslmode={mode}")


def home_made_certificates(folder):
    """An authority and a certificate from it, with no more than `openssl x509 -req` gives."""
    keys = {name: ec.generate_private_key(ec.SECP256R1()) for name in ("ca", "cert")}
    now, pem = datetime.datetime.now(datetime.UTC), serialization.Encoding.PEM
    for subject, key in keys.items():
        certificate = (
            x509.CertificateBuilder(
                *(x509.Name.from_rfc4514_string(f"CN={each}") for each in ("ca", subject)),
                key.public_key(),
                x509.random_serial_number(),
                now - datetime.timedelta(1),
                now + datetime.timedelta(1),
            )
            .add_extension(x509.BasicConstraints(subject == "ca", None), critical=False)
            .add_extension(x509.SubjectAlternativeName([x509.DNSName("localhost")]), critical=False)
            .sign(keys["ca"], hashes.SHA256())
        )
        (folder / f"{subject}.pem").write_bytes(certificate.public_bytes(pem))
    plain = serialization.PrivateFormat.PKCS8, serialization.NoEncryption()
    (folder / "key.pem").write_bytes(keys["cert"].private_bytes(pem, *plain))
    return "--tls-cert", folder / "cert.pem", "--tls-key", folder / "key.pem"


def test_heagg_ca_may_name_a_home_made_authority_or_the_certificate_itself(
    open_site, tmp_path, monkeypatch
):
    site = open_site(tmp_path / "heagg.db", *home_made_certificates(tmp_path))
    url = site.url.replace("127.0.0.1", "localhost")
    for trusted in "ca.pem", "cert.pem":
        monkeypatch.setenv("HEAGG_CA", str(tmp_path / trusted))
        assert site.another_admin(url=url).groups() == []
    home_made_certificates(tmp_path)
    with pytest.raises(UnavailableError, match="not trusted"):
        site.another_admin(url=url).groups()


@pytest.mark.parametrize("tls", [False, True], ids=["plain", "tls"])
def test_idle_connections_do_not_shut_doors_out(
    open_site, tmp_path, monkeypatch, closed_after, tls
):
    options = home_made_certificates(tmp_path) if tls else ()
    if tls:
        monkeypatch.setenv("HEAGG_CA", str(tmp_path / "ca.pem"))
    limit = "import resource; resource.setrlimit(resource.RLIMIT_NOFILE, (256, 256))"
    site = open_site(tmp_path / "heagg.db", *options, environment=running_first(tmp_path, limit))
    site.url = site.url.replace("127.0.0.1", "localhost")
    site.admin = site.another_admin()
    site.enroll("lab", range(3))
    running = site.door("front", "lab")
    assert running.verify("lab", face(1))
    for _ in range(300):
        closed_after(socket.create_connection(("127.0.0.1", site.server.port)))
    assert Terminal.open(tmp_path / "front").verify("lab", face(1))
    assert running.verify("lab", face(1))
    assert site.server.log.count("oldest idle ones are being closed") == 1


def test_several_workers_send_replies_without_waiting_for_an_ack(open_site, tmp_path):
    spy = f"""
import socket, uvicorn.protocols.http.h11_impl as h11
def data_received(self, data, original=h11.H11Protocol.data_received):
    option = self.transport.get_extra_info("socket").getsockopt(6, socket.TCP_NODELAY)
    open({str(tmp_path / "nodelay")!r}, "w").write(str(bool(option)))
    original(self, data)
h11.H11Protocol.data_received = data_received
import sys; sys.modules["uvloop"] = None
"""
    site = open_site(workers=2, environment=running_first(tmp_path, spy))
    site.admin.groups()
    assert (tmp_path / "nodelay").read_text() == "True"


def test_old_queries_leave_the_log_and_changes_stay(new_database, open_site, monkeypatch):
    location, now = new_database(), time.time()
    with closing(Database(location)) as database, database.change() as connection:
        for days, action, count in (91, "query", 2100), (91, "change", 1), (89, "query", 1):
            with monkeypatch.context() as patch:
                patch.setattr(time, "time", lambda days=days: now - days * 86_400)
                for _ in range(count):
                    events.record(connection, "terminal front", action, f"{days} days ago")
    site = open_site(location)
    wait_until(lambda: len(site.admin.log()) < 100, "the old queries are gone")
    kept = [(event.action, event.subject) for event in site.admin.log()[1:]]
    assert kept == [("query", "89 days ago"), ("change", "91 days ago")]


def test_a_server_follows_a_replaced_file_and_the_cure_revokes_other_tokens(open_site, tmp_path):
    site = open_site()
    site.enroll("lab", range(3))
    door, leaver = site.door("front", "lab"), site.admin.tokens.create("leaver")
    snapshot = copy_database(site.database, tmp_path / "snapshot")
    site.server.beside("token", "revoke", "leaver")
    site.admin.remove("lab", name(1))
    assert not door.verify("lab", face(1))

    snapshot.replace(site.database)
    office = {"home": site.home, "server": site.url, "token": site.token}
    assert "heagg restore --in-place" in heagg("members", "lab", **office).output
    assert "would revoke: token leaver" in heagg("restore", "--in-place", **office).output
    assert "revoked: token leaver" in heagg("restore", "--in-place", "--force", **office).output
    with pytest.raises(TokenError):
        site.another_admin(token=leaver).groups()
    site.admin.remove("lab", name(2))
    assert door.verify("lab", face(0))
    assert not door.verify("lab", face(2))
