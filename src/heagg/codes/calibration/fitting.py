"""Fitting a model's calibration to labelled faces: for any site, or for one."""

from collections.abc import Sequence
from statistics import NormalDist

import numpy as np
from msgspec.structs import replace

from heagg.codes.calibration.forecast import GenuineTrials
from heagg.codes.calibration.record import MAX_MEMBERS_PER_CODE, Calibration, Response, Tail
from heagg.codes.members import Member
from heagg.codes.model import Model
from heagg.codes.network import Floats, pair_cosines, unit
from heagg.codes.offset import Offset
from heagg.codes.offset_fitting import fit_offset
from heagg.errors import InputError
from heagg.faces import DescriptorSet

FEWEST_AT_A_SITE = 20

_FILLS = (1, 2, 3, 4, 6, 8, 12, 16, 32, MAX_MEMBERS_PER_CODE)
_MOST_PEOPLE, _FEWEST_FACES = 3072, 4 * MAX_MEMBERS_PER_CODE
_LOOK_ALIKES, _FARTHEST_PULL = 768, 0.9
_TAIL_START, _TAIL_SCORES = 0.01, 50  # a tail is fitted out to where this many scores are left

# Stands in until `calibrate` has run, and accepts nobody.
PLACEHOLDER = Calibration([], Tail(0, 1, 1), [Response(MAX_MEMBERS_PER_CODE, 1e9, 0, 0, 1, [[0]])])


def calibrate(model: Model, people: DescriptorSet) -> Model:
    """Measure a new network's impostor tail, and how its inner products follow cosines."""
    rng = np.random.default_rng(0)
    members = members_of(model, people, 2)
    faces = np.array([member.descriptors[0] for member in members])
    if not model.network.group_offset:
        model = model.recalibrated(replace(model.calibration, centre=faces.mean(axis=0).tolist()))
    faces = _topped_up(faces, rng)
    tail, trials = fit_tail(impostor_cosines(model, faces)), GenuineTrials(model, members, Offset())
    responses = [_response(model, faces, fill, tail, rng) for fill in _FILLS]
    calibration = replace(model.calibration, tail=tail, responses=trials.added_to(responses))
    return model.recalibrated(calibration)


def calibrate_for_site(model: Model, people: DescriptorSet) -> Model:
    """Expect strangers and members like `people`, leaving out their test part if they have one.

    Thresholds only rise, since anyone may come to a door.
    """
    members, old = (
        members_of(model, people.without_test_part(), FEWEST_AT_A_SITE),
        model.calibration,
    )
    cosines = impostor_cosines(model, np.array([member.descriptors[0] for member in members]))
    stretch = max(1.0, float(cosines.std()) / old.tail.deviation)
    trials = GenuineTrials(model, members, fit_offset(model, members))
    new = replace(old.widened(stretch), responses=trials.added_to(old.responses))
    return model.recalibrated(replace(new, site_shift=float(cosines.mean())))


def impostor_cosines(model: Model, faces: Floats) -> Floats:
    return pair_cosines(model.positions(faces))


def fit_tail(cosines: Floats) -> Tail:
    """Fit a line to the upper quantiles against the normal distribution's, never a flatter one."""
    deviation = float(cosines.std())
    chances = np.geomspace(_TAIL_START, min(_TAIL_START / 2, _TAIL_SCORES / len(cosines)), 8)
    z = np.array([-NormalDist().inv_cdf(chance) for chance in chances])
    quantiles = np.quantile(cosines, 1 - chances)
    scale = max(deviation, float(np.polyfit(z, quantiles, 1)[0]))
    return Tail(float((quantiles - scale * z).mean()), scale, deviation)


def members_of(model: Model, people: DescriptorSet, fewest: int) -> Sequence[Member]:
    """Give the people as members, with both the people and their photos in random order."""
    if people.descriptor_sha256 != model.descriptor.sha256:
        raise InputError(
            "these descriptors come from another network than the model's",
            "make them again with `heagg embed --model`",
        )
    rng, rows = np.random.default_rng(0), dict[str, list[int]]()
    for row in rng.permutation(len(people)).tolist():
        rows.setdefault(people.person[row], []).append(int(row))
    if (returning := sum(len(photos) > 1 for photos in rows.values())) < fewest:
        raise InputError(
            f"calibration needs {fewest} people with two photos or more, and found {returning}",
            "give each person a subfolder of photos, taken on different days",
        )
    # If there are too many, those who come back are the ones to keep.
    names = sorted(rng.permutation(sorted(rows)).tolist(), key=lambda name: len(rows[name]) == 1)
    return [Member(name, people.descriptors[rows[name]]) for name in names[:_MOST_PEOPLE]]


def _response(
    model: Model, faces: Floats, fill: int, tail: Tail, rng: np.random.Generator
) -> Response:
    """Regress on look-alikes made for the purpose, and take the noise from real strangers' tail."""
    strangers, members = np.array_split(faces, 2)
    members = members[: len(members) // fill * fill]
    codes = model.codes(members.reshape(-1, fill, faces.shape[1]))
    scores = model.queries(strangers).astype(np.float32) @ codes.T.astype(np.float32)

    # Real strangers hardly ever come near a member, so pull some of them towards one.
    target = rng.integers(len(members), size=_LOOK_ALIKES)
    pull = (members[target] - faces.mean(axis=0)) * rng.uniform(0, _FARTHEST_PULL, (len(target), 1))
    alike = unit(rng.choice(strangers, len(target)) + pull)
    cosines = (model.positions(alike) * model.positions(members[target])).sum(axis=1)
    products = (model.queries(alike) * codes[target // fill]).sum(axis=1, dtype=int)
    quadratic, linear, constant = np.polyfit(cosines, products, 2).tolist()
    noise = float(np.std(products - np.polyval([quadratic, linear, constant], cosines)))
    response = Response(fill, constant, linear, quadratic, max(1.0, noise), [])

    chance = min(_TAIL_START, _TAIL_SCORES / scores.size)
    z = -NormalDist().inv_cdf(chance / fill)
    observed = np.quantile(scores, 1 - chance) - constant
    unexplained = observed**2 - response.signal(tail.at(z)) ** 2
    return replace(response, noise=max(response.noise / 2, float(max(0, unexplained) ** 0.5 / z)))


def _topped_up(faces: Floats, rng: np.random.Generator) -> Floats:
    """Add random faces around the same mean, if there are too few to fill the largest codes."""
    mean, missing = faces.mean(axis=0), max(0, _FEWEST_FACES - len(faces))
    noise = rng.normal(0, (faces - mean).std(), (missing, len(mean)))
    return rng.permutation(np.concatenate([faces, unit(mean + noise)]))
