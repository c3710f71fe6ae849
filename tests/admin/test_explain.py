import json

import numpy as np
import pytest
from click.testing import CliRunner
from PIL import Image, ImageFilter

from heagg.cli import main
from heagg.codes.network import unit
from heagg.errors import InputError, NotFoundError

ADA = "member-0003"


def test_it_agrees_with_the_terminal_and_its_promise_is_kept(admin, terminal, people, cast):
    lab = "lab"
    for group, size in (lab, 16), ("roomy", 1):
        admin.enroll(group, cast(range(16)), descriptors="sface", members_per_code=size)
    causes = []
    for share in np.linspace(0, 1, 41):
        face = unit((1 - share) * people[3, 3] + share * people[50, 0])
        found, decision = admin.explain(lab, ADA, face), terminal.verify(lab, face, encrypted=False)
        assert found.accepted == decision.accepted == (found.score >= 0.5)
        if found.cause == "crowded code":
            assert terminal.verify("roomy", face, encrypted=False).accepted
        causes.append(found.cause)
    assert list(dict.fromkeys(causes)) == ["none", "crowded code", "different look"]
    assert "Make sure that it shows them" in found.advice[0]


def test_a_poor_photo_is_blamed_on_the_side_that_it_is_on(admin, people):
    clear, faint = unit(people[0, 0]) * 12, unit(people[0, 1] + 2 * people[1, 0]) * 9.2
    admin.enroll("a", {"ada": clear}, descriptors="sface")
    admin.enroll("b", {"ada": faint}, descriptors="sface")
    assert admin.explain("a", "ada", faint).cause == "new photo"
    assert admin.explain("b", "ada", clear).cause == "enrolled photos"


def test_someone_else_among_the_enrolled_photos_is_pointed_out(admin, people):
    photos = [people[0, 0], *people[1, :4]]
    admin.enroll("lab", {"ada": photos}, descriptors="sface", vouch="ada")
    assert "one of them" in admin.explain("lab", "ada", people[0, 1]).summary


def test_a_member_is_explained_with_their_own_badge(admin, people):
    faces, badges = {"ada": people[0, :3], "bob": people[1, :3]}, {"ada": "17", "bob": "18"}
    admin.enroll("lab", faces, descriptors="sface", badges=badges)
    assert admin.explain("lab", "ada", people[0, 3]).accepted
    assert not admin.explain("lab", "bob", people[0, 3]).accepted


def test_a_matching_face_outside_its_dates_is_no_fault_of_the_photos(admin, lab, people):
    admin.schedule(lab, ADA, start="2060-01-01")
    found = admin.explain(lab, ADA, people[3, 0])
    assert (found.accepted, found.cause) == (False, "closed")
    assert found.summary.startswith("The face matches, but")


def test_a_refused_photo_is_explained_and_a_bad_file_is_an_error(admin, lab, faces, tmp_path):
    photo = Image.open(faces / "strangers" / "Thalia_0001.jpg")
    photo.filter(ImageFilter.GaussianBlur(6)).save(tmp_path / "a.jpg")
    shown = CliRunner().invoke(main, ["explain", lab, ADA, str(tmp_path / "a.jpg"), "--json"])
    found = json.loads(shown.stdout)
    assert (found["cause"], found["score"]) == ("new photo", None)
    assert "blurred" in found["summary"]
    with pytest.raises(InputError, match="does not exist"):
        admin.explain(lab, ADA, tmp_path / "missing.jpg")
    with pytest.raises(NotFoundError):
        admin.explain(lab, "nobody", photo)
