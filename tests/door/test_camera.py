import itertools
import math
import struct
import threading
import time
from contextlib import suppress
from functools import partial
from http.server import BaseHTTPRequestHandler, SimpleHTTPRequestHandler, ThreadingHTTPServer
from types import SimpleNamespace

import numpy as np
import pytest
from PIL import Image

from heagg.door import feed
from heagg.door.camera import parse_source, read_frames
from heagg.door.events import CameraError
from tests.door.equipment import PASSWORD
from tests.door.scenes import encoded, recording, scene
from tests.service.harness.processes import wait_until


@pytest.fixture
def mjpeg():
    """A camera's web server, whose picture grows lighter."""

    class Handler(BaseHTTPRequestHandler):
        def do_GET(self):
            self.send_response(200)
            self.send_header("Content-Type", "multipart/x-mixed-replace; boundary=frame")
            self.end_headers()
            with suppress(OSError):
                for number in itertools.count():
                    jpeg = encoded(Image.new("RGB", (64, 48), (number % 256,) * 3))
                    head = f"--frame\r\nContent-Type: image/jpeg\r\nContent-Length: {len(jpeg)}"
                    self.wfile.write(f"{head}\r\n\r\n".encode() + jpeg + b"\r\n")
                    time.sleep(0.02)

    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server:
        threading.Thread(target=server.serve_forever, args=[0.02]).start()
        yield f"http://door:{PASSWORD}@127.0.0.1:{server.server_port}/stream?password={PASSWORD}"
        server.shutdown()


def test_frames_that_queued_up_during_a_stall_are_not_used(mjpeg, monkeypatch):
    monkeypatch.setenv("no_proxy", "127.0.0.1")
    frames = read_frames(parse_source(mjpeg), 5)
    assert next(frames)[1].shape == (48, 64, 3)
    later = time.monotonic
    monkeypatch.setattr(time, "monotonic", lambda: later() + 30)
    with pytest.raises(CameraError, match=r"camera at 127.0.0.1:\d+ come \d+ s late"):
        next(frames)


def test_a_busy_door_gets_the_newest_frame(mjpeg, monkeypatch):
    monkeypatch.setenv("no_proxy", "127.0.0.1")
    read, seen = [], []

    def counted(*given):
        for frame in itertools.islice(read_frames(*given), 6):
            yield frame
            read.append(frame[1])
        threading.Event().wait()

    def see(image, taken):
        seen.append(np.asarray(image))
        wait_until(lambda: len(read) == 6, "more frames have come")
        if np.array_equal(seen[-1], read[-1]):
            raise KeyboardInterrupt

    monkeypatch.setattr(feed, "read_frames", counted)
    with pytest.raises(KeyboardInterrupt):
        feed.follow(SimpleNamespace(clock=time.monotonic, see=see), mjpeg)
    assert len(seen) <= 2


def test_a_recording_behind_a_url_is_no_camera(tmp_path, enter, monkeypatch):
    monkeypatch.setenv("no_proxy", "127.0.0.1")
    recording(tmp_path / "clip.mkv", (scene(), 1))
    handler = partial(SimpleHTTPRequestHandler, directory=tmp_path)
    server = enter(ThreadingHTTPServer(("127.0.0.1", 0), handler))
    threading.Thread(target=server.handle_request, daemon=True).start()
    with pytest.raises(CameraError, match="no live stream"):
        next(read_frames(f"http://127.0.0.1:{server.server_port}/clip.mkv", 5))


@pytest.mark.parametrize("turns", [1, 2, 3])
def test_a_phone_s_video_is_turned_upright(tmp_path, ada, turns):
    upright = ada.crop((80, 0, 400, 480))
    shot = upright.rotate(90 * turns, expand=True), 0.2
    path = recording(tmp_path / "phone.mp4", shot, take=lambda image: image)
    cos, sin = (round(2**16 * f(turns * math.pi / 2)) for f in (math.cos, math.sin))
    data = path.read_bytes()
    at = data.index(b"tkhd") + 44  # the track's matrix, which says how far to turn it clockwise
    path.write_bytes(data[:at] + struct.pack(">5i", cos, sin, 0, -sin, cos) + data[at + 20 :])
    _, pixels = next(read_frames(path, 5))
    assert pixels.shape == (480, 320, 3)
    assert np.abs(pixels - np.asarray(upright, float)).mean() < 5
