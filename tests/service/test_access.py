"""Every route of the published interface, with every kind of token that it must refuse."""

import http.client
import json
from contextlib import closing
from urllib.parse import urlencode

import pytest
import urllib3

from heagg.client.remote import RemoteServer
from heagg.errors import AccessError, InputError
from heagg.protocol.encoding import digest, pack, unpack_unverified
from heagg.protocol.header import Header
from heagg.protocol.messages import Query
from heagg.service.app import openapi
from tests.service.harness.sites import face

FOR_TERMINALS = {"query", "open_session", "evaluate", "list_groups", "get_header"}
FOR_GROUP_ADMINS = {
    *FOR_TERMINALS,
    "commit",
    "delete_group",
    "get_blob",
    "stage_blob",
    "get_directory",
}
ABOUT_NO_GROUP = {"open_session", "evaluate", "list_groups", "get_directory"}
OPERATIONS = {
    operation["operationId"]: (method.upper(), path, operation)
    for path, methods in openapi()["paths"].items()
    for method, operation in methods.items()
    if path.startswith("/v1/")
}


@pytest.fixture(scope="module")
def tokens(site):
    site.enroll("other", [1])
    for door, group in {"own": "lab", "elsewhere": "other", "stolen": "lab"}.items():
        site.door(door, group)
    create = site.admin.tokens.create
    made = {
        "terminal": site.door_token("own"),
        "another group's terminal": site.door_token("elsewhere"),
        "revoked terminal": site.door_token("stolen"),
        "group's admin": create("of lab", "lab"),
        "another group's admin": create("of other", "other"),
        "revoked admin": create("leaver"),
    }
    for token in made.values():
        assert RemoteServer(site.url, token).groups()
    site.admin.terminals.revoke("stolen")
    site.admin.tokens.revoke("leaver")
    return {**made, "unknown": "heagg_unknown", "its hash": digest(site.token.encode()).hex()}


def status_of(site, operation_id, token):
    """Of a well-formed request about the group `lab`, which changes nothing if it is let in."""
    method, path, operation = OPERATIONS[operation_id]
    server = RemoteServer(site.url, site.token)
    header = unpack_unverified(Header, signed := server.header("lab"), "the header")
    body = {
        "query": pack(Query("bfv", {"lab": header.version}, b"")),
        "commit": signed,
        "stage_blob": b"blob",
        "publish_directory": server.directory(),
        "add_token": json.dumps({"name": "first", "groups": None, "sha256": "0" * 64}),
    }.get(operation_id)
    values = {"group": "lab", "version": 1, "name": "nobody"}
    values["replaces"] = 1 if operation_id == "commit" else "0" * 64
    needed = [p["name"] for p in operation.get("parameters", ()) if p["name"] in values]
    target = f"{path.format(digest=header.blocks[0].operand.hex())}?"
    target += urlencode({name: values[name] for name in needed})
    headers = {"Authorization": f"Bearer {token}"} if token else {}
    return urllib3.request(method, site.url + target, body=body, headers=headers).status


@pytest.mark.parametrize("operation", OPERATIONS)
def test_each_route_lets_in_exactly_the_tokens_that_it_is_for(site, tokens, operation):
    def only_if(is_allowed):
        return let_in if is_allowed else 403

    let_in = status_of(site, operation, site.token)
    assert let_in not in (401, 403, 404)
    assert status_of(site, operation, None) == 401
    assert {kind: status_of(site, operation, token) for kind, token in tokens.items()} == {
        **dict.fromkeys(["revoked terminal", "revoked admin", "unknown", "its hash"], 401),
        "terminal": only_if(operation in FOR_TERMINALS),
        "group's admin": only_if(operation in FOR_GROUP_ADMINS),
        "another group's terminal": only_if(operation in ABOUT_NO_GROUP & FOR_TERMINALS),
        "another group's admin": only_if(operation in ABOUT_NO_GROUP),
    }


def test_a_terminal_sees_its_own_groups_and_of_their_blobs_the_model_and_hints_alone(site, tokens):
    server = RemoteServer(site.url, tokens["terminal"])
    assert [listing.name for listing in server.groups()] == ["lab"]
    header = unpack_unverified(Header, server.header("lab"), "the header")
    assert digest(server.blob("lab", header.model)) == header.model
    for other in header.blobs - {header.model, header.blocks[0].hints}:
        with pytest.raises(AccessError):
            server.blob("lab", other)
    with pytest.raises(AccessError, match="other"):
        server.query(pack(Query("bfv", {"lab": header.version, "other": 1}, b"")))


def test_a_token_revoked_while_its_request_arrives_changes_nothing(site):
    token = site.admin.tokens.create("slow")
    body = json.dumps({"name": "kept", "groups": None, "sha256": "1" * 64}).encode()
    with closing(http.client.HTTPConnection("127.0.0.1", site.server.port)) as connection:
        headers = {"Content-Length": len(body), "Expect": "100-continue"}
        connection.request(
            "POST", "/v1/tokens", headers={"Authorization": f"Bearer {token}", **headers}
        )
        assert connection.sock.recv(100).startswith(b"HTTP/1.1 100")  # the token has passed
        site.admin.tokens.revoke("slow")
        connection.send(body)
        assert connection.getresponse().status == 401
    assert "kept" not in [token.name for token in site.admin.tokens.all()]


def test_a_token_s_name_cannot_be_taken_twice(site):
    with pytest.raises(InputError, match="already a token named 'first'"):
        site.admin.tokens.create("first")


def test_any_printable_name_survives_the_journey(site):
    group, door = "Büro/3 & 4?=%41#+.. " + "𠀀" * 170, "門 1"
    site.enroll(group, [1])
    assert site.door(door, group).verify(group, face(1))
    site.admin.delete(group)
