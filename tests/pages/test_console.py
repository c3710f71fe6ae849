import json
import threading
import unicodedata
from pathlib import Path

import numpy as np
import pytest
from PIL import ExifTags, Image, ImageCms, ImageEnhance, ImageFilter
from playwright.sync_api import expect

from heagg import Admin
from heagg.faces import Describer
from heagg.faces.photo import MAX_BYTES
from heagg.pages.console import console_page
from tests.door.scenes import encoded, scene, served
from tests.faces.test_formats import png
from tests.pages.browser import drop
from tests.service.harness.processes import PATIENCE
from tests.service.harness.sites import heagg


@pytest.fixture
def tab(browser, enter, tmp_path, monkeypatch):
    (tmp_path / "files").mkdir()
    monkeypatch.chdir(tmp_path / "files")
    page = enter(browser.tab(enter(served(console_page(Admin.open()))).link))
    page.fill("#new-group", "lab")
    return page


def write(files):
    for name, contents in files.items():
        path = Path(name)
        path.parent.mkdir(parents=True, exist_ok=True)
        if isinstance(contents, np.ndarray):
            np.save(path, contents)
        else:
            path.write_bytes(contents if isinstance(contents, bytes) else encoded(contents))


def press(tab, button):
    """The title and the lines of the notice, once the job is done."""
    tab.click(button)
    expect(tab.locator("#choose-files")).to_be_enabled()
    return tab.inner_text("#notice-title"), tab.locator("#notice li").all_text_contents()


def enrol(tab, *names):
    drop(tab, *(Path(name).absolute() for name in names))
    return press(tab, "#enrol-files")


def command_line(*words):
    return heagg("enroll", "lab", "--json", *words, home=Path("../cli").absolute())


def assert_same_rosters():
    ours, theirs = (
        {each.name: each.descriptors for each in Admin.open(home)._repository.read("lab").members}
        for home in (None, "../cli")
    )
    assert ours.keys() == theirs.keys()
    for name, descriptors in ours.items():
        np.testing.assert_allclose(descriptors, theirs[name], atol=1e-3)
    return sorted(ours)


def good_files(one, other):
    exif = Image.Exif()
    exif[ExifTags.Base.Orientation] = 6
    profile = ImageCms.ImageCmsProfile(ImageCms.createProfile("sRGB")).tobytes()
    large, behind = Image.new("RGB", (4000, 3000), "grey"), one.resize((500, 500))
    large.paste(one.resize((1500, 1500)), (1200, 700))
    behind.paste(other.resize((140, 140)), (0, 0))
    vector = Describer().describe(other)
    kinds = ("HEIF", "WEBP", "AVIF", "PNG", "TIFF", "BMP")
    return {
        "turned.jpg": encoded(one.rotate(90), exif=exif.tobytes()),
        **{f"as {kind}.JPG": encoded(one, kind, speed=10) for kind in kinds if kind != "TIFF"},
        "as TIFF.tif": encoded(one, "TIFF", quality=None),
        **{f"mode {mode}.png": encoded(one.convert(mode), "PNG") for mode in ("L", "P", "RGBA")},
        "cmyk.jpg": one.convert("CMYK"),
        "deep.png": png(*one.size, 16, (np.asarray(one, np.uint16) * 257).astype(">u2")),
        "profile.png": encoded(one, "PNG", icc_profile=profile),
        "large.jpg": large,
        "aligned.jpg": Image.fromarray(Describer().align(one)),
        "bystander.jpg": behind,
        unicodedata.normalize("NFD", "Zoë 李 & #1 100%+.jpg"): one,
        "__proto__.jpg": one,
        "two people/a.jpg": one,
        "two people/deeper/b.jpg": other,
        "half.npy": vector.astype(np.float16),
        "double.npy": 7 * vector.astype(np.float64)[None],
    }


def bad_files(one, other):
    pair = Image.new("RGB", (500, 250))
    pair.paste(one)
    pair.paste(other, (250, 0))
    return {
        "small.jpg": one.resize((55, 55)),
        "blurred.jpg": one.filter(ImageFilter.GaussianBlur(5)),
        "dark.jpg": ImageEnhance.Brightness(one).enhance(0.07),
        "blank.jpg": scene(),
        "pair.jpg": pair,
        "empty.jpg": b"",
        "cut.jpg": encoded(one)[:5000],
        "notes.txt": b"<html>",
        "pixels.png": png(100_000, 100_000, 8, []),
        "bytes.jpg": b"",
        "short.npy": np.ones(5),
        "nan.npy": np.full(128, np.nan),
        "zeros.npy": np.zeros(128),
        "objects.npy": np.array([{}] * 128),
        "pickle.npy": b"\x80\x04N.",
    }


