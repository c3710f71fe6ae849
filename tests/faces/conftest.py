import pytest
from PIL import Image

from heagg.codes.network import unit
from heagg.errors import InputError
from heagg.faces import Describer


@pytest.fixture(scope="session")
def describe():
    return Describer().describe


@pytest.fixture(scope="session")
def refusal(describe):
    """Give the message with which a source is refused."""

    def message(source):
        with pytest.raises(InputError) as caught:
            describe(source)
        return str(caught.value)

    return message


@pytest.fixture(scope="session")
def portrait_path(faces):
    return faces / "members" / "Al_Gore" / "Al_Gore_0002.jpg"


@pytest.fixture(scope="session")
def portrait(portrait_path):
    return Image.open(portrait_path).convert("RGB")


@pytest.fixture(scope="session")
def other(faces):
    return Image.open(faces / "strangers" / "Thalia_0001.jpg").convert("RGB")


@pytest.fixture(scope="session")
def likeness(describe, portrait):
    """Give the cosine between a source and the portrait."""
    expected = unit(describe(portrait))
    return lambda source: float(unit(describe(source)) @ expected)
