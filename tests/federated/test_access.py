import http.client
import os
import ssl
import subprocess
import sys
import time
from contextlib import closing
from dataclasses import replace

import httpx
import pytest

from heagg.errors import AccessError, ConflictError, InputError, UnavailableError
from heagg.federated.founding import found
from heagg.federated.kits import open_kit, write_kits
from heagg.federated.simulation import say_nothing
from heagg.federated.transport.superlink import open_superlink
from heagg.federated.transport.supernode import SuperNode
from tests.federated.toys import NAMES


def kit(folder):
    with open_kit(folder, coordinator=folder.name == "coordinator") as opened:
        return opened


@pytest.fixture(scope="module")
def kits(tmp_path_factory):
    folder = tmp_path_factory.mktemp("kits")
    for name in ("ours", "theirs"):
        write_kits(folder / name, found(NAMES, "tests.federated.toys:Tally", trust_sites=True))
    return folder


@pytest.fixture(scope="module")
def served(kits):
    """A coordinator that has struck east's key from its list."""
    ours = kit(kits / "ours/coordinator")
    with open_superlink(replace(ours, site_keys=ours.site_keys[:2]), "127.0.0.1", 0) as opened:
        yield opened[0], f"127.0.0.1:{opened[1]}"


def post(address, tls, path, content=b""):
    with httpx.Client(verify=tls, trust_env=False) as client:
        headers = {"content-type": "application/protobuf"}
        return client.post(f"https://{address}{path}", headers=headers, content=content).status_code


def connect(folder, address, done=lambda: False):
    SuperNode(kit(folder), address, 0.01, say_nothing).serve(bytes, done)


def test_a_site_is_known_by_its_key(kits, served):
    link, address = served
    seen = set()
    connect(kits / "ours/south", address, lambda: seen.update(link.online()) or bool(seen))
    assert seen == {1}
    assert link.online() == set()


def test_a_site_that_is_not_on_the_list_is_kept_out(kits, served):
    with pytest.raises(UnavailableError, match="Client error"):
        connect(kits / "ours/east", served[1])


def test_a_site_refuses_another_federations_coordinator(kits, served):
    with pytest.raises(AccessError, match="not this federation's coordinator"):
        connect(kits / "theirs/north", served[1])


def test_a_site_cannot_pose_as_the_coordinator(kits):
    impostor = replace(kit(kits / "ours/north"), party="coordinator")
    with open_superlink(impostor, "127.0.0.1", 0) as (_, port), pytest.raises(AccessError):
        connect(kits / "ours/south", f"127.0.0.1:{port}")


@pytest.mark.parametrize("identity", [None, "theirs/north/identity.pem"])
def test_no_request_is_read_without_one_of_the_federations_certificates(kits, served, identity):
    tls = ssl.create_default_context(cafile=kits / "ours/north/authority.pem")
    tls.check_hostname = False
    if identity:
        tls.load_cert_chain(kits / identity)
    with pytest.raises(httpx.TransportError):
        post(served[1], tls, "/v1/fleet/pull-messages")


def test_only_flowers_fleet_api_is_served_and_it_wants_a_signature(kits, served):
    from flwr.superlink.main import create_app

    tls, paths = kit(kits / "ours/north").tls(), create_app().openapi()["paths"]
    others = [path for path in paths if not path.startswith("/v1/fleet/")]
    assert any("start-run" in path for path in others)
    assert {post(served[1], tls, path) for path in others} == {404}
    assert post(served[1], tls, "/v1/fleet/pull-messages") == 401


def test_a_request_far_larger_than_an_update_is_not_read(kits, served):
    tls = kit(kits / "ours/north").tls()
    for content in (bytes(1_100_000), iter([b"of unknown length"])):
        assert post(served[1], tls, "/v1/fleet/push-object", content) == 413


def test_the_coordinator_keeps_an_idle_connection_for_longer_than_a_site_does(kits, served):
    """Otherwise a site may send into one that is closing, and miss a round while it reconnects."""
    tls = kit(kits / "ours/north").tls()
    with closing(http.client.HTTPSConnection(served[1], context=tls)) as connection:
        for pause in (0, httpx.Limits().keepalive_expiry + 1):
            time.sleep(pause)
            connection.request("GET", "/")
            with connection.getresponse() as response:
                assert (response.status, response.read()) == (404, b"")


def test_flowers_calls_home_are_switched_off_before_it_can_be_imported():
    switches = {
        "FLWR_TELEMETRY_ENABLED": "0",
        "FLWR_DISABLE_UPDATE_CHECK": "1",
        "FLWR_DISABLE_RUNTIME_DEPENDENCY_INSTALLATION": "1",
    }
    code = (
        "import os, sys, heagg.federated.coordinator\n"
        "assert not {'flwr', 'torch', 'heagg.he.sums.key'} & set(sys.modules)\n"
        f"assert {switches}.items() <= os.environ.items()"
    )
    environment = {name: value for name, value in os.environ.items() if name not in switches}
    subprocess.run([sys.executable, "-c", code], env=environment, check=True)


def test_kits_are_private_and_are_run_once_in_their_own_role(kits):
    assert not any(p.stat().st_mode & 0o077 for p in (kits / "ours", *(kits / "ours").iterdir()))
    with pytest.raises(InputError, match="already exists"):
        write_kits(kits / "ours", kit(kits / "ours/north").federation)
    for name, coordinator in (("north", True), ("coordinator", False), ("", False)):
        with (
            pytest.raises(InputError, match="kit"),
            open_kit(kits / "ours" / name, coordinator=coordinator),
        ):
            pass
    with open_kit(kits / "ours/north", coordinator=False), pytest.raises(ConflictError):
        kit(kits / "ours/north")


@pytest.mark.parametrize("address", ["host", "host:port", ":1", "host:1/path", "host:70000"])
def test_an_address_needs_a_host_and_a_port(kits, address):
    with pytest.raises(InputError, match="not an address"):
        SuperNode(kit(kits / "ours/north"), address, 1, say_nothing)
