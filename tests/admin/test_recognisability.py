"""A photo that cannot identify anyone is refused, and lets no stranger in as a query."""

from contextlib import suppress

import numpy as np
import pytest
from PIL import Image, ImageFilter

from heagg import Model, Terminal
from heagg.errors import BadFilesError, PhotoError
from heagg.faces import Describer
from heagg.people import list_photos


def id_card(path):
    """A pale grey portrait under wavy security lines."""
    grey = np.asarray(Image.open(path).convert("L"), float)[..., None] * 0.6 + 55
    y, x = np.mgrid[:250, :250]
    lines = np.sin((y + 6 * np.sin(x / 9)) * 0.9)[..., None] > 0.75
    return np.where(lines, grey * 0.7 + (30, 60, 55), grey + 15).clip(0, 255).astype(np.uint8)


def test_a_scanned_card_is_named_with_its_remedy_and_can_be_skipped(admin, faces, tmp_path):
    first, second, _ = list_photos([faces / "members" / "Al_Gore"])
    Image.fromarray(id_card(first)).save(card := tmp_path / "card.png")
    with pytest.raises(BadFilesError, match=r"card\.png shows .* let strangers in") as refusal:
        admin.enroll("lab", {"Al": [card, second]})
    assert "not a scan" in refusal.value.hint
    assert len(admin.enroll("lab", {"Al": [card, second]}, skip_bad=True).skipped) == 1
    assert admin.members("lab") == {"Al": 1}


def test_a_drawing_is_refused_and_a_grey_photo_is_not(admin, faces):
    grey = Image.open(list_photos([faces / "members" / "Al_Gore"])[0]).convert("L")
    strokes = (
        255
        * np.asarray(grey, float)
        / (1 + np.asarray(grey.filter(ImageFilter.BoxBlur(12)), float))
    )
    with pytest.raises(BadFilesError, match="drawn or washed-out"):
        admin.enroll("lab", {"Al": Image.fromarray(strokes.clip(0, 255).astype(np.uint8))})
    assert admin.enroll("lab", {"Al": grey}).added == ["Al"]


def test_a_short_descriptor_is_refused_as_its_photo_would_be(admin, people):
    with pytest.raises(BadFilesError, match="ada: the array shows too little"):
        admin.enroll("lab", {"ada": 6 * people[0, 0]}, descriptors="sface")


@pytest.mark.parametrize("scaled", [False, True])
def test_dlib_s_vectors_are_refused_even_if_said_to_be_sface_s(admin, shared_data, scaled):
    vectors = np.load(shared_data / "other-networks.npz")["dlib"][:, 1].astype(np.float32)
    vectors /= np.linalg.norm(vectors, axis=1, keepdims=True) if scaled else 1
    assert not Model.default().recognisability(vectors).any()
    with pytest.raises(BadFilesError) as refusal:
        admin.enroll("lab", {"ada": vectors[0]}, descriptors="sface")
    assert "heagg fit" in refusal.value.hint


def test_a_card_that_was_enrolled_with_no_length_lets_no_other_card_in(admin, faces):
    """Version 1 stored every descriptor at unit length, and refused no card."""
    cards, describer = [], Describer()
    for path in list_photos([faces / "strangers"])[:14]:
        with suppress(PhotoError):
            cards.append(describer.describe(id_card(path)))
    admin.enroll("lab", {"ada": cards[0] / np.linalg.norm(cards[0])}, descriptors="sface")
    terminal, bare = (
        Terminal.open(),
        np.array(cards[1:]) / np.linalg.norm(cards[1:], axis=1)[:, None],
    )
    assert any(terminal.verify("lab", card) for card in bare)
    assert not any(terminal.verify("lab", card) for card in cards[1:])
