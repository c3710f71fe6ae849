"""An HR export gives the same people however it was saved, or a message that names the cause."""

import base64
import csv
import io
import zipfile
from datetime import date, datetime

import pytest
from hypothesis import given
from hypothesis import strategies as st
from openpyxl import Workbook

from heagg.errors import InputError
from heagg.people import ListFormat, list_members, list_people
from heagg.people.dates import parse_date
from heagg.people.hours import format_hours, parse_hours

HEADINGS = ["Employee ID", "First Name", "Last Name", "Department", "Status", "End Date", "Photo"]
ROWS = [
    ["0017", "John", "Smith", "Sales, North", "Active", None, "p/17.jpg"],
    ["0018", "John", "Smith", "Legal", "Active", date(2060, 3, 4), "p/18.jpg"],
    ["0019", "Zoë", "O'Brien", "Legal", "Terminated", date(2020, 3, 25), "p/19.jpg"],
]
EXPECTED = [
    ("John Smith (17)", None, False, ["17.jpg"]),
    ("John Smith (18)", date(2060, 3, 4), False, ["18.jpg"]),
    ("Zoë O'Brien (19)", date(2020, 3, 25), True, ["19.jpg"]),
]


def as_csv(dates="%Y-%m-%d", ids=str, encoding="utf-8", title=(), headings=HEADINGS, **dialect):
    rows = [[ids(r[0]), *r[1:5], r[5] and r[5].strftime(dates), r[6]] for r in ROWS]
    csv.writer(text := io.StringIO(), **dialect).writerows([*title, headings, *rows])
    return text.getvalue().encode(encoding)


def as_workbook(*sheets):
    book = Workbook()
    for rows in sheets:
        sheet = book.create_sheet()
        for row in rows:
            sheet.append(row)
    book.save(file := io.BytesIO())
    return file.getvalue()


def read(tmp_path, content, suffix=".csv", **format):
    path = tmp_path / f"staff{suffix}"
    path.write_bytes(content if isinstance(content, bytes) else content.encode())
    people = list_people([path], format=ListFormat(**format))
    if unclear := [person.unclear for person in people if person.unclear]:
        raise unclear[0]
    return people


def summary(people):
    return [(p.label, p.fields["until"], bool(p.gone), [f.name for f in p.photos]) for p in people]


@pytest.mark.parametrize(
    "saved",
    [
        {},
        {"encoding": "utf-8-sig", "quoting": csv.QUOTE_ALL},
        {"encoding": "utf-16", "delimiter": "\t", "dates": "%m/%d/%Y", "ids": int},
        {"delimiter": ";", "dates": "%d.%m.%Y", "title": [["Staff"], []]},
        {"dates": "%d/%m/%Y %H:%M", "ids": float},
        {"dates": "%d-%b-%y", "ids": '="{}"'.format},
        {"dates": "%B %d, %Y", "headings": [h.upper().replace(" ", "_") for h in HEADINGS]},
        {"dates": "%Y/%m/%d", "headings": ["Employee #", *HEADINGS[1:]]},
        {"dates": "%Y-%m-%dT00:00:00Z"},
    ],
)
def test_an_export_as_csv(tmp_path, saved):
    assert summary(read(tmp_path, as_csv(**saved))) == EXPECTED


def test_an_export_as_a_workbook(tmp_path):
    numbered = [[int(row[0]), *row[1:]] for row in ROWS]
    serial = [[*r[:5], r[5] and (r[5] - date(1899, 12, 30)).days, r[6]] for r in ROWS]
    for rows in (ROWS, numbered, serial):
        book = as_workbook([["Notes"]], [["Staff", datetime(2027, 1, 1)], [], HEADINGS, *rows])
        assert summary(read(tmp_path, book, ".xlsx")) == EXPECTED


