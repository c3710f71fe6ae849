from tests.liveness.conftest import heagg, portraits

__all__ = ["heagg", "portraits"]
