"""dlib's vectors have SFace's length, and under SFace's model they all look like one person."""

import numpy as np
import pytest
from click.testing import CliRunner

from heagg.cli import main
from heagg.errors import InputError


def test_a_vector_of_unknown_make_is_refused_with_both_ways_on(admin, people, tmp_path):
    np.save(tmp_path / "ada.npy", people[0, 0])
    refused = CliRunner().invoke(main, ["enroll", "lab", str(tmp_path / "ada.npy")])
    assert refused.exit_code == 2
    assert all(word in refused.stderr for word in ("ada.npy", "--descriptors sface", "heagg fit"))
    for source in people[0, 0], (tmp_path / "ada.npy").read_bytes():
        for word in None, "dlib":
            with pytest.raises(InputError, match="bare vector"):
                admin.enroll("lab", {"ada": source}, descriptors=word, skip_bad=True)
    assert admin.groups() == []


def test_a_list_of_undeclared_vectors_still_removes_its_leavers(admin, people):
    everyone = {"ada": people[0, 0], "bob": people[1, 0]}
    admin.enroll("lab", everyone, descriptors="sface")
    with pytest.raises(InputError, match="bare vector"):
        admin.enroll("lab", {"ada": people[0, 0]}, sync=True, descriptors=None)
    assert list(admin.members("lab")) == ["ada"]
