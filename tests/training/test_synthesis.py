import shutil

import numpy as np
import onnx
import pytest
import torch
from PIL import Image

from heagg import Admin, Terminal
from heagg.client.home import Home
from heagg.errors import ModelError, PhotoError
from heagg.faces.networks.generator import Generator
from heagg.faces.pairs import read_pairs
from heagg.federated.founding import found
from heagg.federated.simulation import simulate
from heagg.terminal.synthesis import CalibratedGenerator
from heagg.training.synthesis.network import Synthesis


def darkened(photo):
    """A spectrum in which red and blue change places, at half the brightness."""
    return Image.merge("RGB", Image.open(photo).split()[::-1]).point(lambda value: value // 2)


def write_pairs(folder, photos):
    for photo in photos:
        for side, image in {"source": darkened(photo), "visible": Image.open(photo)}.items():
            (folder / side / photo.stem).mkdir(parents=True)
            image.save(folder / side / photo.stem / "1.bmp")
    return folder


def write_generator(path, body):
    text = f"g (float[N, 3, 112, 112] x) => (float[N, C, H, W] y) {{ {body} }}"
    onnx.save(onnx.parser.parse_model(f'<ir_version: 10, opset_import: ["": 18]> {text}'), path)
    return path


RESTORING = """order = Constant<value_ints = [2, 1, 0]>()
    half = Gather<axis = 1>(x, order)
    y = Add(half, half)"""


@pytest.fixture(scope="module")
def strangers(faces):
    return sorted((faces / "strangers").glob("*.jpg"))


@pytest.fixture(scope="module")
def few(strangers, tmp_path_factory):
    return write_pairs(tmp_path_factory.mktemp("few"), strangers[:4])


def test_training_brings_other_peoples_faces_nearer_to_their_photos(
    run_heagg, few, strangers, tmp_path
):
    run_heagg("synthesis", "train", few, "--steps", 8, "--batch", 2, "--identity", 0.1)
    others = write_pairs(tmp_path / "others", strangers[4:10])
    Image.new("RGB", (200, 200)).save(next(others.glob("source/*/*")))
    figures = run_heagg("synthesis", "evaluate", "generator.onnx", others, "--json")
    assert figures["synthesised"]["PSNR"]["value"] > figures["raw"]["PSNR"]["value"] + 1
    assert figures["raw"]["Rank-1"]["value"] == 5 / 6  # the faceless photo is a miss
    refusal = run_heagg("synthesis", "evaluate", "generator.onnx", few, status=2).stderr
    assert "was trained on 4 of its people" in refusal


def test_the_identity_loss_reaches_the_generator(few):
    pairs = read_pairs(few)
    sides = [
        torch.as_tensor(side[:1]).permute(0, 3, 1, 2) for side in (pairs.source, pairs.visible)
    ]
    gradients = []
    for identity in (0, 1):
        torch.manual_seed(0)
        (task := Synthesis(identity))(*sides).backward()
        gradients.append(task.generator.change.weight.grad)
    assert not torch.allclose(*gradients, rtol=0.1)


def test_sites_end_with_one_trained_generator(few):
    options = {"steps": 1, "batch": 1}
    federation = found(["a", "b"], "synthesis", rounds=1, options=options, trust_sites=True)
    pairs = read_pairs(few)
    sites, _ = simulate(federation, [pairs.select([0, 1]), pairs.select([2, 3])])
    first, second = (site.trained.generator.change.weight for site in sites)
    assert torch.equal(first, second)
    assert first.any()


def test_bad_pairs_and_generators_are_refused_by_name(run_heagg, few, tmp_path):
    def refusal(*arguments):
        return run_heagg("synthesis", *arguments, status=2).stderr

    assert "lacks the folders source and visible" in refusal("train", few / "source")
    person = next(shutil.copytree(few, tmp_path / "uneven").glob("source/*"))
    shutil.copy(person / "1.bmp", person / "2.bmp")
    assert f"{person.name} has 2 in source and 1 in visible" in refusal("train", "uneven")
    for body in ("y = GlobalMaxPool(x)", "y = Div(x, x)"):
        write_generator("bad.onnx", body)
        assert "bad.onnx is not a usable generator" in refusal("evaluate", "bad.onnx", few)


def test_a_terminal_verifies_through_a_calibrated_generator(
    run_heagg, faces, few, strangers, home, tmp_path
):
    generator = write_generator(tmp_path / "restoring.onnx", RESTORING)
    Admin.open().enroll("lab", {"Al": sorted((faces / "members" / "Al_Gore").iterdir())})
    visit = darkened(next((faces / "visits" / "Al_Gore").iterdir()))
    raw = Terminal.open().verify("lab", visit)
    assert "100 people, not 4" in run_heagg("synthesis", "use", generator, few, status=2).stderr

    run_heagg("synthesis", "use", generator, write_pairs(tmp_path / "pairs", strangers[:104]))
    terminal = Terminal.open()
    decision = terminal.verify("lab", visit)
    assert decision.accepted
    assert decision.inner_product > raw.inner_product
    assert not terminal.verify("lab", darkened(strangers[-1]))
    with pytest.raises(PhotoError, match="a photo is needed"):
        terminal.verify("lab", np.ones(128))

    CalibratedGenerator(Generator.load(generator), {terminal.models()[0].network_hash: 5}).install(
        Home(home)
    )
    assert not Terminal.open().verify("lab", visit)
    CalibratedGenerator(Generator.load(generator), {}).install(Home(home))
    with pytest.raises(ModelError, match="not calibrated"):
        Terminal.open().verify("lab", visit)
    (home / "synthesis").write_bytes((home / "synthesis").read_bytes()[1:])
    with pytest.raises(ModelError, match="damaged"):
        Terminal.open().verify("lab", visit)
    run_heagg("synthesis", "off")
    assert Terminal.open().verify("lab", visit).inner_product == raw.inner_product
