"""The MQTT and OSDP adapters, against a real broker and a real control panel."""

import json
import os
import pty
import signal
import socket
import time
import tty
from contextlib import ExitStack, closing, suppress
from functools import partial

import osdp
import pytest
import trustme

from heagg.door.events import ControllerError, Event, LockError
from heagg.door.mqtt import Broker
from heagg.door.osdp import Bus, Panel, card, read_key
from heagg.errors import InputError
from tests.door.equipment import PASSWORD, Mosquitto
from tests.door.panel import ADDRESS, KEY, control_panel, digits
from tests.service.harness.processes import PATIENCE, wait_until


@pytest.fixture
def mosquitto(enter, tmp_path):
    return enter(closing(Mosquitto(tmp_path).start()))


def is_up(controller):
    with suppress(ControllerError):
        controller.check()
        return True


def test_home_assistant_finds_the_door_and_no_accept_is_kept(mosquitto, enter):
    broker = enter(closing(Broker(mosquitto.url, "front door", "Front")))
    with mosquitto.subscriber() as live:
        broker.tell(Event("ready", 0))
        broker.unlock("ADA1")
        broker.tell(Event("accepted", 1))
        wait_until(lambda: live and b'"event_type":"accepted"' in live[-1].payload, "it has come")
    assert not any(b"ADA" in each.payload for each in live)
    with mosquitto.subscriber() as later:
        broker.unlock(None)
        wait_until(
            lambda: later and later[-1].topic.endswith("/ping"), "all that was kept has come"
        )
    kept = {each.topic: each.payload for each in later if each.retain}
    entity, trigger = (
        json.loads(kept.pop(f"homeassistant/{kind}/heagg_2ffront_5f20door/config"))
        for kind in ("event", "device_automation")
    )
    assert kept == {entity["availability_topic"]: b"online"}
    assert entity["state_topic"] == trigger["topic"] == live[-1].topic
    assert trigger["payload"] in entity["event_types"] and entity["device"]["name"] == "Front"


def test_a_door_that_vanishes_is_offline(mosquitto, enter):
    broker = enter(closing(Broker(f"{mosquitto.url}/site/front/", "front", "Front")))
    broker.tell(Event("ready", 0))
    broker.unlock(None)
    with mosquitto.subscriber() as messages:
        broker._client.socket().shutdown(socket.SHUT_RDWR)

        def states():
            return [each.payload for each in messages if each.topic == "site/front/availability"]

        wait_until(lambda: states() == [b"online", b"offline", b"online"], "it left and came back")


def test_a_silent_broker_keeps_the_door_shut(mosquitto, enter, monkeypatch):
    broker = enter(closing(Broker(mosquitto.url, "front", "Front")))
    wait_until(lambda: is_up(broker), "it is connected")
    monkeypatch.setattr("heagg.door.mqtt.LOCK_SECONDS", 0.2)
    mosquitto.process.send_signal(signal.SIGSTOP)
    with pytest.raises(LockError, match="did not answer") as caught:
        broker.unlock(None)
    mosquitto.process.send_signal(signal.SIGCONT)
    assert PASSWORD not in str(caught.value)


def test_a_broker_s_certificate_is_verified(enter, tmp_path, monkeypatch):
    authority, server, pem = trustme.CA(), Mosquitto(tmp_path), tmp_path / "broker.pem"
    authority.issue_cert("127.0.0.1").private_key_and_cert_chain_pem.write_to_path(pem)
    server.more_settings = f"certfile {pem}\nkeyfile {pem}\n"
    url = enter(closing(server.start())).url.replace("mqtt:", "mqtts:")
    with pytest.raises(ControllerError, match="certificate verify failed"):
        enter(closing(Broker(url, "front", "Front"))).check()
    monkeypatch.setenv("SSL_CERT_FILE", enter(authority.cert_pem.tempfile()))
    enter(closing(Broker(url, "front", "Front"))).unlock(None)