def test_a_workbook_that_is_unclear_damaged_or_huge(tmp_path):
    with zipfile.ZipFile(huge := io.BytesIO(), "w") as archive:
        archive.writestr("sheet.xml", "")
        archive.filelist[0].file_size = 2**31
    for content, cause in {
        as_workbook([HEADINGS, *ROWS], [HEADINGS, ROWS[2]]): "several sheets",
        as_workbook([HEADINGS, *ROWS])[:-99]: "is damaged",
        huge.getvalue(): "the limit for a list",
    }.items():
        with pytest.raises(InputError, match=rf"staff\.xlsx.*{cause}"):
            read(tmp_path, content, ".xlsx")


def test_other_headings_and_values_are_given_by_option(tmp_path):
    text = "Nr;Wer;Bild;Stand;Hours\n7;Ada;a.jpg;aktiv;40\n8;Bob;b.jpg;weg;40\n"
    columns = {"id": "nr", "name": "Wer", "photo": "Bild", "status": "Stand", "hours": ""}
    people = read(tmp_path, text, columns=columns, values={"Aktiv": True, "weg": False})
    assert [(each.label, bool(each.gone)) for each in people] == [("Ada (7)", 0), ("Bob (8)", 1)]
    with pytest.raises(InputError, match="no column headed 'Ende'"):
        read(tmp_path, text, columns=columns | {"until": "Ende"})


@pytest.mark.parametrize(
    ("heading", "cell"),
    [
        ("Status", "terminated"),
        ("Consent", "No"),
        ("Biometric consent (Y/N)", "N"),
        ("Active", "FALSE"),
        ("Terminated", "yes"),
    ],
)
def test_a_row_can_mark_someone_as_gone(tmp_path, heading, cell):
    [person] = read(tmp_path, f"name,photo,{heading}\nAda,a.jpg,{cell}\n")
    assert person.gone == f"{heading} is {cell!r}"
    assert list_members([tmp_path / "staff.csv"]) == {}


@pytest.mark.parametrize(
    ("heading", "cell", "cause"),
    [
        ("Status", "On leave", "'On leave' is neither"),
        ("Consent", "", "'' is neither"),
        ("End Date", "03/04/2060", "04 March 2060 or 03 April 2060"),
        ("End Date", "March 2060", "is not a date"),
        ("End Date", "2060-31-03", "is not a date"),
        ("End Date", "31/02/2060", "is not a date"),
        ("End Date", "########", "is not a date"),
        ("Hours", "40", "'40' are unclear"),
        ("Employee ID", "1.23E+11", "lost its digits"),
    ],
)
def test_an_unclear_value_is_refused_by_name(tmp_path, heading, cell, cause):
    with pytest.raises(InputError, match=f"line 2: under {heading}, .*{cause}"):
        read(tmp_path, f"name,photo,{heading}\nAda,a.jpg,{cell}\n")


@pytest.mark.parametrize(
    ("heading", "key"),
    [("Status Code", "status"), ("Planned end", "until"), ("Consent to face scan", "consent")],
)
def test_a_column_that_may_shut_someone_out_is_not_ignored(tmp_path, heading, key):
    text = f"name,photo,{heading},Marital Status,Termination Reason\nAda,a.jpg,?,single,\n"
    with pytest.raises(InputError, match=f"the column '{heading}' may or may not"):
        read(tmp_path, text)
    assert not read(tmp_path, text, columns={key: ""})[0].gone


def test_a_date_needs_its_order_only_where_that_matters():
    assert parse_date("03/04/2060", "dmy") == date(2060, 4, 3)
    assert parse_date("03/04/2020") == date(2020, 4, 3)
    assert parse_date("12/31/9999") is None
    with pytest.raises(InputError):
        parse_date("25/03/2060", "mdy")


def test_the_earliest_of_two_end_dates_counts(tmp_path):
    text = "name,photo,Contract End,Termination Date\nAda,a.jpg,2060-01-01,2050-01-01"
    assert read(tmp_path, text)[0].fields["until"] == date(2050, 1, 1)


