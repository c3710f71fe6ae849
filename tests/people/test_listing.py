import unicodedata

import pytest

from heagg.errors import InputError
from heagg.people import clean_name, list_members, list_photos

DECOMPOSED = unicodedata.normalize("NFD", "Zoë")
LIST = "name,photo\nAda King,ada/1.jpg\nAda King,ada/2.jpg\nZoë,zoë.jpg\n"


def touch(folder, *names):
    for name in names:
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).touch()
    return [folder / name for name in names]


def test_files_and_subfolders_are_members(tmp_path):
    photos = touch(tmp_path, "Dr. Ada/1.jpg", "Dr. Ada/old/2.jpg", "李 明.v2.JPG")
    (tmp_path / "nobody").mkdir()
    assert list_members([tmp_path]) == {"Dr. Ada": photos[:2], "nobody": [], "李 明.v2": photos[2:]}


def test_spellings_of_a_name_are_one_member_and_no_photo_is_listed_twice(tmp_path):
    photos = touch(tmp_path, f"a/{DECOMPOSED}.jpg", "b/Zoë/1.jpg")
    assert list_members([tmp_path / "a", str(photos[0]), tmp_path / "b"]) == {"Zoë": photos}


def test_litter_is_ignored(tmp_path):
    litter = [".DS_Store", "._1.jpg", "Thumbs.db", "Desktop.ini", "Icon\r", "1.AAE"]
    litter += ["__MACOSX/1.jpg", "@eaDir/1.jpg", "1.jpg:Zone.Identifier", "~$list.xlsx"]
    touch(tmp_path, *litter)
    touch(tmp_path / "ada", *litter)
    assert list_members([tmp_path]) == {"ada": []}


def test_missing_and_foreign_files_are_left_for_the_describer_to_report(tmp_path):
    notes, gone = *touch(tmp_path, "notes.txt"), tmp_path / "gone.jpg"
    assert list_members([tmp_path, gone]) == {"notes": [notes], "gone": [gone]}


def test_photos_keep_their_order_and_folders_are_sorted(tmp_path):
    z, b, a = touch(tmp_path, "z.jpg", "f/b.jpg", "f/a/1.jpg")
    (tmp_path / "f" / "loop").symlink_to(tmp_path / "f")
    assert list_photos([z, tmp_path / "f", z]) == [z, a, b, z]


def test_a_file_with_an_unusable_name_is_named(tmp_path):
    with pytest.raises(InputError, match=r" \.jpg: a name cannot be empty"):
        list_members([tmp_path / " .jpg"])


@pytest.mark.parametrize("name", ["007", "NA", "=1+1", "<b>", "می\u200cنا", "x" * 200])
def test_a_name_stays_as_typed(name):
    assert clean_name(f" {name}\n") == name


@pytest.mark.parametrize("name", ["", " ", "a\nb", "a\x1b[0m", "a\u2028b", "a\udce9", "x" * 201])
def test_an_unusable_name_is_refused(name):
    with pytest.raises(InputError, match="name"):
        clean_name(name)


@pytest.mark.parametrize(
    "content",
    [
        LIST.encode(),
        LIST.replace("\n", "\r\n").encode("utf-8-sig"),
        LIST.replace("\n", "\r").encode(),
        LIST.replace(",", "\t").encode("utf-16"),
        ("sep=;\n" + LIST.replace(",", ";")).encode(),
        ("Staff, 2024\n,\n" + LIST.replace("\n", ",,\n\n")).encode(),
        LIST.replace("name,photo", " Full Name , Photo file").encode(),
        LIST.replace("name,photo\n", "").encode(),
        LIST.replace("/", "\\").encode(),
        LIST.replace(" ", "\xa0").encode(),
        (LIST + LIST).encode(),
        unicodedata.normalize("NFD", LIST).encode(),
        'photo 1,desk,photo 2,member\nada/1.jpg,1,ada/2.jpg,"Ada King"\nzoë.jpg,2,,Zoë'.encode(),
        "name,photo\nAda King,ada\nZoë,zoë.jpg".encode(),
    ],
    ids=range(14),
)
def test_a_list_is_read_as_spreadsheets_save_it(tmp_path, content):
    photos = touch(tmp_path, "ada/1.jpg", "ada/2.jpg", "zoë.jpg")
    (tmp_path / "list.CSV").write_bytes(content)
    assert list_members([tmp_path / "list.CSV"]) == {"Ada King": photos[:2], "Zoë": photos[2:]}


def test_a_listed_member_without_a_photo_does_not_vanish(tmp_path):
    (tmp_path / "list.csv").write_text("name,photo\nada,\n007\n")
    assert list_members([tmp_path / "list.csv"]) == {"ada": [], "007": []}


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        (LIST.encode("cp1252"), "is not Unicode text"),
        (b"", "has no headings"),
        (b"first,last,photo\nAda,King,a.jpg", "has no headings"),
        (b"name,photo\n", "lists nobody"),
        (b"name,photo\nAda,a.jpg\n,b.jpg", "line 3: a name cannot be empty"),
        (b"name,photo\nKing, Ada,a.jpg", "line 2 has too many cells"),
        (b"name,name,photo\nAda,King,a.jpg", "several columns of names"),
        (b'name,photo\nAda,"a.jpg\nGrace,b.jpg\n', "line 3 has a line break"),
    ],
)
def test_an_unclear_list_is_refused_with_its_cause(tmp_path, content, cause):
    (tmp_path / "list.csv").write_bytes(content)
    with pytest.raises(InputError, match=rf"list\.csv.*{cause}"):
        list_members([tmp_path / "list.csv"])


def test_a_huge_list_is_refused_unparsed(tmp_path):
    with (tmp_path / "huge.csv").open("wb") as file:
        file.truncate(2**33)
    with pytest.raises(InputError, match=r"huge\.csv is over 512 MiB"):
        list_members([tmp_path / "huge.csv"])


def test_first_names_beside_surnames_are_not_taken_for_whole_names(tmp_path):
    rows = "John,Smith,a.jpg\nJohn,Jones,b.jpg\n"
    (file := tmp_path / "list.csv").write_text(f"Name,Surname,Photo\n{rows}")
    assert list(list_members([file])) == ["John Smith", "John Jones"]
    file.write_text("Full name,Surname,Photo\nJohn Smith,Smith,a.jpg\n")
    assert list(list_members([file])) == ["John Smith"]


@pytest.mark.parametrize(("name", "hint"), [("", "give every row"), ("Ada\tKing", "retype it")])
def test_a_bad_name_gets_the_hint_that_fits(tmp_path, name, hint):
    (tmp_path / "list.csv").write_text(f"name,photo\n{name},a.jpg\n")
    with pytest.raises(InputError) as refusal:
        list_members([tmp_path / "list.csv"])
    assert refusal.value.hint.startswith(hint)
