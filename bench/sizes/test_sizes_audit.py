"""`heagg audit --quick` on descriptor sets of three sizes."""

import json

import numpy as np

from bench.harness.processes import HEAGG, run
from heagg.codes import generate_people
from heagg.faces import DescriptorSet

PEOPLE = {"small": 200, "usual": 2000, "ten times": 20_000}
PHOTOS = 3


def test_sizes_audit(benchmark, size, sized, tmp_path):
    count, file = PEOPLE[size], tmp_path / "people.npz"
    faces = generate_people(count, PHOTOS, np.random.default_rng(7)).reshape(count * PHOTOS, -1)
    photo = np.arange(len(faces))
    DescriptorSet(faces, (photo // PHOTOS).astype(str), photo.astype(str)).save(file)

    def audit(*options):
        figures, output = run(HEAGG, "audit", file, "--json", "--quick", *options)
        found = json.loads(output)
        assert (found["passed"], found["people"]) == (True, count)
        sized(f"`{' '.join(('heagg audit --quick', *options))}`", f"{count:,} people", figures)

    def audits():
        if size == "usual":  # three whole audits would take too long
            audit()
        audit("--only", "gallery", "--only", "master-faces")  # all that grows with the people

    benchmark.pedantic(audits)
