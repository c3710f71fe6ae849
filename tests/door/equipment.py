"""What stands around a door, each as a real program on loopback that a test can kill."""

import getpass
import json
import os
import shutil
import subprocess
import sys
import threading
import time
from contextlib import contextmanager, suppress

import av
from paho.mqtt.client import Client
from paho.mqtt.enums import CallbackAPIVersion

from tests.conftest import ROOT
from tests.door.scenes import alive, scene, video_stream
from tests.service.harness.processes import (
    PATIENCE,
    kill_with_children,
    reserved_port,
    wait_until,
)

PASSWORD = "open-sesame"


def installed(name):
    places = [os.environ["PATH"], "/usr/sbin", *map(str, ROOT.glob(f".cache/{name}/*bin"))]
    found = shutil.which(name, path=os.pathsep.join(places))
    assert found, "run tests/door/install-equipment.sh"
    return found


class Program:
    """It has a port, and is up once its log holds `ready`."""

    ready = ""

    def __init__(self, folder):
        self._holder, self.folder, self.process = reserved_port(), folder, None
        self.port, self._log = self._holder.getsockname()[1], folder / f"{type(self).__name__}.log"

    @property
    def log(self):
        return self._log.read_text() if self._log.exists() else ""

    def start(self):
        earlier = len(self.log)
        with self._log.open("ab") as log:
            self.process = subprocess.Popen(self.command(), stdout=log, stderr=log, cwd=ROOT)

        def is_up():
            assert self.process.poll() is None, self.log
            return self.ready in self.log[earlier:]

        wait_until(is_up, f"{self._log.stem} is up")
        return self

    def kill(self):
        kill_with_children(self.process)

    def close(self):
        self.kill()
        self._holder.close()


class Mosquitto(Program):
    ready, more_settings = " running", ""

    def command(self):
        settings = self.folder / "mosquitto.conf"
        listener = f"listener {self.port} 127.0.0.1\nallow_anonymous true\n"
        settings.write_text(f"user {getpass.getuser()}\n{listener}{self.more_settings}")
        return [installed("mosquitto"), "-c", settings]

    @property
    def url(self):
        return f"mqtt://door:{PASSWORD}@127.0.0.1:{self.port}"

    @contextmanager
    def subscriber(self):
        """A list that gets every message."""
        messages, is_subscribed = [], threading.Event()
        client = Client(CallbackAPIVersion.VERSION2)
        client.on_message = lambda _, __, message: messages.append(message)
        client.on_subscribe = lambda *_: is_subscribed.set()
        client.connect("127.0.0.1", self.port)
        client.subscribe("#", qos=1)
        client.loop_start()
        try:
            assert is_subscribed.wait(PATIENCE)
            yield messages
        finally:
            client.disconnect()
            client.loop_stop()


class ControlPanel(Program):
    ready = "listening"

    def command(self):
        return [sys.executable, "-m", "tests.door.panel", str(self.port)]

    @property
    def cards(self):
        return [line.split()[1] for line in self.log.splitlines() if line.startswith("card")]


class RtspCamera(Program):
    """MediaMTX, which asks for a password, and a thread that sends it `view` as H.264."""

    ready, view = "listener opened", scene()

    def command(self):
        users = [
            {"user": "any", "permissions": [{"action": "publish"}]},
            {"user": "door", "pass": PASSWORD, "permissions": [{"action": "read"}]},
        ]
        settings = {
            **dict.fromkeys(("rtmp", "hls", "webrtc", "srt"), False),
            "rtspAddress": f"127.0.0.1:{self.port}",
            "rtspTransports": ["tcp"],
            "authInternalUsers": users,
            "paths": {"front": {}},
        }
        (file := self.folder / "mediamtx.yml").write_text(json.dumps(settings))
        return [installed("mediamtx"), file]

    @property
    def url(self):
        return f"rtsp://door:{PASSWORD}@127.0.0.1:{self.port}/front"

    def start(self):
        super().start()
        self._filming = threading.Thread(target=self._film, args=[self.process])
        self._filming.start()
        return self

    def kill(self):
        super().kill()
        self._filming.join()

    def _film(self, server, rate=10):
        address, options = f"rtsp://127.0.0.1:{self.port}/front", {"rtsp_transport": "tcp"}
        with suppress(av.FFmpegError), av.open(address, "w", "rtsp", options, timeout=5) as out:
            stream, start = video_stream(out, self.view.size, rate), time.monotonic()
            while server.poll() is None:
                frame = av.VideoFrame.from_image(alive(self.view))
                frame.pts = int((time.monotonic() - start) * rate)
                out.mux(stream.encode(frame))
                time.sleep(max(0, start + (frame.pts + 1.01) / rate - time.monotonic()))


class DoorProcess:
    """`heagg door --json`, whose events a test awaits in order."""

    def __init__(self, folder, *words, **environment):
        self._out, self._errors, self._awaited = folder / "events", folder / "errors", 0
        command = [sys.executable, "-m", "heagg", "door", *map(str, words), "--json"]
        settings = {**os.environ, **{name: str(value) for name, value in environment.items()}}
        with self._out.open("w") as out, self._errors.open("w") as errors:
            self.process = subprocess.Popen(
                command, env=settings, stdin=subprocess.PIPE, stdout=out, stderr=errors, text=True
            )

    @property
    def events(self):
        lines = self._out.read_text().split("\n")[:-1]
        return [f"{each['event']} {each['detail']}".strip() for each in map(json.loads, lines)]

    @property
    def errors(self):
        return self._errors.read_text()

    def reports(self, event):
        def has_come():
            assert self.process.poll() is None, self.errors
            return event in self.events[self._awaited :]

        wait_until(has_come, f"the door reports {event!r}")
        self._awaited = self.events.index(event, self._awaited) + 1

    def close(self):
        kill_with_children(self.process)
        self.process.stdin.close()
        print(self.events, self.errors)  # for a test that fails
