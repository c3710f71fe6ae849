"""Flower's SuperLink inside the coordinator's process, open only to the sites' Fleet API.

Its Control API shares that port and asks for no credentials, so it is never served.
"""

import socket
import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from typing import Any, cast

import uvicorn
from flwr.app import Message
from flwr.common.constant import NOOP_ACCOUNT_NAME, NOOP_FLWR_AID, SUPERLINK_NODE_ID
from flwr.server.superlink.linkstate import LinkState
from flwr.supercore.constant import NOOP_FEDERATION_ID, NodeStatus, TaskType
from flwr.supercore.inflatable.inflatable_object import (
    get_all_nested_objects,
    get_object_tree,
    iterate_object_tree,
)
from flwr.supercore.inflatable.inflatable_utils import inflate_object_from_contents
from flwr.supercore.object_store import NoObjectInStoreError
from flwr.supercore.task_identity import TaskIdentity
from flwr.superlink.main import create_app
from starlette.datastructures import Headers
from starlette.responses import Response
from starlette.types import ASGIApp

from heagg.errors import InputError
from heagg.federated.kits import Kit
from heagg.federated.transport.envelope import identified, unwrap, wrap
from heagg.he.sums.format import share_size
from heagg.service.connections import UVICORN_OPTIONS

_POLL_SECONDS = 0.05
_HEARTBEAT_SECONDS = 5
# A site reuses a connection that has idled for up to 5 s, and must not find it just closing.
_KEEP_ALIVE_SECONDS = 30
_SPARE_BYTES = 1 << 20  # in a request, beyond the plan's largest update


@dataclass
class _Out:
    request: str
    session: str  # when the site connected; a new connection has lost the request
    reply: str | None = None  # known once its upload has begun


class FlowerLink:
    def __init__(self, state: LinkState, site_keys: list[str]) -> None:
        self._state, self._out = state, dict[int, _Out]()
        self._nodes = [
            state.create_node(NOOP_FLWR_AID, NOOP_ACCOUNT_NAME, key.encode(), 0)
            for key in site_keys
        ]
        self._run = state.create_run(
            None, None, None, {}, NOOP_FEDERATION_ID, None, NOOP_FLWR_AID, TaskType.SERVER_APP
        )
        task = state.get_run_info(run_ids=[self._run])[0].primary_task_id
        assert task is not None
        state.claim_task(task)
        state.activate_task(task)
        self._task = TaskIdentity.task_id = task
        TaskIdentity.run_id, TaskIdentity.node_id = self._run, SUPERLINK_NODE_ID

    def keep_alive(self, stop: threading.Event) -> None:
        while not stop.wait(_HEARTBEAT_SECONDS):
            self._state.acknowledge_task_heartbeat(self._task)

    def online(self) -> set[int]:
        return set(self._sessions())

    def send(self, site: int, request: bytes) -> None:
        message = identified(Message(wrap(request), self._nodes[site], "train"))
        self._out[site] = _Out(message.object_id, self._sessions().get(site, ""))
        upload, tree = self._state.start_session(self._run), get_object_tree(message)
        contents = {name: part.deflate() for name, part in get_all_nested_objects(message).items()}
        message.content = wrap(b"")  # sites fetch the content apart from its message
        _, missing = self._state.store_message_and_object_tree(message, tree, upload)
        for name in missing:
            self._state.store_object(self._run, upload, name, contents[name])

    def receive(self) -> Iterator[tuple[int, bytes | None]]:
        time.sleep(_POLL_SECONDS)
        sessions = self._sessions()  # first, for a site may reply and leave in between
        for site, out in list(self._out.items()):
            if out.reply is None:
                for message in self._state.get_message_res({out.request}, self._run):
                    out.reply = message.metadata.message_id
            body = self._uploaded(out.reply) if out.reply else None
            if body is not None or sessions.get(site) != out.session:
                del self._out[site]
                self._state.delete_messages({out.request})
                for name in filter(None, (out.request, out.reply)):
                    self._state.object_store.delete(name)
                yield site, body or None

    def _sessions(self) -> dict[int, str]:
        nodes = self._state.get_node_info(statuses=[NodeStatus.ONLINE])
        return {self._nodes.index(node.node_id): node.last_activated_at for node in nodes}

    def _uploaded(self, name: str) -> bytes | None:
        """None while parts are still to come, and nothing if Flower has given the reply up."""
        try:
            parts = iterate_object_tree(self._state.object_store.get_object_tree(name))
        except NoObjectInStoreError:
            return b""
        contents: Any = {p.object_id: self._state.get_object(self._run, p.object_id) for p in parts}
        if b"" in contents.values():
            return None
        try:
            return unwrap(inflate_object_from_contents(name, contents))
        except Exception:  # Flower raises many kinds for a malformed message
            return b""


@contextmanager
def open_superlink(kit: Kit, host: str, port: int) -> Iterator[tuple[FlowerLink, int]]:
    """Serve until the block ends. Gives the link, and the port in case 0 was asked for."""
    app = create_app()
    app.state.enable_supernode_auth = True
    link = FlowerLink(app.state.linkstate_factory.state(), kit.site_keys)

    largest = share_size(max(step.size for step in kit.federation.steps)) + _SPARE_BYTES

    async def fleet_only(scope: Any, receive: Any, send: Any) -> None:
        headers, handler = Headers(scope=scope), cast(ASGIApp, app)
        if not scope["path"].startswith("/v1/fleet/"):
            handler = Response(status_code=404)
        elif "transfer-encoding" in headers or int(headers.get("content-length", 0)) > largest:
            handler = Response(status_code=413)
        await handler(scope, receive, send)

    config = uvicorn.Config(
        fleet_only,
        log_level="critical",
        timeout_keep_alive=_KEEP_ALIVE_SECONDS,
        timeout_graceful_shutdown=2,
        **UVICORN_OPTIONS,
    )
    config.load()
    config.ssl = kit.tls()
    try:
        family = socket.AF_INET6 if ":" in host else socket.AF_INET
        listener = socket.create_server((host, port), family=family)
    except OSError as error:
        raise InputError(f"cannot listen on {host}:{port}: {error.strerror or error}") from None
    server, stop = uvicorn.Server(config), threading.Event()
    serving = threading.Thread(target=server.run, args=([listener],), daemon=True)
    threading.Thread(target=link.keep_alive, args=(stop,), daemon=True).start()
    with listener:
        serving.start()
        try:
            yield link, listener.getsockname()[1]
        finally:
            stop.set()
            server.should_exit = True
            serving.join()
