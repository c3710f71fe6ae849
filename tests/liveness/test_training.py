"""Real faces, and spoofs made by washing them out and softening them as a print does."""

import json
import shutil
from functools import partial
from pathlib import Path

import numpy as np
import pytest
import torch
from click.testing import CliRunner
from PIL import Image

from heagg.cli import main
from heagg.errors import InputError
from heagg.federated.founding import found
from heagg.federated.simulation import simulate
from heagg.liveness import Detector
from heagg.liveness.presentations import LIVE, Presentations
from heagg.training.liveness.adaptation import Adapted, adapt_judge
from heagg.training.liveness.network import FEATURES, odds, texture_of, trained_judge
from heagg.training.liveness.training import train_detector, train_judge
from tests.liveness.networks import detector, washed_out

CENTRES = {"north": slice(0, 6), "south": slice(6, 12), "door": slice(12, 20)}


def labelled(folder):
    return "--live", str(folder / "live"), "--spoof", str(folder / "spoof")


@pytest.fixture(scope="module")
def data(portraits, tmp_path_factory):
    root = tmp_path_factory.mktemp("presentations")
    for centre, people in CENTRES.items():
        for photos in portraits[people]:
            live = shutil.copytree(photos[0].parent, root / centre / "live" / photos[0].parent.name)
            (spoof := root / centre / "spoof" / live.name).mkdir(parents=True)
            for photo in photos:
                with Image.open(photo) as image:
                    washed_out(image).save(spoof / photo.name)
    return root


@pytest.fixture(scope="module")
def trained(data):
    words = ["liveness", "train", *labelled(data / "north"), "-o", str(data / "d.onnx"), "--json"]
    told = json.loads(CliRunner().invoke(main, words, catch_exceptions=False).stdout)
    assert told["people"] == 6 and told["hter"]["value"] < 0.15
    return data / "d.onnx"


def evaluated(heagg, file, folder):
    return json.loads(heagg("liveness", "evaluate", file, *labelled(folder), "--json").stdout)


def test_a_trained_detector_tells_other_people_apart(heagg, data, trained):
    shutil.copytree(data / "door", "door")
    Image.new("RGB", (200, 200)).save("door/spoof/blank.png")
    rates = evaluated(heagg, trained, Path("door"))
    assert rates["hter"]["value"] < 0.1 and rates["auc"]["value"] > 0.97
    assert (rates["live"], rates["refused_live"], rates["refused_spoofs"]) == (24, 0, 1)


def test_no_errors_among_few_people_are_not_shown_as_certainty(heagg, data, trained):
    Detector.load(trained).at_threshold(100).save("strict.onnx")
    lines = heagg("liveness", "evaluate", "strict.onnx", *labelled(data / "north")).stdout
    (apcer,) = (line for line in lines.splitlines() if line.startswith("APCER"))
    assert apcer.endswith(" 0.00%  (too few people for an interval)")


def test_the_export_scores_as_pytorch_does(trained, portraits):
    loaded, photo = Detector.load(trained), portraits[-1][0]
    features = texture_of(photo)
    assert features.flags.owndata  # or memory would grow with the number of photos
    expected = odds(trained_judge(loaded), features[None])[0]
    assert loaded.score(photo) == pytest.approx(expected, abs=1e-3)


def test_each_photo_gets_one_thread_and_the_caller_its_own_back(data, monkeypatch, request):
    request.addfinalizer(partial(torch.set_num_threads, torch.get_num_threads()))
    torch.set_num_threads(3)

    def texture_of(photo):
        raise RuntimeError(f"{torch.get_num_threads()} thread")

    monkeypatch.setattr("heagg.training.liveness.training.texture_of", texture_of)
    with pytest.raises(RuntimeError, match=r"^1 thread"):
        train_detector(Presentations.listed([data / "north/live"], [data / "north/spoof"]))
    assert torch.get_num_threads() == 3


def test_calibration_mends_a_threshold(heagg, data, trained):
    Detector.load(trained).at_threshold(100).save("strict.onnx")
    assert evaluated(heagg, "strict.onnx", data / "door")["bpcer"]["value"] == 1
    heagg("liveness", "calibrate", "strict.onnx", *labelled(data / "south"), "-o", "fit.onnx")
    assert evaluated(heagg, "fit.onnx", data / "door")["hter"]["value"] < 0.1


