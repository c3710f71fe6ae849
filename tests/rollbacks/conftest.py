import pytest

from tests.rollbacks.office import Office


@pytest.fixture
def office(tmp_path):
    return Office(tmp_path)
