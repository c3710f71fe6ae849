"""ONNX Runtime sessions, loaded once in a process and shared by its threads."""

import os
import platform
import shutil
import tempfile
import threading
import zlib
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path

import numpy as np
from onnxruntime import GraphOptimizationLevel, InferenceSession, SessionOptions
from onnxruntime import __version__ as runtime_version

from heagg.faces.networks.model_files import ModelFile, cache_folder, read_model

_TUNING_VERSION = 1  # raise it with every change to heagg.faces.networks.tuning
_GRAPH, _WEIGHTS, _CHECKSUM = "graph.onnx", "weights", "checksum"

_sessions: dict[str, InferenceSession] = {}
_loading = threading.Lock()
if hasattr(os, "register_at_fork"):  # a child must not inherit the lock while it is held
    os.register_at_fork(
        before=_loading.acquire, after_in_parent=_loading.release, after_in_child=_loading.release
    )


def default_session(model: ModelFile) -> InferenceSession:
    return _once(model.sha256, lambda: _start_default(model))


def plugged_in_session(sha256: str, read: Callable[[], bytes]) -> InferenceSession:
    return _once(sha256, lambda: _start(read(), _options()))


def _once(sha256: str, start: Callable[[], InferenceSession]) -> InferenceSession:
    with _loading:
        if sha256 not in _sessions:
            _sessions[sha256] = start()
        return _sessions[sha256]


def _start_default(model: ModelFile) -> InferenceSession:
    """Start from the optimised copy in the cache, which is mapped and not parsed, or make it."""
    original = read_model(model)
    folder = cache_folder() / f"{model.sha256[:16]}-{_toolchain():08x}"
    if _is_whole(folder):
        options = _options()
        options.graph_optimization_level = GraphOptimizationLevel.ORT_DISABLE_ALL
        return _start(folder / _GRAPH, options)

    from heagg.faces.networks.tuning import tune

    tuned = tune(original)
    with suppress(Exception):  # a full or read-only cache costs time, nothing else
        return _start_and_keep(tuned, folder)
    return _start(tuned, _options())


def _start_and_keep(network: bytes, folder: Path) -> InferenceSession:
    folder.parent.mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory(dir=folder.parent, prefix=".heagg-") as private:
        draft = Path(private, "draft")
        draft.mkdir(mode=0o700)
        options = _options()
        options.optimized_model_filepath = str(draft / _GRAPH)
        options.add_session_config_entry(
            "session.optimized_model_external_initializers_file_name", _WEIGHTS
        )
        session = _start(network, options)
        (draft / _CHECKSUM).write_bytes(_checksum(draft))
        if folder.exists() and not _is_whole(folder):
            shutil.rmtree(folder)
        with suppress(OSError):  # another process got there first
            draft.rename(folder)
        return session


def _is_whole(folder: Path) -> bool:
    try:
        return (folder / _CHECKSUM).read_bytes() == _checksum(folder)
    except OSError:
        return False


def _checksum(folder: Path) -> bytes:
    """Checksum a cached network, as a damaged weight would silently give wrong descriptors."""
    checksum = 0
    for name in (_GRAPH, _WEIGHTS):
        with (folder / name).open("rb") as file:
            while block := file.read(2**18):
                checksum = zlib.crc32(block, checksum)
    return checksum.to_bytes(4)


def _toolchain() -> int:
    """Name this runtime and processor, for the cache's file name.

    The optimised layout depends on the runtime and the processor, and homes can be shared.
    """
    vector_units = np.show_config(mode="dicts").get("SIMD Extensions")
    return zlib.crc32(
        f"{_TUNING_VERSION, runtime_version, platform.machine(), vector_units}".encode()
    )


def _options() -> SessionOptions:
    options = SessionOptions()
    # Photos run in parallel instead, and a session with no threads of its own survives a fork.
    options.intra_op_num_threads = 1
    options.enable_mem_pattern = False  # it keeps a second set of buffers
    options.log_severity_level = 4
    options.add_session_config_entry("session.disable_prepacking", "1")  # use weights in place
    options.add_session_config_entry("session.disable_quant_qdq", "1")  # dequantise just once
    return options


def _start(network: bytes | Path, options: SessionOptions) -> InferenceSession:
    return InferenceSession(network, options, ["CPUExecutionProvider"], enable_fallback=False)
