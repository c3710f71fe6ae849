"""The guide, followed with dlib's vectors, and with SFace standing in for a stronger network."""

import shutil
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
from click.testing import CliRunner

from heagg import Admin, Terminal
from heagg.cli import main
from heagg.faces.networks.model_files import SFACE, read_model
from tests.docs.pages import blocks, commands

VECTORS, LABELS, NETWORK = map(commands, blocks("docs/guides/own-embeddings.md", "sh"))


def heagg(*words, status=0):
    result = CliRunner().invoke(main, list(map(str, words)))
    assert result.exit_code == status, (words, result.output)
    return result.output


@pytest.fixture
def dlib(shared_data, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    with np.load(shared_data / "other-networks.npz") as arrays:
        vectors, names = arrays["dlib"], arrays["person"]
    np.save("vectors.npy", vectors[:300, 0])
    for array, labels, part in [
        ("labelled.npy", "names.txt", np.s_[:300]),
        ("others.npy", "other-names.txt", np.s_[300:]),
    ]:
        np.save(array, vectors[part].reshape(-1, 128))
        Path(labels).write_text("\r\n".join(names[part].repeat(2)) + "\r\n\r\n", "utf-8-sig")
    Path("members").mkdir()
    for number in range(300, 320):
        np.save(f"members/{number}.npy", vectors[number, 0])
    clearest = 300 + np.linalg.norm(vectors[300:320, 0] - vectors[300:320, 1], axis=1).argmin()
    np.save("visitor.npy", vectors[clearest, 1])
    return vectors


def test_from_vectors(dlib, faces):
    script = "import sys; sys.modules['torch'] = None; from heagg.cli import main; main()"
    subprocess.run([sys.executable, "-c", script, *VECTORS[0]], check=True)
    for words in VECTORS[1:]:
        heagg(*words)
    terminal = Terminal.open()
    accepted = [terminal.verify("lab", face, encrypted=False).accepted for face in dlib[300:, 1]]
    assert sum(accepted[:20]) >= 10
    assert sum(accepted[20:]) <= 1
    photo = faces / "strangers" / "Thalia_0001.jpg"
    assert "fitted to vectors" in heagg("verify", "lab", photo, status=2)
    refused = heagg("enroll", "lab", "visitor.npy", "--descriptors", "sface", status=2)
    assert "another network" in refused


def test_with_labels(dlib):
    fitted, _, evaluated = (heagg(*words) for words in LABELS)
    assert "of members' visits rejected" in fitted
    assert "300 people" in evaluated
    heagg("calibrate", "others.npz", "--model", "better.heagg", "-o", "site.heagg")
    heagg("audit", "others.npz", "--model", "site.heagg", "--quick", "--only", "accuracy")
    assert "holds descriptors of network" in heagg("evaluate", "others.npz", status=2)


def test_from_a_network(faces, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    Path("net.onnx").write_bytes(read_model(SFACE))
    shutil.copytree(faces / "strangers", "photos")
    shutil.copytree(faces / "members" / "Al_Gore", "staff/Al")
    heagg(*NETWORK[0], "--mean", 0, "--std", 1)
    heagg(*NETWORK[1])
    heagg("verify", "office", faces / "visits" / "Al_Gore")
    heagg(
        "verify",
        "office",
        min((faces / "visits").iterdir(), key=lambda p: p.name == "Al_Gore"),
        status=1,
    )
    np.save("own.npy", Admin.open().describer("office").describe(min(Path("photos").iterdir())))
    assert "--descriptors model" in heagg("enroll", "office", "own.npy", status=2)
    heagg("enroll", "office", "own.npy", "--descriptors", "model")


@pytest.mark.parametrize(
    ("change", "cause"),
    [
        (lambda rows: rows[:10], "people"),
        (lambda rows: rows[0], "one row for each"),
        (lambda rows: np.where(np.arange(300)[:, None] == 7, np.nan, rows), "row 7"),
        (lambda rows: rows[:1].repeat(300, 0), "people"),
        (lambda rows: rows.astype(object), "pickled"),
    ],
)
def test_unusable_vectors_are_named_with_their_cause(dlib, change, cause):
    np.save("bad.npy", change(dlib[:300, 0]))
    assert cause in heagg("fit", "bad.npy", "-o", "my.heagg", status=2)
    assert not Path("my.heagg").exists()


def test_people_who_repeat_with_no_labels_are_not_taken_for_lookalikes(dlib):
    assert "--labels" in heagg("fit", "labelled.npy", "-o", "my.heagg", status=2)


def test_labels_must_fit_the_rows(dlib):
    refused = heagg("fit", "vectors.npy", "--labels", "names.txt", "-o", "my.heagg", status=2)
    assert "names.txt has 600 labels" in refused
