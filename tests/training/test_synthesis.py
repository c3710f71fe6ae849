import shutil

import numpy as np
import onnx
import pytest
import torch

from heagg import Admin, Terminal
from heagg.client.home import Home
from heagg.codes import Model, generate_people
from heagg.codes.network import unit
from heagg.errors import ModelError, PhotoError
from heagg.evaluation.sources import stranger_scores, tail_ratio
from heagg.faces.networks.generator import Generator
from heagg.faces.pairs import read_pairs
from heagg.terminal.synthesis import CalibratedGenerator
from heagg.training.synthesis.network import Synthesis, batches_of
from tests.training.spectrum import darkened, write_pairs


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


def test_the_identity_loss_reaches_the_generator(few):
    batch, gradients = batches_of(read_pairs(few), 1)(np.random.default_rng(0)), []
    for identity in (0, 1):
        torch.manual_seed(0)
        (task := Synthesis(identity))(*batch).backward()
        gradients.append(task.generator.change.weight.grad)
    assert not torch.allclose(*gradients, rtol=0.1)


def test_the_stretch_follows_how_much_higher_the_sources_strangers_score():
    model, rng = Model.default(), np.random.default_rng(0)
    enrolled, visible = generate_people(200, 2, rng).transpose(1, 0, 2)
    person, neighbour = np.arange(200), np.roll(enrolled, 1, axis=0)
    same, nearer, usual = stranger_scores(
        model, enrolled, person, visible, unit(visible + neighbour), visible
    )
    assert tail_ratio(same, usual, person) == 1
    stretch = tail_ratio(nearer, usual, person)
    assert (nearer >= 1).sum() > 100
    assert (nearer >= stretch).sum() <= (usual >= 1).sum() + 5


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

    def calibrated(stretches):
        CalibratedGenerator(Generator.load(generator), stretches).install(Home(home))
        return Terminal.open()

    network = Model.default().network_hash
    terminal = calibrated({network: 1.1})
    decision = terminal.verify("lab", visit)
    assert decision.accepted
    assert decision.inner_product > raw.inner_product
    assert not terminal.verify("lab", darkened(strangers[-1]))
    with pytest.raises(PhotoError, match="a photo is needed"):
        terminal.verify("lab", np.ones(128))

    assert not calibrated({network: 5}).verify("lab", visit)
    with pytest.raises(ModelError, match="not calibrated"):
        calibrated({}).verify("lab", visit)
    (home / "synthesis").write_bytes((home / "synthesis").read_bytes()[1:])
    with pytest.raises(ModelError, match="damaged"):
        Terminal.open().verify("lab", visit)
    run_heagg("synthesis", "off")
    assert Terminal.open().verify("lab", visit).inner_product == raw.inner_product
