import json
import pickle
import shutil
import subprocess
import sys
import threading
from copy import replace
from functools import partial
from http.server import HTTPServer, SimpleHTTPRequestHandler

import numpy as np
import pytest

from heagg.liveness import minifasnet
from heagg.liveness.minifasnet import WEIGHTS, read_checkpoint
from tests.service.harness.sites import heagg

STRIPES = {(1, 1): 0.0055327, (3, 7): 0.49024, (29, 2): 0.048834, (0, 2): 0.003828}


@pytest.fixture
def weights(shared_data):
    return shared_data / "minifasnet" / WEIGHTS.name


@pytest.fixture
def makers(tmp_path, monkeypatch):
    """A folder that is served in place of the makers' address."""
    (folder := tmp_path / "served").mkdir()
    monkeypatch.delenv("HEAGG_MODELS")
    monkeypatch.setenv("HEAGG_CACHE", str(tmp_path / "cache"))
    monkeypatch.setenv("no_proxy", "127.0.0.1")
    with HTTPServer(("127.0.0.1", 0), partial(SimpleHTTPRequestHandler, directory=folder)) as site:
        threading.Thread(target=site.serve_forever, args=[0.02]).start()
        address = f"http://127.0.0.1:{site.server_port}"
        monkeypatch.setattr(minifasnet, "WEIGHTS", replace(WEIGHTS, repository=address))
        yield folder
        site.shutdown()


def checks_liveness():
    return json.loads(heagg("liveness", "status", "--json").stdout)["checks_liveness"]


def test_it_scores_as_its_makers_network_does(weights, monkeypatch):
    """The values are those of Minivision's PyTorch definition, on the same pictures."""
    monkeypatch.setenv("HEAGG_MODELS", str(weights.parent))
    detector, grid = minifasnet.minifasnet(), np.indices((80, 80, 3))
    pictures = [(grid[0] * a + grid[1] * b + grid[2] * 40).astype("u1") for a, b in STRIPES]
    assert [*map(detector.score_crop, pictures)] == pytest.approx([*STRIPES.values()], rel=1e-3)


def test_one_command_needs_no_pytorch(weights, monkeypatch):
    monkeypatch.setenv("HEAGG_MODELS", str(weights.parent))
    code = "import sys; sys.modules['torch'] = None; from heagg.cli import main; main()"
    subprocess.run([sys.executable, "-c", code, "liveness", "use", "minifasnet"], check=True)
    assert checks_liveness()


def test_the_weights_are_fetched_once(weights, makers):
    missing = heagg("liveness", "use", "minifasnet")
    assert "could not be downloaded" in missing.stderr and "HEAGG_MODELS" in missing.stderr
    shutil.copy(weights, makers)
    assert heagg("liveness", "use", "minifasnet").exit_code == 0
    (makers / weights.name).unlink()
    assert heagg("liveness", "use", "MiniFASNet").exit_code == 0
    assert checks_liveness()


def test_other_weights_are_refused(weights, makers):
    (makers / weights.name).write_bytes(weights.read_bytes()[:-1] + b"\1")
    assert "SHA-256" in heagg("liveness", "use", "minifasnet").stderr
    assert not checks_liveness()


def test_a_checkpoint_can_name_no_other_function():
    with pytest.raises(pickle.UnpicklingError, match=r"builtins\.len"):
        read_checkpoint(pickle.dumps(len))
