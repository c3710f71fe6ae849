"""Is this face in this group? Verification under homomorphic encryption."""

import importlib
import os
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from heagg.admin.admin import Admin
    from heagg.admin.enrolment import Enrolment
    from heagg.codes import Model
    from heagg.errors import HeaggError
    from heagg.terminal.decision import Decision
    from heagg.terminal.terminal import Terminal

# ONNX Runtime reports to its maker, under a lasting device id, unless this is set before it loads.
os.environ.setdefault("ORT_DISABLE_TELEMETRY", "1")

__all__ = ["Admin", "Decision", "Enrolment", "HeaggError", "Model", "Terminal"]

# Loaded on first use, so that the command's help and the server import no more than they need.
_MODULES = {
    "Admin": "admin.admin",
    "Decision": "terminal.decision",
    "Enrolment": "admin.enrolment",
    "HeaggError": "errors",
    "Model": "codes",
    "Terminal": "terminal.terminal",
}


def __getattr__(name: str) -> object:
    if name not in _MODULES:
        raise AttributeError(f"module 'heagg' has no attribute {name!r}")
    return getattr(importlib.import_module(f"heagg.{_MODULES[name]}"), name)


def __dir__() -> list[str]:
    return __all__
