import pickle

import numpy as np
import pytest
from PIL import ExifTags, Image, ImageFilter

from heagg.errors import PhotoError
from heagg.faces import Describer
from heagg.faces.photo import Photo
from heagg.people import list_photos

HEAD = (50, 35, 200, 215)
TIGHT = (78, 68, 172, 188)


def scene(size, *placed):
    """Paste each (image, side, x, y) on a grey ground."""
    canvas = Image.new("RGB", size, "grey")
    for image, side, *corner in placed:
        canvas.paste(image.resize((side, side), Image.Resampling.BICUBIC), corner)
    return canvas


def test_every_sample_passes_and_agrees_with_the_reference_descriptors(faces, lfw):
    reference = dict(zip(lfw["photo"], lfw["descriptors"], strict=True))
    photos = list_photos([faces])
    found = np.array(Describer().describe_all(photos), np.float32)
    found /= np.linalg.norm(found, axis=1, keepdims=True)
    expected = np.array([reference[photo.stem] for photo in photos], np.float32)
    # The reference was made from one look with no levelling, as the first release's rosters were.
    cosines = (found * expected).sum(axis=1)
    assert np.median(cosines) > 0.97
    assert cosines.min() > 0.7
    person = np.array([photo.stem[:-5] for photo in photos])
    same = (person[:, None] == person) & ~np.eye(len(photos), dtype=bool)
    genuine = [
        (a @ b.T)[same].mean() for a, b in [(expected, expected), (expected, found), (found, found)]
    ]
    assert genuine == sorted(genuine)


@pytest.mark.parametrize("side", [125, 250, 700, 1500, 3000])
def test_a_face_of_any_size_is_found_in_twelve_megapixels(portrait, likeness, tmp_path, side):
    exif = Image.Exif()
    exif[ExifTags.Base.Orientation] = 6
    upright = scene((3001, 4003), (portrait, side, 3001 - side, 900))
    upright.rotate(90, expand=True).save(tmp_path / "a.jpg", exif=exif, quality=92)
    assert likeness(tmp_path / "a.jpg") > 0.88


def test_two_hundred_megapixels_are_decoded_at_an_eighth(portrait, likeness, tmp_path):
    canvas = Image.new("L", (16_320, 12_240), "grey")
    canvas.paste(portrait.convert("L").resize((4000, 4000)), (9000, 3000))
    canvas.save(tmp_path / "a.jpg")
    del canvas
    assert likeness(tmp_path / "a.jpg") > 0.85
    with (tmp_path / "a.jpg").open("rb") as file:
        assert Photo(file)._pixels.size == (2040, 1530)


@pytest.mark.parametrize("scale", [1, 3, 15])
def test_a_face_that_fills_the_frame_is_found(portrait, likeness, scale):
    assert likeness(portrait.crop(TIGHT).resize((94 * scale, 120 * scale))) > 0.8


def test_an_aligned_crop_is_found(portrait, likeness):
    assert likeness(Describer().align(portrait)) > 0.9


@pytest.mark.parametrize("angle", [90, 180, 270])
def test_a_turned_photo_without_exif_is_set_upright(portrait, likeness, angle):
    assert likeness(portrait.crop((0, 0, 220, 250)).rotate(angle, expand=True)) > 0.95


@pytest.mark.parametrize("angle", range(15, 360, 15))
def test_a_head_at_any_roll_is_levelled(portrait, likeness, angle):
    assert likeness(portrait.rotate(angle, Image.Resampling.BICUBIC)) > 0.88


@pytest.mark.parametrize("angle", [90, 180, 240])
@pytest.mark.parametrize("side", [110, 250])
def test_a_small_turned_face_is_found_in_a_wide_frame(portrait, likeness, angle, side):
    assert likeness(scene((1920, 1080), (portrait.rotate(angle), side, 1200, 300))) > 0.8


@pytest.mark.parametrize("angle", [50, 90, 135, 270])
def test_the_choice_of_face_does_not_depend_on_the_roll(portrait, other, likeness, refusal, angle):
    alone = scene((700, 700), (portrait, 350, 50, 175), (other, 170, 430, 265))
    assert likeness(alone.rotate(angle)) > 0.8
    pair = scene((700, 700), (portrait, 250, 100, 225), (other, 250, 350, 225))
    assert "two faces" in refusal(pair.rotate(angle))