@pytest.mark.parametrize(
    "url", ["127.0.0.1", "http://127.0.0.1", "mqtt://", "mqtt://127.0.0.1/a/+"]
)
def test_a_bad_broker_is_refused(url):
    with pytest.raises(InputError, match="broker's URL"):
        Broker(url, "front", "Front")


@pytest.mark.parametrize(
    ("number", "bits", "sent"),
    [
        (1 << 16 | 1, 26, "1 00000001 0000000000000001 0"),
        (3 << 16 | 3, 26, "0 00000011 0000000000000011 1"),
        (2**31, 34, f"1 1{'0' * 31} 1"),
        (2**17, 37, f"1 {'0' * 17}1{'0' * 17} 0"),  # the middle bit counts in both halves
        (5, 32, f"{'0' * 29}101"),
    ],
)
def test_card_formats(number, bits, sent):
    assert digits(card(f"00{number}", bits)) == sent.replace(" ", "")


@pytest.mark.parametrize("number", ["16777216", "12AB", "", "-1", "１２"])
def test_a_number_that_fits_no_card_is_refused(number):
    with pytest.raises(InputError, match="below 16,777,216"):
        card(number, 26)


def test_the_key_s_file(tmp_path):
    file = tmp_path / "key"
    for encoding in "ascii", "utf-8-sig", "utf-16":
        file.write_text(f"{KEY.hex(' ').upper()}\r\n", encoding)
        assert read_key(file) == KEY
    for text, cause in (
        ("0011", "32 hex"),
        ("secret", "32 hex"),
        (b"0123456789:;<=>?".hex(), "public"),
    ):
        file.write_text(text)
        with pytest.raises(InputError, match=cause):
            read_key(file)


class Cable:
    """The panel's end of a pseudo-terminal, whose other end is the reader's serial port."""

    def __init__(self):
        self._near, self._far = pty.openpty()
        tty.setraw(self._far)
        self.port = os.ttyname(self._far)
        self.setblocking = partial(os.set_blocking, self._near)
        self.recv, self.send = partial(os.read, self._near), partial(os.write, self._near)

    def close(self):
        os.close(self._near)
        os.close(self._far)


def test_a_panel_gets_the_badge_once_and_never_late(enter, monkeypatch):
    cable = enter(closing(Cable()))
    panel = control_panel(cable)
    enter(ExitStack()).callback(panel.teardown)
    reader = enter(closing(Panel(Bus(cable.port, 9600), KEY, ADDRESS, 32, None)))
    wait_until(lambda: is_up(reader), "the channel is secure")
    panel.submit_command(ADDRESS, osdp.commands.Buzzer())
    reader.unlock("0007")
    assert int(digits(panel.get_event(ADDRESS, PATIENCE)), 2) == 7
    with pytest.raises(LockError, match="cannot be passed on") as caught:
        reader.unlock("12AB")
    assert "12AB" not in str(caught.value)

    panel.stop()
    time.sleep(0.1)  # its last poll has been answered
    with monkeypatch.context() as patch, pytest.raises(LockError, match="did not take the card"):
        patch.setattr("heagg.door.osdp.LOCK_SECONDS", 0.1)
        reader.unlock("8")
    panel.start()
    wait_until(lambda: is_up(reader), "the channel is secure again")
    reader.unlock("9")
    assert int(digits(panel.get_event(ADDRESS, PATIENCE)), 2) == 9


def test_a_panel_with_another_key_gets_nothing(enter, monkeypatch):
    monkeypatch.setattr("heagg.door.osdp.LOCK_SECONDS", 0.7)
    cable = enter(closing(Cable()))
    panel = control_panel(cable, bytes(reversed(KEY)))
    enter(ExitStack()).callback(panel.teardown)
    reader = enter(closing(Panel(Bus(cable.port, 9600), KEY, ADDRESS, 26, "1")))
    with pytest.raises(ControllerError, match="no secure channel"):
        reader.check()
    with pytest.raises(LockError):
        reader.unlock(None)
    assert panel.get_event(ADDRESS, 0.1) is None
