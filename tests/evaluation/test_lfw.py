import tarfile

import numpy as np
from click.testing import CliRunner

from heagg.cli import main
from heagg.codes.network import unit
from heagg.faces import DescriptorSet


def embed(folder):
    return CliRunner().invoke(main, ["embed", str(folder), "--lfw", "-o", f"{folder}/lfw.npz"])


def test_the_archive_gives_the_published_descriptors_and_halves(faces, lfw, tmp_path):
    assert "lfw.tgz cannot be read: No such file" in embed(tmp_path).stderr
    with tarfile.open(path := tmp_path / "lfw.tgz", "w:gz") as archive:
        for person in sorted((faces / "members").iterdir())[:4]:
            archive.add(person, f"lfw/{person.name}")
    whole = path.read_bytes()
    path.write_bytes(whole[: len(whole) // 2])
    assert "it is damaged" in embed(tmp_path).stderr

    path.write_bytes(whole)
    assert embed(tmp_path).exit_code == 0
    made = DescriptorSet.load(tmp_path / "lfw.npz")
    rows = [np.flatnonzero(lfw["photo"] == photo)[0] for photo in made.photo]
    assert len(rows) == 12
    assert (made.person == lfw["person"][rows]).all()
    assert (made.test == lfw["test"][rows]).all()
    assert np.vecdot(unit(made.descriptors), lfw["descriptors"][rows]).min() > 0.8
