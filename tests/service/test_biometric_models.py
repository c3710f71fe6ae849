"""A model that holds face templates reaches a terminal only by the administrator's statement."""

from copy import replace

import pytest

from heagg.codes import Model
from heagg.errors import InputError
from tests.service.harness.sites import face, people


def test_no_way_of_granting_a_marked_model_skips_the_statement(small_site):
    site, admin, shipped = small_site, small_site.admin, Model.default()
    marked = Model.assemble(replace(shipped.network, holds_templates=True), shipped.calibration)
    admin.enroll("vault", people([1, 2]), descriptors="model", model=marked)
    site.door("lobby", "lab")
    for grant in (
        lambda: site.door("inner", "vault"),
        lambda: admin.terminals.change("lobby", ["lab", "vault"]),
        lambda: admin.migrate("lab", model=marked),
    ):
        with pytest.raises(InputError, match="holds the face templates"):
            grant()
    assert [(each.name, each.groups) for each in admin.terminals.all()] == [("lobby", ("lab",))]
    assert not (site.folder / "inner.json").exists()

    assert site.door("inner", "vault", trust_with_faces=True).verify("vault", face(1)).accepted
    admin.terminals.change("lobby", trust_with_faces=True)
    admin.migrate("lab", model=marked)
