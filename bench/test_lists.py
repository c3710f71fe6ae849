"""What a nightly sync costs, and how well a removal finds the same face under another name."""

import time

import numpy as np
import pytest
from numpy.random import default_rng
from scipy.stats import binomtest

from bench.conftest import ROOT
from heagg import Admin, Model
from heagg.codes import Member, find_confusions, generate_people
from heagg.codes.confusions import find_same_faces
from heagg.faces import DescriptorSet

HEADINGS = "Employee ID,First Name,Last Name,Department,Status,End Date,Photo\n"


@pytest.mark.parametrize("kind", ["photos", "descriptors"])
def test_a_sync_of_unchanged_rows(tmp_path, quick, portraits, kind):
    """A row for each photo under `--photos`, or for descriptor files, which enrol far faster."""
    count = 500 if quick else 10_000
    files = [photo.absolute() for photo in portraits[:count]]
    if kind == "descriptors":
        files = [tmp_path / f"{number}.npy" for number in range(count)]
        for file, [face] in zip(files, generate_people(count, 1, default_rng(0)), strict=True):
            np.save(file, face)
    ids = [str(number) for number in range(len(files))]
    rows = (
        f"{n},Zoë,Smith {n},Sales,Active,{'' if n % 20 else f'2060-01-{1 + n % 28:02}'},{file}\n"
        for n, file in enumerate(files)
    )
    (export := tmp_path / "staff.csv").write_text(HEADINGS + "".join(rows), "utf-8")

    def sync(**options):
        started, admin = time.process_time(), Admin.open(tmp_path / "home")
        done = admin.enroll("lab", export, sync=True, skip_bad=True, descriptors="sface", **options)
        return time.process_time() - started, len(done.added + done.updated + done.removed)

    first, added = sync(vouch=ids if kind == "photos" else ())  # a person may have several
    again, changed = sorted(sync() for _ in range(3))[1]
    print(f"\n{added:,} of {len(files):,} {kind} enrolled in {first:.2f} s of CPU")
    print(f"The same list again: {again:.2f} s, or {again / first:.3f} of that")
    assert added and not changed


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
