"""The kiosk: a page that is a door's camera and screen."""

import secrets

from PIL.Image import Image

from heagg.client.home import Home
from heagg.door.attempts import Door
from heagg.errors import InputError
from heagg.faces.photo import open_photo
from heagg.files import write_atomically
from heagg.pages.site import Call, Page

MAX_FRAME_BYTES = 2**20
_LARGEST_FRAME = 960  # pixels on the long side


def door_page(door: Door, title: str) -> Page:
    key = _lasting_key()
    calls = {
        "start": Call(lambda *_: {"title": title, "key": key}),
        "frame": Call(lambda _, frame: door.see(_decoded(frame)), MAX_FRAME_BYTES),
    }
    return Page("kiosk", calls, key)


def _lasting_key() -> str:
    """Give the stored key with which an open page works out the secret after a restart."""
    file = Home.at(None).file("kiosk.key")
    if not file.exists() or not file.stat().st_size:
        write_atomically(file, secrets.token_hex().encode())
    return file.read_text()


def _decoded(frame: bytes) -> Image:
    if not frame.startswith(b"\xff\xd8\xff"):
        raise InputError("a frame must be a JPEG")
    try:
        with open_photo(frame) as photo:
            return photo.view(photo.corners, min(1, _LARGEST_FRAME / photo.size.max()))
    except InputError as error:
        raise InputError(f"a frame {error}") from None
