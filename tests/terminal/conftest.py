from tests.admin.conftest import admin, cast, lab, terminal

__all__ = ["admin", "cast", "lab", "terminal"]
