import json
import threading
import unicodedata
from base64 import b64encode
from contextlib import closing
from datetime import date
from pathlib import Path

import numpy as np
import pytest
from PIL import ExifTags, Image, ImageCms, ImageEnhance, ImageFilter
from playwright.sync_api import expect

from heagg import Admin, Terminal
from heagg.faces import Describer
from heagg.faces.formats import MAX_BYTES
from heagg.pages.console import console_page
from tests.door.scenes import encoded, scene, served
from tests.faces.test_formats import png
from tests.pages.browser import drop
from tests.people.test_exports import as_workbook
from tests.service.harness.middleman import Middleman
from tests.service.harness.processes import PATIENCE
from tests.service.harness.sites import Site, heagg


@pytest.fixture
def tab(browser, enter, tmp_path, monkeypatch):
    (tmp_path / "files").mkdir()
    monkeypatch.chdir(tmp_path / "files")
    page = enter(browser.tab(enter(served(console_page(Admin.open(), "sface"))).link))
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


def action(label):
    return f"#actions button:has-text('{label}')"


def shown(tab):
    expect(tab.locator("#choose-files")).to_be_enabled()
    return tab.locator("#members bdi").all_text_contents()


def enrol(tab, *names):
    drop(tab, *(Path(name).absolute() for name in names))
    return press(tab, "#enrol-files")


def command_line(*words):
    return heagg(
        "enroll", "lab", "--json", "--descriptors", "sface", *words, home=Path("../cli").absolute()
    )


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

    refusals = command_line("staff").stderr
    title, lines = enrol(tab, "staff")
    assert title == "Nothing was enrolled in lab." and not Admin.open().groups()
    assert all(line in refusals for line in lines[:-1]) and "--" not in lines[-1]
    assert "more than one person" in refusals and "seem to be one person" in refusals

    twins = [f"--vouch={Path(name).parts[0].rpartition('.')[0] or 'two people'}" for name in good]
    expected = json.loads(command_line("staff", "--skip-bad", *twins).stdout)
    assert len(expected["skipped"]) == len(bad) + 1
    assert press(tab, action("twins"))[1][:-1] == expected["skipped"]
    press(tab, action("Skip these"))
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
    assert enrol(tab, "a.npy", "b.npy")[0] == "lab: added a, b."


def test_lists_and_loose_files_give_what_the_command_line_gives(tab, people):
    write({"photos/Zoë.npy": people[0, 0], "photos/g/1.npy": people[1, 0], "c.npy": people[2, 0]})
    sheet = 'Staff;\r\n\r\nFull name;Photo\r\nZoë;photos\\Zoë.npy\r\n"Hopper; G";./photos/g\r\n'
    write({"staff.CSV": sheet.encode("utf-16"), "Thumbs.db": b"x"})
    write({"old.csv": "name,photo\nZoë,c.npy".encode("cp1252")})
    write({"far.csv": f"name,photo\nc,{Path('c.npy').absolute()}".encode()})

    command_line("staff.CSV")
    assert enrol(tab, "staff.CSV", "photos")[0] == "lab: added Zoë, Hopper; G."
    assert enrol(tab, "photos", "staff.CSV")[0] == "lab: no member changed."
    command_line("c.npy")
    tab.set_input_files("#files", ["c.npy", "Thumbs.db"])
    assert press(tab, "#enrol-files")[0] == "lab: added c."
    assert assert_same_rosters() == ["Hopper; G", "Zoë", "c"]

    _, (cause, hint) = enrol(tab, "old.csv", "c.npy")
    assert cause in command_line("old.csv").stderr and "CSV UTF-8" in hint
    tab.click("#clear-files")
    assert "does not exist among the dropped files" in enrol(tab, "far.csv")[1][0]


def test_a_chosen_folder_replaces_photos_and_a_second_drop_replaces_the_first(tab, people):
    write({"a/c.npy": people[0, 0], "b/c.npy": people[1, 0].astype(np.float64)})
    enrol(tab, "a")
    tab.set_input_files("#folder", "b")
    tab.check("#replace")
    assert press(tab, "#enrol-files")[0] == "lab: updated c."
    assert Admin.open().members("lab") == {"c": 1}
    drop(tab, Path("a/c.npy").absolute())
    expect(tab.locator("#enrol-files")).to_be_visible()  # a drop during a job is ignored
    drop(tab, Path("b/c.npy").absolute())
    expect(tab.locator("#notice")).to_contain_text("Replaced the c.npy that you chose before")


