"""A door's events over MQTT, with Home Assistant's discovery. Needs the `mqtt` extra."""

import re
import sys
import threading
from contextlib import suppress
from typing import get_args
from urllib.parse import unquote

import msgspec
from urllib3.exceptions import HTTPError
from urllib3.util import Url, parse_url

from heagg.door.events import Controller, ControllerError, Event, Kind, LockError
from heagg.door.lock import LOCK_SECONDS
from heagg.errors import HeaggError, InputError

try:
    from paho.mqtt.client import Client
    from paho.mqtt.enums import CallbackAPIVersion
    from paho.mqtt.reasoncodes import ReasonCode
except ImportError:
    raise HeaggError('MQTT needs paho-mqtt: in a clone of heagg, pip install ".[mqtt]"') from None

_PORTS = {"mqtt": 1883, "mqtts": 8883}
_KEEPALIVE_SECONDS = 5


class Broker(Controller):
    """Publishes events with QoS 0 and unretained, so that nothing stores an accept for later."""

    def __init__(self, url: str, terminal: str, title: str) -> None:
        address = _parse(url)
        self._topic = unquote(address.path or "").strip("/") or f"heagg/{_slug(terminal)}"
        if re.search("[+#\0]", self._topic):
            raise InputError("the topic in the broker's URL must not hold + or #")
        self._title, self._host = title, address.netloc
        self._availability, self._refusal = "offline", "cannot be reached"
        self._has_answered = threading.Event()
        self._client = client = Client(CallbackAPIVersion.VERSION2)
        if address.auth:
            user, _, password = address.auth.partition(":")
            client.username_pw_set(unquote(user), unquote(password))
        if address.scheme == "mqtts":
            client.tls_set()
        client.will_set(f"{self._topic}/availability", "offline", qos=1, retain=True)
        client.on_connect = lambda _client, _data, _flags, reason, _more: self._connected(reason)
        client.on_connect_fail = lambda *_: self._failed()
        client.reconnect_delay_set(1, 2)
        port = address.port or _PORTS[str(address.scheme)]
        client.connect_async(str(address.host).strip("[]"), port, _KEEPALIVE_SECONDS)
        client.loop_start()
        self._has_answered.wait(LOCK_SECONDS)

    def check(self) -> None:
        if not self._client.is_connected():
            raise ControllerError(f"the broker at {self._host} {self._refusal}")

    def unlock(self, badge: str | None) -> None:
        """Check that the broker answers. The accept itself is then published as an event."""
        with suppress(RuntimeError):
            ping = self._client.publish(f"{self._topic}/ping", qos=1)
            ping.wait_for_publish(LOCK_SECONDS)
            if ping.is_published():
                return
        raise LockError(f"the broker at {self._host} did not answer within {LOCK_SECONDS} s")

    def tell(self, event: Event) -> None:
        payload = {"event_type": event.event, "detail": event.detail, "time": event.time}
        self._client.publish(f"{self._topic}/event", msgspec.json.encode(payload))
        if event.event in ("ready", "out_of_service"):
            self._availability = "online" if event.event == "ready" else "offline"
            self._retain(f"{self._topic}/availability", self._availability)

    def close(self) -> None:
        self._retain(f"{self._topic}/availability", "offline")
        self._client.disconnect()
        self._client.loop_stop()

    def _failed(self) -> None:
        self._refusal = f"cannot be reached: {sys.exception()}"  # paho is still handling it
        self._has_answered.set()

    def _connected(self, reason: ReasonCode) -> None:
        self._refusal = f"refuses this door: {reason}" if reason.is_failure else "cannot be reached"
        if not reason.is_failure:
            for topic, config in self._discovery().items():
                self._retain(f"homeassistant/{topic}/config", msgspec.json.encode(config))
            self._retain(f"{self._topic}/availability", self._availability)
        self._has_answered.set()

    def _discovery(self) -> dict[str, object]:
        """Give Home Assistant's discovery messages, by topic.

        The event entity is for the history. Locks use the trigger, which no reconnection sets off.
        """
        name, events = _slug(self._topic), f"{self._topic}/event"
        device = {"identifiers": [name], "name": self._title, "model": "heagg door"}
        return {
            f"event/{name}": {
                "name": "Visit",
                "unique_id": name,
                "device": device,
                "state_topic": events,
                "event_types": get_args(Kind.__value__),
                "availability_topic": f"{self._topic}/availability",
            },
            f"device_automation/{name}": {
                "automation_type": "trigger",
                "type": "accepted",
                "subtype": "visitor",
                "device": device,
                "topic": events,
                "value_template": "{{ value_json.event_type }}",
                "payload": "accepted",
            },
        }

    def _retain(self, topic: str, payload: str | bytes) -> None:
        self._client.publish(topic, payload, retain=True)


def _parse(url: str) -> Url:
    with suppress(HTTPError):
        address = parse_url(url)
        if address.scheme in _PORTS and address.host and not (address.query or address.fragment):
            return address
    raise InputError("the broker's URL must look like mqtts://user:password@host/topic")


def _slug(name: str) -> str:
    """Escape a name, without collisions, into the characters of a Home Assistant identifier."""
    return re.sub("[^a-zA-Z0-9-]", lambda found: f"_{found[0].encode().hex()}", name)
