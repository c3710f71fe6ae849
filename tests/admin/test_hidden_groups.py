"""A server that stops showing a group gains nothing by it."""

from contextlib import closing

import numpy as np
import pytest

from heagg.admin.admin import Admin
from heagg.client.connection import Connection
from heagg.client.home import Home
from heagg.codes import generate_people
from heagg.errors import NotFoundError, ProtocolError
from heagg.service import Service
from heagg.store import Database

ADA, GRACE = generate_people(2, 1, np.random.default_rng(0))


@pytest.fixture
def admin_without_lab(tmp_path):
    with closing(Database(tmp_path / "heagg.db")) as database:
        server = Service(database)
        admin = Admin(Connection.to(server, Home(tmp_path / "admin")))
        for group in ("lab", "office"):
            admin.enroll(group, {"ada": ADA, "grace": GRACE}, descriptors="sface", far=1e-5)
        server.delete("lab", server.groups()[0].version)
        yield admin


def test_a_join_does_not_make_it_anew_with_default_settings(admin_without_lab):
    with pytest.raises(ProtocolError, match="does not show 'lab'"):
        admin_without_lab.enroll("lab", {"ada": ADA}, descriptors="sface")


def test_a_leaver_is_removed_elsewhere_and_the_gap_is_reported(admin_without_lab):
    with pytest.raises(ProtocolError, match=r"(?s)does not show 'lab'.*office: removed ada"):
        admin_without_lab.remove_everywhere("ada")
    assert list(admin_without_lab.members("office")) == ["grace"]


def test_deleting_a_group_makes_the_machine_stop_expecting_it(admin_without_lab):
    admin = admin_without_lab
    with pytest.raises(NotFoundError):
        admin.delete("lab")
    assert admin.remove_everywhere("ada") == {"office": ["ada"]}
    admin.delete("office")
    assert admin.enroll("office", {"ada": ADA}, descriptors="sface").added == ["ada"]
