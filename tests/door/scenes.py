"""What a camera sees, and pages served in this process or by a command."""

import io
import json
import os
import subprocess
import sys
import threading
from contextlib import contextmanager

import urllib3
from PIL import Image

from heagg.pages.launch import listen, server_for, site_at
from tests.service.harness.processes import PATIENCE, kill_with_children

SIDE = 480


def scene(photo=None):
    """A portrait that fills the camera's frame, or an empty wall."""
    if photo is None:
        return Image.new("RGB", (SIDE, SIDE), (170, 180, 185))
    with Image.open(photo) as image:
        return image.convert("RGB").resize((SIDE, SIDE), Image.Resampling.BICUBIC)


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
def running(*words, **environment):
    command = [sys.executable, "-m", "heagg", *map(str, words), "--port", "0", "--json"]
    settings = {**os.environ, **{name: str(value) for name, value in environment.items()}}
    with subprocess.Popen(command, env=settings, stdout=subprocess.PIPE) as process:
        try:
            yield process, json.loads(process.stdout.readline())["link"]
        finally:
            kill_with_children(process)


def ask(link, name, body=b""):
    """What a page would be told."""
    address, secret = link.split("#")
    options = {"body": body, "headers": {"Authorization": f"Bearer {secret}"}, "timeout": PATIENCE}
    return urllib3.request("POST", f"{address}api/{name}", **options).json()
