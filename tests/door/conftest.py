from contextlib import ExitStack, closing

import pytest

from heagg import Admin, Terminal
from heagg.door.attempts import Door
from heagg.door.backoff import BackOff
from heagg.door.events import Controller
from tests.door.scenes import Clock, scene
from tests.service.harness.sites import Site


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
def events():
    return []


@pytest.fixture
def new_door(tmp_path, clock, opened, complaints, events):
    class Lock(Controller):
        def unlock(self, badge):
            opened.append(clock.now)

    def make(lock=None, groups=("lab",), **settings):
        back_off, controllers = BackOff(tmp_path / "rejections", clock), [lock or Lock()]
        wiring, settings = (
            (controllers, events.append, complaints.append),
            {"clock": clock, **settings},
        )
        return Door(Terminal.open(), groups, back_off, *wiring, **settings)

    return make


@pytest.fixture
def site(enter, tmp_path, ada_photos):
    """A real server with the group "lab", and a terminal installed in `tmp_path / "front"`."""
    site = enter(closing(Site(tmp_path, tmp_path / "server.db"))).open()
    site.admin.enroll("lab", {"ada": ada_photos})
    site.door("front", "lab")
    return site