@pytest.mark.parametrize("second", ["1,Bob,b.jpg,Active", "1,Ada,a.jpg,Terminated"])
def test_rows_of_one_id_must_agree(tmp_path, second):
    with pytest.raises(InputError, match=r"line 2 and .*line 3 disagree about Ada \(1\)"):
        read(tmp_path, f"ID,name,photo,status\n1,Ada,a.jpg,Active\n{second}\n")


def test_photos_in_base64_and_by_url(tmp_path):
    photo = bytes(range(256)) * 800
    plain, wrapped = base64.b64encode(photo).decode(), base64.encodebytes(photo).decode()
    text = f'name,photo\na,{plain}\nb,"data:image/jpeg;base64,{plain}"\nc,"{wrapped}"\n'
    *embedded, linked = read(tmp_path, text + "d,https://example.org/d.jpg\n")
    assert [person.photos for person in embedded] == [[photo]] * 3
    assert not linked.photos and "gives a URL" in str(linked.errors[0])


def test_other_kinds_of_list_are_named(tmp_path):
    with pytest.raises(InputError, match=r"staff\.vcf is a vCard"):
        read(tmp_path, "BEGIN:VCARD", ".vcf")


def test_a_list_speaks_for_its_folder(tmp_path):
    (tmp_path / "p").mkdir()
    (tmp_path / "staff.csv").write_bytes(as_csv())
    assert summary(list_people([tmp_path])) == EXPECTED
    (tmp_path / "old.csv").touch()
    with pytest.raises(InputError, match="holds several lists"):
        list_people([tmp_path])


def test_a_list_further_down_does_not_make_its_people_one_member(tmp_path):
    (tmp_path / "export").mkdir()
    (tmp_path / "export/staff.csv").write_bytes(as_csv())
    with pytest.raises(InputError, match=r"staff\.csv is a list, in one person's folder"):
        list_people([tmp_path])


def test_a_live_photo_s_clip_is_no_member(tmp_path):
    for name in ("ada.HEIC", "ada.MOV", "film.mov"):
        (tmp_path / name).touch()
    found = {
        name: [each.name for each in paths] for name, paths in list_members([tmp_path]).items()
    }
    assert found == {"ada": ["ada.HEIC"], "film": ["film.mov"]}


@pytest.mark.parametrize(
    ("typed", "meant"),
    [
        ("mon–fri 8:00 – 18:00", "Mon-Fri 08:00-18:00"),
        ("Weekdays 8am to 6pm, Sat 9-13", "Mon-Fri 08:00-18:00; Sat 09:00-13:00"),
        (
            "Monday, Wed: 08.30-12, 13-17",
            "Mon 08:30-12:00, 13:00-17:00; Wed 08:30-12:00, 13:00-17:00",
        ),
        ("Sun 22:00-06:00", "Mon 00:00-06:00; Sun 22:00-24:00"),
        ("06:00-22:00", "Mon-Sun 06:00-22:00"),
        ("weekends", "Sat-Sun 00:00-24:00"),
    ],
)
def test_hours_as_people_write_them(typed, meant):
    assert format_hours(parse_hours(typed)) == meant


@pytest.mark.parametrize(
    "typed", ["9-5", "Mon 1-5pm", "08:00-18:00 Mon-Fri", "Mon 8-25", "Mon 8", "nights", "none", "-"]
)
def test_hours_that_could_mean_something_else_are_refused(typed):
    with pytest.raises(InputError, match="are unclear"):
        parse_hours(typed)


@given(st.lists(st.integers(0, 7 * 24 * 60 - 1), min_size=2, max_size=12, unique=True))
def test_hours_read_back_as_they_are_shown(edges):
    edges.sort()
    hours = tuple(zip(edges[::2], edges[1::2], strict=False))
    assert parse_hours(format_hours(hours)) == hours
