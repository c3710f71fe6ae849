"""What encryption adds to a warm verification of a photo, and what heagg adds to a cold one."""

import json
import subprocess
import sys
from importlib.util import find_spec
from pathlib import Path

import onnxruntime

from bench.harness.groups import installed, people
from bench.harness.processes import HEAGG, run
from bench.harness.rounds import processor_timed, race
from heagg import Admin, Terminal
from heagg.faces.networks.model_files import SFACE, YUNET, read_model
from heagg.faces.networks.tuning import tune

BARE = Path(__file__).parent / "baselines" / "bare.py"


def test_warm_photo(benchmark, quick, portraits, tmp_path):
    photo = portraits[0]
    Admin.open().enroll("lab", {"member": photo, **people(99)}, descriptors="sface")
    own, door = Terminal.open(), installed(tmp_path / "home", "lab")

    def contender(terminal, key_ahead=False, **options):
        def verify():
            if key_ahead:
                terminal.prepare_key("lab")
            decision, ms = processor_timed(terminal.verify, "lab", photo, **options)
            assert decision.accepted
            return {"total": ms}

        for _ in range(12):
            verify()
        return verify

    contenders = {"plaintext": contender(own, encrypted=False)}
    for name, terminal in ("bfv scores", own), ("bfv one bit", door):
        contenders[f"{name}, key ahead"] = contender(terminal, key_ahead=True)
        contenders[name] = contender(terminal)
    race(benchmark, contenders, rounds=9 if quick else 101)


def test_cold_photo(benchmark, quick, portraits, tmp_path):
    photo = portraits[0]
    Admin.open().enroll("lab", {"member": photo, **people(3)}, descriptors="sface")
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