def test_each_face_has_its_own_roll(portrait, other, likeness):
    photo = scene((640, 400), (other, 200, 0, 80), (portrait.rotate(180), 400, 240, 0))
    assert likeness(photo) > 0.85


def test_the_callers_image_is_left_as_it_was(portrait, likeness, tmp_path):
    portrait.resize((1500, 1500)).save(tmp_path / "a.jpg")
    with Image.open(tmp_path / "a.jpg") as image:
        assert likeness(image) > 0.9
        assert image.size == (1500, 1500)


@pytest.mark.parametrize("subject_x", [0, 450])
def test_a_bystander_is_ignored_even_at_the_centre(portrait, other, likeness, subject_x):
    assert likeness(scene((800, 400), (other, 170, 315, 115), (portrait, 350, subject_x, 0))) > 0.9


def test_a_clear_bystander_does_not_stand_in_for_a_blurred_subject(portrait, other, refusal):
    blurred = portrait.filter(ImageFilter.GaussianBlur(5))
    assert "too blurred" in refusal(scene((750, 500), (blurred, 500, 0, 0), (other, 250, 500, 99)))


@pytest.mark.parametrize("people", [2, 3])
@pytest.mark.parametrize("side", [250, 1000])
def test_comparable_faces_are_refused(portrait, other, refusal, people, side):
    row = [(image, side, i * side, 0) for i, image in enumerate([other, portrait, other][:people])]
    assert refusal(scene((people * side, side), *row)).endswith("shows two faces of similar size")


def test_two_small_faces_far_apart_are_refused(portrait, other, refusal):
    photo = scene((4000, 3000), (portrait, 250, 300, 300), (other, 300, 3200, 2400))
    assert "two faces" in refusal(photo)


@pytest.mark.parametrize(
    ("spoil", "cause"),
    [
        (lambda image: image.resize((60, 60)), "too small"),
        (lambda image: image.crop(HEAD).resize((20, 24)), "too small"),
        (lambda image: image.filter(ImageFilter.GaussianBlur(5)), "too blurred"),
        (lambda image: image.filter(ImageFilter.GaussianBlur(5)).crop(TIGHT), "too blurred"),
        (lambda image: image.resize((24, 24)).resize((250, 250)), "too blurred"),
        (lambda image: image.point(lambda value: value // 11), "too dark"),
        (lambda image: image.point(lambda value: value // 50), "too dark"),
    ],
)
def test_a_poor_face_is_refused_with_its_cause(portrait, describe, spoil, cause):
    with pytest.raises(PhotoError, match=cause) as caught:
        describe(spoil(portrait))
    assert caught.value.flaw == cause


def test_a_flaw_comes_back_from_a_batch_and_from_another_process(portrait, other):
    pair = scene((500, 250), (portrait, 250, 0, 0), (other, 250, 250, 0))
    errors = Describer().describe_all([pair, Image.new("RGB", (99, 99), "white"), b"text"])
    assert [error.flaw for error in errors] == ["two faces", "no face", None]
    assert all(error.__traceback__ is None for error in errors)
    assert pickle.loads(pickle.dumps(errors[0])).flaw == "two faces"


@pytest.mark.parametrize(
    "spoil",
    [
        lambda image: image.resize((110, 110)),
        lambda image: image.filter(ImageFilter.GaussianBlur(1.5)),
        lambda image: image.point(lambda value: value // 4),
    ],
)
def test_a_mildly_poor_face_passes(portrait, likeness, spoil):
    assert likeness(spoil(portrait)) > 0.8


@pytest.mark.parametrize("size", [(1, 1), (5000, 2), (250, 250), (1600, 1200)])
@pytest.mark.parametrize("colour", ["black", "white"])
def test_a_blank_image_has_no_face(refusal, size, colour):
    assert "no face found" in refusal(Image.new("RGB", size, colour))


def test_noise_has_no_face(refusal):
    noise = np.random.default_rng(0).integers(0, 256, (480, 640, 3), np.uint8)
    assert "no face found" in refusal(noise)
