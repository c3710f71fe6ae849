from contextlib import ExitStack

import pytest

from heagg import Admin, Terminal
from heagg.door.attempts import Door
from heagg.door.backoff import BackOff
from tests.door.scenes import Clock, scene


@pytest.fixture
def enter():
    with ExitStack() as stack:
        yield stack.enter_context


@pytest.fixture(scope="session")
def ada_photos(faces):
    return sorted((faces / "members" / "Al_Gore").iterdir())


@pytest.fixture(scope="session")
def ada(faces):
    """Another photo than those enrolled."""
    return scene(min((faces / "visits" / "Al_Gore").iterdir()))


@pytest.fixture(scope="session")
def stranger(faces):
    return scene(faces / "strangers" / "Thalia_0001.jpg")


@pytest.fixture
def lab(ada_photos):
    Admin.open().enroll("lab", {"ada": ada_photos})


@pytest.fixture
def clock():
    return Clock()


@pytest.fixture
def opened():
    """One entry for each time that the lock opened."""
    return []


@pytest.fixture
def complaints():
    return []


@pytest.fixture
def new_door(tmp_path, clock, opened, complaints):
    def make(terminal=None, lock=lambda: opened.append(clock.now)):
        back_off = BackOff(tmp_path / "rejections", clock)
        return Door(terminal or Terminal.open(), "lab", back_off, lock, complaints.append, clock)

    return make