def test_a_dropped_folder_gives_what_the_command_line_gives(tab, ada, stranger):
    faces = ada.resize((250, 250)), stranger.resize((250, 250))
    good, bad = good_files(*faces), bad_files(*faces)
    litter = dict.fromkeys([".DS_Store", "Thumbs.db", "__MACOSX/a.jpg", "two people/._a.jpg"], b"x")
    write({f"staff/{name}": each for name, each in {**good, **bad, **litter}.items()})
    Path("staff/nobody").mkdir()
    with Path("staff/bytes.jpg").open("wb") as file:
        file.truncate(MAX_BYTES + 1)

    expected = json.loads(command_line("staff", "--skip-bad").stdout)
    assert len(expected["skipped"]) == len(bad) + 1
    title, lines = enrol(tab, "staff")
    assert (title, lines) == ("Nothing was enrolled.", expected["skipped"])
    assert not Admin.open().groups()

    _, lines = press(tab, "#skip-bad")
    warnings = [line.removeprefix("Warning: ") for line in lines if line.startswith("Warning")]
    assert warnings == expected["warnings"]
    assert "more than one person" in warnings[0] and "seem to be one person" in warnings[-1]
    names = assert_same_rosters()
    assert len(names) == len(good) - 1
    assert sorted(tab.locator("#members bdi").all_text_contents()) == names
    assert tab.evaluate("document.documentElement.scrollWidth <= innerWidth")


def test_photos_are_described_side_by_side(tab, people, monkeypatch):
    write({"a.npy": people[0, 0], "b.npy": people[1, 0]})
    both, describe = threading.Barrier(2, timeout=PATIENCE), Describer.describe

    def in_company(describer, photo):
        if isinstance(photo, bytes):
            both.wait()
        return describe(describer, photo)

    monkeypatch.setattr(Describer, "describe", in_company)
    assert enrol(tab, "a.npy", "b.npy")[0] == "Added a, b."


def test_lists_and_loose_files_give_what_the_command_line_gives(tab, people):
    write({"photos/Zoë.npy": people[0, 0], "photos/g/1.npy": people[1, 0], "c.npy": people[2, 0]})
    sheet = 'Staff;\r\n\r\nFull name;Photo\r\nZoë;photos\\Zoë.npy\r\n"Hopper; G";./photos/g\r\n'
    write({"staff.CSV": sheet.encode("utf-16"), "Thumbs.db": b"x"})
    write({"old.csv": "name,photo\nZoë,c.npy".encode("cp1252")})
    write({"far.csv": f"name,photo\nc,{Path('c.npy').absolute()}".encode()})

    command_line("staff.CSV")
    assert enrol(tab, "staff.CSV", "photos")[0] == "Added Zoë, Hopper; G."
    assert enrol(tab, "photos", "staff.CSV")[0] == "No member changed."
    command_line("c.npy")
    tab.set_input_files("#files", ["c.npy", "Thumbs.db"])
    assert press(tab, "#enrol-files")[0] == "Added c."
    assert assert_same_rosters() == ["Hopper; G", "Zoë", "c"]

    _, (cause, hint) = enrol(tab, "old.csv", "c.npy")
    assert cause in command_line("old.csv").stderr and "CSV UTF-8" in hint
    tab.click("#clear-files")
    assert "does not exist among the dropped files" in enrol(tab, "far.csv")[1][0]


def test_a_chosen_folder_replaces_photos_and_a_clash_of_paths_is_refused(tab, people):
    write({"a/c.npy": people[0, 0], "b/c.npy": people[1, 0].astype(np.float64)})
    enrol(tab, "a")
    tab.set_input_files("#folder", "b")
    tab.check("#replace")
    assert press(tab, "#enrol-files")[0] == "Updated c."
    assert Admin.open().members("lab") == {"c": 1}
    drop(tab, Path("a/c.npy").absolute())
    expect(tab.locator("#enrol-files")).to_be_visible()  # a drop during a job is ignored
    drop(tab, Path("b/c.npy").absolute())
    expect(tab.locator("#notice")).to_contain_text("two different files are named c.npy")


def test_members_are_listed_as_text_found_and_removed(tab, people):
    names = ["<script>", "<img src=x onerror=alert(1)>", "Émilie", "w" * 200]
    for group in ("lab", "office"):
        Admin.open().enroll(group, dict(zip(names, people, strict=False)))
    tab.reload()
    expect(tab.locator("#members bdi")).to_have_text(list(Admin.open().members("lab")))
    assert tab.evaluate("document.documentElement.scrollWidth <= innerWidth")

    tab.get_by_role("button", name="Remove <script>").click()
    tab.keyboard.press("Enter")  # which is Cancel
    expect(tab.locator("#removal")).to_be_hidden()
    tab.get_by_role("button", name="Remove <script>").click()
    assert press(tab, "#remove")[0] == "Removed <script> from lab."
    tab.fill("#search", "emil")
    expect(tab.locator("#members bdi")).to_have_text(["Émilie"])
    tab.get_by_label("Remove Émilie").click()
    tab.check("#everywhere")
    assert press(tab, "#remove")[0] == "Removed Émilie from lab, office."
    assert {group.name: group.members for group in Admin.open().groups()} == {"lab": 2, "office": 3}


def test_a_denied_camera_and_no_face_enrol_nobody(tab, browser):
    browser.point_at(scene())
    tab.context.clear_permissions()
    assert "Allow this page to use the camera" in press(tab, "#start-camera")[1][0]
    tab.context.grant_permissions(["camera"])
    tab.click("#start-camera")
    tab.fill("#name", "nobody")
    title, lines = press(tab, "#sitting .primary")
    assert title == "Nothing was enrolled." and "no face found" in lines[0]
    assert not Admin.open().groups()