def test_members_are_listed_as_text_found_and_removed(tab, people):
    names = ["<script>", "<img src=x onerror=alert(1)>", "Émilie", "w" * 200]
    for group in ("lab", "office"):
        Admin.open().enroll(group, dict(zip(names, people, strict=False)), descriptors="sface")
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
    assert title == "Nothing was enrolled in lab." and "no face found" in lines[0]
    assert not Admin.open().groups()


def test_a_list_in_a_dropped_folder_is_used_and_shown_first(tab, people):
    write({f"hr/photos/{number}.npy": people[number, 0] for number in range(5)})
    rows = [["ID", "Name", "Status", "End Date", "Photo"]]
    rows += [[1, "Jo", "Active", "2060-01-31", "photos/1.npy"]]
    rows += [[2, "Jo", "Active", None, b64encode(Path("hr/photos/2.npy").read_bytes()).decode()]]
    rows += [[3, "Al", "Terminated", None, "photos/3.npy"]]
    write({"hr/staff.xlsx": as_workbook(rows)})
    drop(tab, Path("hr").absolute())
    expect(tab.locator("#listed .quiet")).to_have_text(
        ["1 photo, until 2060-01-31", "1 photo", "not let in, as Status is 'Terminated'"]
    )
    assert tab.inner_text("#unused").endswith("hr/photos/0.npy, hr/photos/2.npy, hr/photos/4.npy")
    assert press(tab, "#enrol-files")[0] == "lab: added Jo (1), Jo (2)."
    assert Admin.open().roster("lab")[0].until == date(2060, 1, 31)

    tab.get_by_label("Remove Jo (1)").click()
    press(tab, "#remove")
    assert enrol(tab, "hr")[0] == "lab: no member changed."
    assert press(tab, action("Let Jo (1) back into lab"))[0] == "lab: added Jo (1)."


def test_one_person_s_folder_can_be_read_as_one_member_and_mended(tab, people):
    write({f"Ada/{number}.npy": people[0, number] for number in range(3)} | {"Ada/x.jpg": b""})
    drop(tab, Path("Ada").absolute())
    expect(tab.locator("#listed bdi")).to_have_text(["0", "1", "2", "x"])
    tab.check("#one-person")
    expect(tab.locator("#listed bdi")).to_have_text(["Ada"])
    assert "Ada/x.jpg is empty" in press(tab, "#enrol-files")[1][0]
    Path("Ada/x.jpg").unlink()
    write({"Ada/0.npy": people[0, 3].astype(np.float64)})
    assert enrol(tab, "Ada")[0] == "lab: added Ada."
    assert Admin.open().members("lab") == {"Ada": 3}


def test_the_page_keeps_to_the_chosen_group(tab, people):
    write({"a.npy": people[0, 0], "bad.jpg": b""})
    Admin.open().enroll("first", {"Zed": people[1, 0]}, descriptors="sface")
    enrol(tab, "a.npy")
    tab.reload()
    expect(tab.locator("#count")).to_have_text("1 member in lab")
    tab.get_by_label("Remove a").click()
    expect(tab.locator("#removal h2")).to_have_text("Remove a from lab?")
    tab.keyboard.press("Escape")

    assert enrol(tab, "a.npy", "bad.jpg")[0] == "Nothing was enrolled in lab."
    tab.select_option("#group", "")
    expect(tab.locator("#count")).to_have_text("New group")
    assert tab.is_hidden("#notice") and tab.input_value("#new-group") == ""
    assert press(tab, "#enrol-files")[1][0] == "The new group has no name."
    tab.fill("#new-group", "LAB")
    assert tab.is_hidden("#notice")
    tab.keyboard.press("Enter")
    expect(tab.locator("#count")).to_have_text("1 member in lab")


def test_names_are_found_however_they_are_spelt(tab, people):
    Admin.open().enroll(
        "lab", {"Kofi_Annan": people[0, 0], "Sean O’Brien": people[1, 0]}, descriptors="sface"
    )
    tab.reload()
    for typed, found in {"Kofi Annan": "Kofi_Annan", "O'Brien, sean": "Sean O’Brien"}.items():
        tab.fill("#search", typed)
        expect(tab.locator("#members bdi")).to_have_text([found])


def test_dates_and_hours_are_set_on_the_page(tab, people):
    write({"a.npy": people[0, 0]})
    tab.fill("#until", "2060-01-31")
    enrol(tab, "a.npy")
    expect(tab.locator("#members .quiet")).to_have_text("1 photo, until 2060-01-31")
    assert tab.input_value("#until") == ""
    for hours, outcome in {
        "9-5": "The dates and hours of a in lab were not changed.",
        "weekdays 8-18": "a may come into lab until 2060-01-31 on Mon-Fri 08:00-18:00.",
    }.items():
        tab.get_by_label("Hours a").click()
        tab.fill("#limits [name=hours]", hours)
        assert press(tab, "#limits .primary")[0] == outcome
    assert Admin.open().roster("lab")[0].hours == "Mon-Fri 08:00-18:00"


