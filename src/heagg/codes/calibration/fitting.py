"""Fitting a model's calibration to labelled faces: for any site, or for one."""

import math
from collections.abc import Sequence

import numpy as np
from msgspec.structs import replace

from heagg.codes.blur import blurred, secret_generator
from heagg.codes.calibration.likeness import estimate_likeness
from heagg.codes.calibration.record import MAX_MEMBERS_PER_CODE, Calibration, Likeness, Response
from heagg.codes.calibration.response import Rehearsal
from heagg.codes.calibration.visits import Visits
from heagg.codes.members import Member
from heagg.codes.model import Model
from heagg.codes.network import Floats, unit
from heagg.codes.offset import Offset
from heagg.codes.offset_fitting import fit_offset
from heagg.errors import InputError
from heagg.faces import DescriptorSet

FEWEST_AT_A_SITE = 20

_FILLS = (1, 2, 3, 4, 6, 8, 12, 16, 32, MAX_MEMBERS_PER_CODE)
# How much worse than the calibration's own people a site is taken to be, until it shows otherwise.
_UNKNOWN_SITE_SHIFT, _UNKNOWN_SITE_STRETCH = 0.18, 1.07
_MOST_PEOPLE, _FEWEST_FACES = 3072, 4 * MAX_MEMBERS_PER_CODE

# Stands in until `calibrate` has run, and accepts nobody.
PLACEHOLDER = Calibration(
    [], 1, Likeness(0, 1), [Response(MAX_MEMBERS_PER_CODE, 1e9, 0, 0, 0, 1, [[0]])]
)


def calibrate(model: Model, people: DescriptorSet) -> Model:
    """Measure how a new network responds, and prepare it for sites unlike `people`."""
    rng = np.random.default_rng(0)
    members = _members(model, people, 2, rng)
    faces = np.array([member.descriptors[0] for member in members])
    total = faces.sum(axis=0)
    if model.network.group_offset:  # then it is only a landmark, and can afford to hide each face
        total = blurred(total, secret_generator(faces))
    centre = (total / len(faces)).tolist()
    model = model.recalibrated(replace(model.calibration, centre=centre))

    faces = _topped_up(faces, rng)
    usual = measure_likeness(model, faces)
    rehearsal, visits = Rehearsal(model, faces, Offset(), usual), Visits(model, members, Offset())
    responses = [
        replace(rehearsal.fit(fill, rng), member_scores=visits.quantiles(fill)) for fill in _FILLS
    ]
    prior = worsened(usual, _UNKNOWN_SITE_SHIFT, _UNKNOWN_SITE_STRETCH)
    return model.recalibrated(Calibration(centre, usual.deviation, prior, responses))


def calibrate_for_site(model: Model, people: DescriptorSet) -> Model:
    """Expect strangers and members like `people`, leaving out their test part if they have one."""
    fitted = people.without_test_part()
    members = _members(model, fitted, FEWEST_AT_A_SITE, np.random.default_rng(0))
    faces = np.array([member.descriptors[0] for member in members])
    usual, doubt = measure_likeness(model, faces), 2 / len(faces)  # two standard errors
    prior = worsened(usual, doubt * math.sqrt(2) * usual.deviation, 1 + doubt)
    # With this prior, no face of the site needs to be told from the first calibration's.
    centre = [] if model.network.group_offset else model.calibration.centre
    model = model.recalibrated(replace(model.calibration, centre=centre, prior=prior))

    # Everyone is tried as one group, in case the site's tail is heavier than its moments show.
    singles = [Member(member.name, member.descriptors[:1]) for member in members]
    offset = fit_offset(model, singles)
    rehearsal = Rehearsal(model, faces, offset, estimate_likeness(model, singles, offset))
    visits = Visits(model, members, offset)
    responses = [
        replace(rehearsal.raised(response), member_scores=visits.quantiles(response.fill))
        for response in model.calibration.responses
    ]
    return model.recalibrated(replace(model.calibration, responses=responses))


def _members(
    model: Model, people: DescriptorSet, fewest: int, rng: np.random.Generator
) -> Sequence[Member]:
    """The people and their photos in random order."""
    if people.descriptor_sha256 != model.descriptor.sha256:
        raise InputError(
            "these descriptors come from another network than the model's",
            "make them again with `heagg embed --model`",
        )
    rows: dict[str, list[int]] = {}
    for row in rng.permutation(len(people)):
        rows.setdefault(people.person[row], []).append(row)
    if (returning := sum(len(photos) > 1 for photos in rows.values())) < fewest:
        raise InputError(
            f"calibration needs {fewest} people with two photos or more, and found {returning}",
            "give each person a subfolder of photos, taken on different days",
        )
    names = rng.permutation(sorted(rows)).tolist()
    # If there are too many, those who come back are the ones to keep.
    kept = set(sorted(names, key=lambda name: len(rows[name]) == 1)[:_MOST_PEOPLE])
    return [Member(name, people.descriptors[rows[name]]) for name in names if name in kept]


def measure_likeness(model: Model, faces: Floats) -> Likeness:
    positions = model.positions(faces)
    cosines = (positions @ positions.T)[~np.eye(len(faces), dtype=bool)]
    # Vectors with nothing in common vary this much, whatever a small sample suggests.
    return Likeness(float(cosines.mean()), max(float(cosines.std()), positions.shape[1] ** -0.5))


def worsened(usual: Likeness, shift: float, stretch: float) -> Likeness:
    return Likeness(min(1.0, max(0.0, usual.mean) + shift), usual.deviation * stretch)


def _topped_up(faces: Floats, rng: np.random.Generator) -> Floats:
    """Add random faces around the same mean, if there are too few to fill the largest codes."""
    mean, missing = faces.mean(axis=0), max(0, _FEWEST_FACES - len(faces))
    noise = rng.normal(0, (faces - mean).std(), (missing, len(mean)))
    return rng.permutation(np.concatenate([faces, unit(mean + noise)]))
