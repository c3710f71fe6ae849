"""What encryption adds to a warm verification of a photo, and what heagg adds to a cold one."""

import json
import subprocess
import sys
from importlib.util import find_spec
from pathlib import Path

import onnxruntime
import pytest
from PIL import Image

from bench.harness.contenders import STAGES
from bench.harness.groups import model_of_width, people
from bench.harness.processes import HEAGG, run
from bench.harness.rounds import race, timed
from heagg import Admin, Model, Terminal
from heagg.faces.networks.model_files import SFACE, YUNET, read_model
from heagg.faces.networks.tuning import tune

BARE = Path(__file__).parent / "baselines" / "bare.py"


def enrol_one_code(photo, model=None):
    Admin.open().enroll("lab", {"member": photo, **people(3)}, descriptors="model", model=model)


@pytest.mark.parametrize("model", ["4096", "default"])
def test_warm_photo(benchmark, quick, portraits, model):
    photo = portraits[0]
    model = Model.default() if model == "default" else model_of_width(4096)
    enrol_one_code(photo, model)
    terminal = Terminal.open()
    expected = terminal.verify("lab", photo, encrypted=False).inner_products.tolist()

    def contender(encrypted, key_ahead=False):
        def verify():
            if key_ahead:
                terminal.prepare_key("lab")
            decision, ms = timed(terminal.verify, "lab", photo, encrypted=encrypted)
            assert decision.inner_products.tolist() == expected
            scoring = sum(decision.timings_ms[stage] for stage in STAGES)
            return {"total": ms, "face": decision.timings_ms["face"], "scoring": scoring}

        return verify

    benchmark.group = "warm photo"
    with Image.open(photo) as image:
        benchmark.extra_info |= {"bits": model.bits, "pixels": image.size}
    contenders = {
        "plaintext": contender(False),
        "key ahead": contender(True, key_ahead=True),
        "encrypted": contender(True),
    }
    race(benchmark, contenders, rounds=15 if quick else 61)


def test_cold_photo(benchmark, quick, portraits, tmp_path):
    photo = portraits[0]
    enrol_one_code(photo)
    command = [HEAGG, "verify", "--json", "lab", photo]
    libraries = imported_libraries(command)
    networks = [optimised(model, tmp_path) for model in (YUNET, SFACE)]

    def bare(*libraries):
        figures, output = run(sys.executable, "-P", BARE, photo, *networks, *libraries)
        assert output == "128"
        return figures

    def verify():
        figures, output = run(*command)
        assert json.loads(output)["accepted"]
        return figures

    benchmark.group = "cold photo"
    benchmark.extra_info["libraries"] = libraries
    contenders = {"faces only": bare, "bare": lambda: bare(*libraries), "heagg": verify}
    race(benchmark, contenders, rounds=3 if quick else 9)


def imported_libraries(command):
    """The third-party packages that a command imports, without their submodules."""
    traced = [sys.executable, "-X", "importtime", *command]
    trace = subprocess.run(traced, capture_output=True, text=True, check=True).stderr
    modules = {line.rpartition("|")[2].strip() for line in trace.splitlines()}
    others = modules - sys.stdlib_module_names - {"heagg", "sitecustomize"}
    packages = [name for name in others if name.isidentifier() and not name.startswith("_")]
    return sorted(filter(find_spec, packages), key=str.lower)  # the trace lists failed tries too


def optimised(model, folder):
    """heagg keeps its networks ready to run between commands, so the bare script does too."""
    options = onnxruntime.SessionOptions()
    options.log_severity_level = 3
    options.optimized_model_filepath = str(folder / model.name)
    options.add_session_config_entry("session.disable_quant_qdq", "1")
    options.add_session_config_entry(
        "session.optimized_model_external_initializers_file_name", f"{model.name}.weights"
    )
    onnxruntime.InferenceSession(tune(read_model(model)), options)
    return options.optimized_model_filepath
