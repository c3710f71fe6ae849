"""A site's connection to the SuperLink, through the client of Flower's SuperNode.

A stock SuperNode runs whatever app the coordinator sends it, which could read the faces and the
key. This one takes messages only.
"""

import ssl
import threading
import time
from collections.abc import Callable
from contextlib import suppress

import httpx
from cryptography.hazmat.primitives.asymmetric import ec
from cryptography.hazmat.primitives.serialization import load_pem_private_key
from flwr.app import Message
from flwr.app.message import remove_content_from_message
from flwr.common.serde import message_from_proto, message_to_proto
from flwr.proto import fleet_pb2 as fleet
from flwr.proto.heartbeat_pb2 import SendNodeHeartbeatRequest
from flwr.proto.node_pb2 import Node
from flwr.supercore.inflatable import inflatable_protobuf_utils as calls
from flwr.supercore.inflatable import inflatable_utils as objects
from flwr.supercore.inflatable.inflatable_object import get_all_nested_objects, get_object_tree
from flwr.supercore.primitives.asymmetric import public_key_to_bytes
from flwr.supercore.task_identity import TaskIdentity
from flwr.supernode.fleet_http_client import FleetHttpClient
from flwr.supernode.node_auth_http_interceptor import NodeAuthHttpInterceptor

from heagg.errors import AccessError, InputError, UnavailableError
from heagg.federated.kits import Kit
from heagg.federated.task import Say
from heagg.federated.transport.envelope import HEARTBEAT_SECONDS, identified, unwrap, wrap

_QUICKEST_POLL, _SLOWEST_POLL = 0.05, 1.0
_LOST = (httpx.HTTPError, objects.ObjectPullError, objects.ObjectPushError)


class _Client(FleetHttpClient):
    """Talks to the one address, through no proxy and after no redirect."""

    def __init__(self, kit: Kit, address: str) -> None:
        tls, key = kit.tls(), load_pem_private_key(kit.identity.read_bytes(), None)
        assert isinstance(key, ec.EllipticCurvePrivateKey)
        signer = NodeAuthHttpInterceptor(key, key.public_key())
        super().__init__(f"https://{address}", interceptors=[signer], verify=tls)
        self._client.close()
        self._client = httpx.Client(verify=tls, timeout=60, trust_env=False)
        self.public_key = public_key_to_bytes(key.public_key())


class SuperNode:
    """Answers requests until `done`, and reconnects for `patience` seconds after each loss."""

    def __init__(self, kit: Kit, address: str, patience: float, say: Say) -> None:
        try:
            url = httpx.URL(f"https://{address}")
            usable = url.host and url.port and url.port < 2**16 and url.raw_path == b"/"
        except httpx.InvalidURL:
            usable = False
        if not usable:
            raise InputError(f"{address} is not an address", "give it as HOST:PORT")
        self._client, self._address = _Client(kit, address), address
        self._patience, self._say = patience, say

    def serve(self, handle: Callable[[bytes], bytes], done: Callable[[], bool]) -> None:
        self._heard, warned = time.monotonic(), 0.0
        with self._client:
            while not done():
                try:
                    self._session(handle, done)
                except _LOST as error:
                    if done():
                        return
                    self._give_up_if_hopeless(error)
                    if warned != (warned := self._heard):
                        self._say("note", f"waiting for the coordinator at {self._address}")
                    time.sleep(_SLOWEST_POLL)

    def _session(self, handle: Callable[[bytes], bytes], done: Callable[[], bool]) -> None:
        activation = fleet.ActivateNodeRequest(
            public_key=self._client.public_key, heartbeat_interval=HEARTBEAT_SECONDS
        )
        node = Node(node_id=self._client.ActivateNode(activation).node_id)
        stop, pause = threading.Event(), _QUICKEST_POLL
        threading.Thread(target=self._beat, args=(node, stop), daemon=True).start()
        try:
            while not done():
                pause = _QUICKEST_POLL if self._answer(node, handle) else 1.3 * pause
                time.sleep(pause := min(pause, _SLOWEST_POLL))
        finally:
            stop.set()
            with suppress(httpx.HTTPError):
                self._client.DeactivateNode(fleet.DeactivateNodeRequest(node_id=node.node_id))

    def _answer(self, node: Node, handle: Callable[[bytes], bytes]) -> bool:
        client = self._client
        pulled = client.PullMessages(fleet.PullMessagesRequest(node=node))
        self._heard = time.monotonic()
        if not pulled.messages_list:
            return False
        heading = message_from_proto(pulled.messages_list[0])
        run = heading.metadata.run_id
        request = objects.pull_and_inflate_object_from_tree(
            pulled.message_object_trees[0],
            calls.make_pull_object_fn_protobuf(client.PullObject, node, run),
            calls.make_confirm_message_received_fn_protobuf(
                client.ConfirmMessageReceived, node, run
            ),
            return_type=Message,
            initial_backoff=_QUICKEST_POLL,
            max_time=60,
        )
        body = handle(unwrap(request))
        self._heard = time.monotonic()
        TaskIdentity.task_id, TaskIdentity.run_id, TaskIdentity.node_id = 0, run, node.node_id
        reply = identified(Message(wrap(body), reply_to=heading))
        pushed = client.PushMessages(
            fleet.PushMessagesRequest(
                node=node,
                messages_list=[message_to_proto(remove_content_from_message(reply))],
                message_object_trees=[get_object_tree(reply)],
            )
        )
        objects.push_objects(
            get_all_nested_objects(reply),
            calls.make_push_object_fn_protobuf(client.PushObject, node, run, pushed.session_id),
            object_ids_to_push=set(pushed.objects_to_push),
        )
        return True

    def _beat(self, node: Node, stop: threading.Event) -> None:
        beat = SendNodeHeartbeatRequest(node=node, heartbeat_interval=HEARTBEAT_SECONDS)
        while not stop.wait(HEARTBEAT_SECONDS / 2):
            with suppress(httpx.HTTPError):
                self._client.SendNodeHeartbeat(beat)

    def _give_up_if_hopeless(self, error: Exception) -> None:
        cause: BaseException | None = error
        while cause := cause and (cause.__cause__ or cause.__context__):
            if isinstance(cause, ssl.SSLCertVerificationError):
                raise AccessError(
                    f"{self._address} is not this federation's coordinator: {cause.verify_message}",
                    "check the address, and that both kits come from one `heagg federate init`",
                ) from None
        if time.monotonic() - self._heard > self._patience:
            reason = str(error).partition("\n")[0] or type(error).__name__
            raise UnavailableError(
                f"no answer from the coordinator at {self._address}: {reason}",
                "check that it runs and that both clocks are right, then run this command again",
            ) from None