def test_photos_that_cannot_teach_are_refused(heagg, data, tmp_path):
    live, spoof = data / "north/live", data / "north/spoof"
    one = shutil.copytree(next(live.iterdir()), tmp_path / "one" / "ada").parent
    (tmp_path / "empty").mkdir()
    (tmp_path / "text").mkdir()
    for name in "ab":
        (tmp_path / "text" / name).write_text("no photo")
    for path, cause in (
        (one, "two people or more"),
        (spoof, "two kinds of presentation"),
        ("empty", "there is no photo"),
        ("absent", "does not exist"),
        ("text", "is not an image"),
    ):
        result = heagg("liveness", "train", "--live", path, "--spoof", spoof, "-o", "d.onnx")
        assert result.exit_code == 2 and cause in result.stderr


def test_no_detector_is_written_that_only_guesses(heagg, data, trained, tmp_path):
    live = data / "north/live"
    for command in (["train"], ["calibrate", trained]):
        same = shutil.copytree(live, tmp_path / command[0])
        result = heagg("liveness", *command, "--live", live, "--spoof", same, "-o", "d.onnx")
        assert "cannot tell" in result.stderr and not (tmp_path / "d.onnx").exists()


def test_the_adapt_command(heagg, data, trained, tmp_path):
    refused = heagg("liveness", "adapt", trained, data / "door/spoof", "-o", "a.onnx")
    assert refused.exit_code == 2 and "two distinct kinds" in refused.stderr
    detector(tmp_path).save("foreign.onnx")
    assert "calibrate" in heagg("liveness", "adapt", "foreign.onnx", data, "-o", "a.onnx").stderr

    assert heagg("liveness", "adapt", trained, data / "door", "-o", "a.onnx").exit_code == 0
    before, after = Detector.load(trained), Detector.load("a.onnx")
    changes = [after.score(photo) - before.score(photo) for photo in data.glob("door/*/*/*")]
    assert min(changes) < -0.01 and max(changes) < 1e-4
    assert after.notes == before.notes


def camera(live=100, spoofs=100, shift=0.0, attack=slice(0, 20), seed=0):
    """Features that an attack lowers by 1, and that another camera moves by `shift`."""
    features = np.random.default_rng(seed).normal(0, 0.5, (live + spoofs, FEATURES))
    features[:, attack] += shift
    features[live:, attack] -= 1
    kinds = np.array([LIVE] * live + ["print"] * spoofs)
    return Presentations(features.astype(np.float32), np.arange(len(kinds)).astype(str), kinds)


@pytest.fixture(scope="module")
def judge():
    return train_judge(camera(400, 400, seed=1))[0]


def passed(judge, faces, threshold=0):
    """The shares of live faces and of spoofs."""
    passes = odds(judge, faces.values) >= threshold
    return passes[faces.live].mean(), passes[~faces.live].mean()


def test_centres_learn_each_other_s_attacks():
    attacks = slice(0, 20), slice(20, 40)
    centres = [camera(300, 300, attack=each, seed=n) for n, each in enumerate(attacks)]
    unseen = camera(attack=attacks[1], seed=9)
    assert passed(train_judge(centres[0])[0], unseen)[1] > 0.8
    shared, threshold = simulate(found(["a", "b"], "pad"), centres)[0][0].trained
    live, spoofs = passed(shared, unseen, threshold)
    assert live > 0.9 and spoofs < 0.1


@pytest.mark.parametrize(("shift", "attended"), [(0.7, False), (-0.7, True)])
def test_adaptation_follows_a_camera_that_sees_few_spoofs(judge, shift, attended):
    test = camera(shift=shift, seed=2)
    live, spoofs = passed(judge, test)
    assert live - spoofs < 0.3
    adapted = adapt_judge(judge, camera(200, 20, shift).values)
    assert (adapted.weigh.weight == judge.weigh.weight).all()
    assert (adapted.norm.weight != judge.norm.weight).any()
    live, spoofs = passed(Adapted(judge, adapted, 0, attended), test)
    assert live > 0.95 and spoofs < 0.05


def test_no_run_of_spoofs_gets_a_spoof_accepted(judge):
    spoofs, test = camera(0, 200).values, camera(seed=2)
    for run in (spoofs, spoofs[:1].repeat(50, axis=0), spoofs[:1]):
        with pytest.raises(InputError, match="two distinct kinds"):
            adapt_judge(judge, run)
    # Among still worse spoofs, ordinary ones look live.
    fooled = adapt_judge(judge, np.concatenate([spoofs, camera(0, 200, shift=-1).values]))
    assert passed(Adapted(judge, fooled, 0, attended=True), test)[1] > 0.9
    assert passed(Adapted(judge, fooled, 0, attended=False), test) == (1, 0)
