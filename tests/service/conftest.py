import uuid
from contextlib import ExitStack, closing

import pytest

from tests.service.harness.postgres import Cluster
from tests.service.harness.sites import Site


@pytest.fixture(scope="session")
def cluster():
    with closing(Cluster()) as private:
        yield private.start()


@pytest.fixture(scope="module", params=["sqlite", "postgresql"])
def new_database(request, tmp_path_factory):
    if request.param == "postgresql":
        return request.getfixturevalue("cluster").new_database
    return lambda: tmp_path_factory.mktemp("database") / f"{uuid.uuid4().hex}.db"


@pytest.fixture
def closed_after():
    with ExitStack() as stack:
        yield lambda thing: stack.enter_context(closing(thing))


@pytest.fixture
def open_site(tmp_path, closed_after):
    def start(database=tmp_path / "heagg.db", *options, token=None, **settings):
        return closed_after(Site(tmp_path, database, *options, **settings)).open(token)

    return start


@pytest.fixture(scope="module")
def site(new_database, tmp_path_factory):
    """Two workers, shared by a file's tests. Each test uses groups and terminals of its own."""
    with closing(Site(tmp_path_factory.mktemp("site"), new_database(), workers=2)) as shared:
        shared.open().enroll("lab", range(8))
        yield shared


@pytest.fixture(scope="module")
def small_site(tmp_path_factory):
    """One worker on SQLite, for what does not depend on the database."""
    folder = tmp_path_factory.mktemp("site")
    with closing(Site(folder, folder / "heagg.db")) as shared:
        shared.open().enroll("lab", range(8))
        yield shared