def test_a_removal_says_that_the_face_is_still_in(tab, people):
    Admin.open().enroll("lab", {"Tom_Cruise": people[0, 0]}, descriptors="sface")
    Admin.open().enroll("office", {"Tom Cruise": people[0, 1]}, descriptors="sface")
    tab.reload()
    tab.get_by_label("Remove Tom_Cruise").click()
    tab.check("#everywhere")
    title, lines = press(tab, "#remove")
    assert title == "Removed Tom_Cruise from lab, but their face is still in."
    assert lines[0].endswith("'office', as Tom Cruise")


def test_a_server_that_stops_after_its_commit(browser, enter, tmp_path, people):
    site = enter(closing(Site(tmp_path, tmp_path / "heagg.db"))).open()
    for group in ("a", "lab", "z"):
        site.admin.enroll(group, {"Ada": people[0, 0], "Bob": people[1, 0]}, descriptors="sface")
    middleman, commits_left = enter(closing(Middleman(site.url))), [0]

    def behave(exchange):
        if site.server.process.poll() is None:
            reply = exchange.forward()
            commits_left[0] -= exchange.command == "PUT"
            if exchange.command == "PUT" and commits_left[0] == 0:
                return site.server.kill()
            exchange.reply(*reply)
        return None

    middleman.behave = behave
    tab = enter(
        browser.tab(
            enter(served(console_page(site.another_admin(url=middleman.url), "sface"))).link
        )
    )
    tab.select_option("#group", "lab")
    write({tmp_path / "Cy.npy": people[2, 0]})
    commits_left[0] = 1
    title, lines = enrol(tab, tmp_path / "Cy.npy")
    assert title == "No answer came while enrolling 1 member in lab."
    assert lines[0].startswith("it is not known whether the group 'lab' was changed")
    assert tab.inner_text("#count") == "Members of lab" and not shown(tab)
    site.server.start()
    expect(tab.locator("#count")).to_have_text("3 members in lab")
    expect(tab.locator("#notice")).to_contain_text("lab has 1 of those 1.")

    commits_left[0] = 2
    tab.get_by_label("Remove Ada").click()
    tab.check("#everywhere")
    assert [line.partition(":")[0] for line in press(tab, "#remove")[1][:3]] == [
        "the group 'a' was changed",
        "it is not known whether the group 'lab' was changed",
        "the group 'z' was not changed",
    ]
    site.server.start()
    expect(tab.locator("#notice")).to_contain_text("Ada is no longer in lab.")
    assert press(tab, action("Try again"))[0] == "Removed Ada from z."
    assert shown(tab) == ["Bob", "Cy"]


def test_the_camera_enrols_with_a_badge_where_the_group_takes_them(tab, browser, people, ada):
    Admin.open().enroll("lab", {"Bob": people[0, 0]}, badges={"Bob": "1"}, descriptors="sface")
    browser.point_at(ada)
    tab.reload()
    tab.click("#start-camera")
    tab.fill("#name", "Ada")
    tab.fill("#badge", "0042")
    assert press(tab, "#sitting .primary")[0] == "lab: added Ada."
    assert [bool(Terminal.open().verify("lab", ada, badge=each)) for each in ("42", "1")] == [1, 0]


def test_a_photo_that_cannot_identify_anyone_is_named(tab, people):
    write({"staff/Ada/worn.npy": 5 * people[0, 0] / np.linalg.norm(people[0, 0])})
    assert enrol(tab, "staff")[1][0].startswith("Ada: staff/Ada/worn.npy shows too little")


def test_a_rejection_is_explained_and_no_advice_names_a_flag(tab, people):
    write({"a.npy": people[0, 0], "same.npy": people[0, 1], "other.npy": people[1, 0]})
    write({"mixed.csv": b"name,photo,status\nb,other.npy,On leave"})
    assert enrol(tab, "mixed.csv", "other.npy")[1][-1] == "Correct it."
    tab.click("#clear-files")
    enrol(tab, "a.npy")

    def explain(photo):
        tab.get_by_label("Explain a").click()
        tab.set_input_files("#rejected", photo)
        expect(tab.locator("#notice-title")).to_contain_text(f"{photo} as a.")
        return tab.inner_text("#notice")

    assert explain("same.npy").startswith("lab accepts")
    assert "does not look like a" in explain("other.npy")
    Admin.open().schedule("lab", "a", start="2060-01-01")
    told = explain("a.npy")
    assert "outside their dates or hours" in told and "heagg" not in told
