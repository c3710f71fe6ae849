import pytest

from heagg import Admin, Terminal


@pytest.fixture
def cast(people):
    """The first three photos of some people, by name."""
    return lambda numbers: {f"member-{n:04}": list(people[n, :3]) for n in numbers}


@pytest.fixture
def admin():
    return Admin.open()


@pytest.fixture
def terminal():
    return Terminal.open()


@pytest.fixture
def lab(admin, cast):
    """Members 0 to 9."""
    admin.enroll("lab", cast(range(10)), descriptors="sface", far=1e-5)
    return "lab"
