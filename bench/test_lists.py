"""What a nightly sync costs, and how well a removal finds the same face under another name."""

import time

import numpy as np
from scipy.stats import binomtest

from bench.conftest import ROOT
from heagg import Admin, Model
from heagg.codes import Member, find_confusions, generate_people
from heagg.codes.confusions import find_same_faces
from heagg.faces import DescriptorSet

HEADINGS = "Employee ID,First Name,Last Name,Department,Status,End Date,Photo\n"


def test_a_sync_of_unchanged_rows(tmp_path, quick):
    """With descriptor files, which make the first enrolment far cheaper than photos do."""
    rows = []
    for number, [face] in enumerate(
        generate_people(1000 if quick else 10_000, 1, np.random.default_rng(0))
    ):
        np.save(tmp_path / f"{number}.npy", face)
        until = "" if number % 20 else f"2060-01-{1 + number % 28:02}"
        rows.append(f"{number},Zoë,Smith {number},Sales,Active,{until},{number}.npy\n")
    (export := tmp_path / "staff.csv").write_text(HEADINGS + "".join(rows), "utf-8")

    def sync():
        started, admin = time.process_time(), Admin.open(tmp_path / "home")
        result = admin.enroll("lab", export, sync=True, descriptors="sface")
        return time.process_time() - started, len(result.added + result.updated + result.removed)

    (first, added), (again, changed) = sync(), min(sync() for _ in range(3))
    print(f"\n{len(rows):,} rows: {first:.2f} s of CPU, then {again:.2f} s ({again / first:.3f})")
    assert (added, changed) == (len(rows), 0)


def test_checks_of_faces():
    lfw, model = DescriptorSet.load(ROOT.parent / "shared/data/lfw.npz"), Model.default()
    held_out = lfw.select(lfw.test)
    albums = [held_out.descriptors[held_out.person == name] for name in np.unique(held_out.person)]
    albums = [album[:2] for album in albums if len(album) > 1]
    counts = {"found": [], "false alarm": [], "second name stopped": [], "own photos stopped": []}
    for start in range(0, len(albums) - 199, 200):
        some = albums[start : start + 200]
        members = [Member(str(number), album[:1]) for number, album in enumerate(some)]
        for member, album in zip(members, some, strict=True):
            alias, whole = Member("alias", album[1:]), Member("whole", album)
            matches = {match for _, match in find_same_faces(model, [alias], members)}
            stopped = find_confusions(model, [*members, alias], ["alias"])
            counts["found"].append(member in matches)
            counts["false alarm"].append(bool(matches - {member}))
            counts["second name stopped"].append(bool(stopped))
            counts["own photos stopped"].append(bool(find_confusions(model, [whole], ["whole"])))
    for what, cases in counts.items():
        low, high = binomtest(sum(cases), len(cases)).proportion_ci()
        print(f"{what}: {np.mean(cases):.3f} ({low:.3f} to {high:.3f}) of {len(cases)}")
    assert np.mean(counts["found"]) > 0.9 > 0.1 > np.mean(counts["false alarm"])
