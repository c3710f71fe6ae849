import json
import pickle
import subprocess
import sys

import onnx
import pytest
from PIL import Image

from heagg import Admin, Terminal
from heagg.errors import InputError, ModelError
from heagg.faces import Describer
from heagg.faces.detection import finder
from heagg.service import Service
from heagg.terminal.spoof_check import use_detector
from tests.liveness.networks import detector, network, printed, warmth


@pytest.fixture
def ada(portraits):
    Admin.open().enroll("lab", {"ada": portraits[0][:1]})
    return portraits[0][0]


@pytest.fixture
def guarded(ada, tmp_path):
    use_detector(detector(tmp_path))


def count_calls(monkeypatch, owner, name):
    calls, real = [], getattr(owner, name)
    monkeypatch.setattr(owner, name, lambda *given: calls.append(1) or real(*given))
    return calls


def test_a_print_opens_the_door_until_a_detector_is_in_use(ada, tmp_path, monkeypatch):
    unguarded = Terminal.open()
    assert not unguarded.checks_liveness
    assert unguarded.verify("lab", printed(ada))

    use_detector(detector(tmp_path))
    queries = count_calls(monkeypatch, Service, "query")
    for terminal in (Terminal.open(), pickle.loads(pickle.dumps(Terminal.open()))):
        assert terminal.checks_liveness is True
        for encrypted in (True, False):
            decision = terminal.verify("lab", printed(ada), encrypted=encrypted)
            assert (decision.accepted, decision.spoof, decision.score) == (False, True, 0)
        found = terminal.search(printed(ada))
        assert found == [] and found.spoof
    assert not queries

    looks = count_calls(monkeypatch, finder, "find_faces")
    decision = terminal.verify("lab", ada)
    assert decision.accepted and not decision.spoof
    assert len(queries) == len(looks) == 1
    assert decision.inner_product == unguarded.verify("lab", ada).inner_product


def test_an_open_terminal_goes_on_checking(guarded, ada):
    terminal = Terminal.open()
    terminal.prepare("lab")
    use_detector(None)
    assert terminal.checks_liveness and terminal.verify("lab", printed(ada)).spoof
    assert not Terminal.open().checks_liveness


def test_a_descriptor_cannot_go_round_the_detector(guarded, ada):
    with pytest.raises(InputError, match="where a photo is needed"):
        Terminal.open().verify("lab", Describer().describe(ada))


def lower_the_threshold(path):
    path.write_bytes(path.read_bytes().replace(b'"threshold":5', b'"threshold":0'))


@pytest.mark.parametrize(
    ("pattern", "damage"),
    [
        ("*.onnx", lambda path: path.unlink()),
        ("*.onnx", lambda path: path.write_bytes(path.read_bytes()[:50])),
        ("*.onnx", lower_the_threshold),
        ("*.sha256", lambda path: path.write_bytes(b"")),
        ("*.sha256", lambda path: path.write_bytes(b"\xff" * 64)),
    ],
)
def test_a_lost_or_damaged_detector_is_an_error(guarded, ada, home, pattern, damage):
    damage(*home.glob(pattern))
    terminal = Terminal.open()
    assert terminal.checks_liveness
    for call in (lambda: terminal.prepare("lab"), lambda: terminal.verify("lab", ada)):
        with pytest.raises(ModelError) as raised:
            call()
        assert str(home) in str(raised.value)


@pytest.mark.parametrize("high", ["live", "spoof"])
def test_an_infinite_output_is_an_error(ada, tmp_path, high):
    use_detector(detector(tmp_path, warmth("Reciprocal"), high=high))
    with pytest.raises(ModelError, match="NaN or infinite"):
        Terminal.open().verify("lab", printed(ada))


def test_a_network_that_gives_nan_is_refused_at_once(tmp_path):
    nan = network("zero = Sub(x, x)\n all = Div(zero, zero)\n y = ReduceSum(all)")
    with pytest.raises(ModelError, match="NaN or infinite"):
        detector(tmp_path, nan)


def test_the_commands(ada, heagg, home):
    onnx.save(warmth(), "network.onnx")
    Image.fromarray(printed(ada)).save("print.png")
    stated = ["--crop=square", "--size=32", "--channels=rgb", "--output=value", "--threshold=5"]
    assert heagg("liveness", "import", "network.onnx", "-o", "d.onnx", *stated).exit_code == 0
    assert "exists" in heagg("liveness", "import", "network.onnx", "-o", "d.onnx", *stated).stderr
    assert "liveness import" in heagg("liveness", "use", "network.onnx").stderr
    assert heagg("liveness", "use", "d.onnx").exit_code == 0
    assert json.loads(heagg("liveness", "status", "--json").stdout)["threshold"] == 5

    for command, line in (
        (["verify", "lab"], "rejected  spoof  print.png\n"),
        (["search"], "print.png: rejected as a spoof\n"),
    ):
        result = heagg(*command, "print.png")
        assert (result.exit_code, result.stdout) == (1, line)
        told = json.loads(heagg(*command, "print.png", "--json").stdout)
        assert told["spoof"] is True and told["accepted"] is False
        assert heagg(*command, ada).exit_code == 0
        assert heagg(*command, "print.png", ada, "print.png").stdout.count(line) == 2

    heagg("liveness", "off")
    assert heagg("verify", "lab", "print.png").exit_code == 0
    assert not list(home.glob("liveness*"))


def test_what_verifying_imports(ada, tmp_path):
    def imported():
        code = "import sys, heagg; heagg.Terminal.open().verify('lab', sys.argv[1])"
        code += "; print(*sys.modules)"
        return set(subprocess.check_output([sys.executable, "-c", code, ada], text=True).split())

    assert "heagg.liveness" not in imported()
    use_detector(detector(tmp_path))
    assert {"heagg.liveness", "torch", "onnx", "cv2"} & imported() == {"heagg.liveness"}
