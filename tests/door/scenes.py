"""What a camera sees, and pages served in this process or by a command."""

import io
import itertools
import json
import os
import subprocess
import sys
import threading
from contextlib import contextmanager

import av
import urllib3
from PIL import Image, ImageChops

from heagg.pages.launch import listen, server_for, site_at
from tests.service.harness.processes import PATIENCE, kill_with_children

SIDE, TAKES = 480, 61
_moments = itertools.count()


def scene(photo=None):
    """A portrait that fills the camera's frame, or an empty wall."""
    if photo is None:
        return Image.new("RGB", (SIDE, SIDE), (170, 180, 185))
    with Image.open(photo) as image:
        return image.convert("RGB").resize((SIDE, SIDE), Image.Resampling.BICUBIC)


def alive(image):
    """As a camera sees it: swaying by a few pixels, and the same only after TAKES frames."""
    across, down = divmod(next(_moments) % TAKES, 8)
    moved = ImageChops.offset(image, 2 * across - 8, 2 * down - 8)
    moved.paste((0, 20 * across, 20 * down), (0, 0, 24, 24))  # an empty wall changes too
    return moved


def video_stream(container, size, rate):
    stream = container.add_stream("libx264", rate, {"preset": "ultrafast", "tune": "zerolatency"})
    codec = stream.codec_context
    (codec.width, codec.height), codec.gop_size, codec.thread_count = size, rate, 1
    return stream


def recording(path, *shots, rate=10, take=alive, bits=0):
    """An H.264 file. Each shot is a picture and its seconds. `bits` is its rate, if it has one."""
    with av.open(path, "w") as container:
        stream = video_stream(container, shots[0][0].size, rate)
        stream.codec_context.bit_rate = bits
        for image, seconds in shots:
            for _ in range(round(rate * seconds)):
                container.mux(stream.encode(av.VideoFrame.from_image(take(image))))
        container.mux(stream.encode())
    return path


def encoded(image, kind="JPEG", **options):
    file = io.BytesIO()
    image.save(file, kind, **{"quality": 90, **options})
    return file.getvalue()


class Clock:
    """It stands still, so a screen stays until the test moves on, however slow the machine."""

    now = 0.0

    def __call__(self):
        return self.now


@contextmanager
def served(page):
    with listen(0) as listener:
        site = site_at(listener, page)
        server = server_for(site)
        thread = threading.Thread(target=server.run, args=[[listener]])
        thread.start()
        try:
            yield site
        finally:
            server.should_exit = True
            thread.join()


@contextmanager
def running(*words, port=0, **environment):
    command = [sys.executable, "-m", "heagg", *map(str, words), "--port", str(port), "--json"]
    settings = {**os.environ, **{name: str(value) for name, value in environment.items()}}
    with subprocess.Popen(command, env=settings, stdout=subprocess.PIPE) as process:
        try:
            yield (
                process,
                next(each["link"] for each in map(json.loads, process.stdout) if "link" in each),
            )
        finally:
            kill_with_children(process)


def ask(link, name, body=b""):
    """What a page would be told."""
    address, secret = link.split("#")
    options = {"body": body, "headers": {"Authorization": f"Bearer {secret}"}, "timeout": PATIENCE}
    return urllib3.request("POST", f"{address}api/{name}", **options).json()
