import pytest

from tests.door.conftest import (
    ada,
    ada_photos,
    clock,
    complaints,
    enter,
    events,
    lab,
    new_door,
    opened,
    site,
    stranger,
)
from tests.pages.browser import chromium

__all__ = [
    "ada",
    "ada_photos",
    "clock",
    "complaints",
    "enter",
    "events",
    "lab",
    "new_door",
    "opened",
    "site",
    "stranger",
]


@pytest.fixture(scope="module")  # Playwright's event loop must not outlive this file's tests
def browser(tmp_path_factory):
    with chromium(tmp_path_factory.mktemp("camera")) as running:
        yield running
