"""Calibrating a terminal whose faces come through a generator."""

import numpy as np
from numpy.typing import NDArray

from heagg.codes import Member, Model, arrange, encode, fit_rule
from heagg.codes.network import Floats
from heagg.errors import InputError, ModelError
from heagg.faces import Describer, map_photos
from heagg.faces.networks.generator import SIZE, Generator
from heagg.faces.pairs import Pairs

FEWEST_PEOPLE = 100

_MOST_PAIRS, _GROUP, _FAR, _ROUNDS = 2000, 20, 0.001, 4
_TAIL, _CONFIDENCE, _RESAMPLES = 0.002, 0.95, 200


def calibrate_source(model: Model, generator: Generator, pairs: Pairs) -> float:
    """Give the factor on cutoffs at which synthesised strangers score no higher than visible ones.

    Groups are enrolled from the visible photos, and both sides of the other people's pairs are
    scored against them. The factor is the upper confidence limit of the ratio of the two tails.
    """
    if model.descriptor.size != SIZE:
        raise ModelError(
            f"a generator gives faces of {SIZE} pixels, which this model does not take"
        )
    pairs = pairs.select(np.random.default_rng(0).permutation(len(pairs))[:_MOST_PAIRS])
    names, first, person = np.unique(pairs.person, return_index=True, return_inverse=True)
    if len(names) < FEWEST_PEOPLE:
        raise InputError(
            f"a calibration needs usable pairs of {FEWEST_PEOPLE} people, not {len(names)}",
            "photograph more people with both cameras; they need not be members",
        )
    describe = Describer(model.descriptor).describe_aligned
    visible = np.array(map_photos(describe, pairs.visible))
    made = np.array(map_photos(lambda face: describe(generator(face)), pairs.source))
    made, visible = stranger_scores(model, visible[first], person, made, visible)
    return tail_ratio(made, visible, person)


def stranger_scores(
    model: Model, enrolled: Floats, person: NDArray[np.intp], *sides: Floats
) -> Floats:
    """[side, face, code]: inner products over their cutoffs, or -∞ at a face's own group."""
    rng, scores = np.random.default_rng(0), []
    probes = model.probes(np.concatenate(sides))
    queries = probes.query.astype(np.float32)
    for _ in range(_ROUNDS):
        for group in np.array_split(rng.permutation(len(enrolled)), len(enrolled) // _GROUP):
            layout = arrange(model, [Member(str(n), enrolled[[n]]) for n in group], 4)
            codes = encode(model, layout, range(len(layout.codes))).astype(np.float32)
            ratios = queries @ codes.T / fit_rule(model, layout, _FAR).cutoffs(probes)
            ratios = ratios.reshape(len(sides), len(person), -1)
            ratios[:, np.isin(person, group)] = -np.inf
            scores.append(ratios)
    return np.concatenate(scores, axis=2, dtype=np.float32)


def tail_ratio(made: Floats, visible: Floats, person: NDArray[np.intp]) -> float:
    """The upper limit, from redrawing people, of the ratio of the far quantiles. At least 1."""
    rng, people = np.random.default_rng(0), person.max() + 1
    weights = rng.multinomial(people, [1 / people] * people, _RESAMPLES)[:, person]

    def quantiles(scores: Floats) -> Floats:
        top = np.argsort(-scores, axis=None)[: int(10 * _TAIL * scores.size)]
        above = weights[:, top // scores.shape[1]].cumsum(axis=1)
        return scores.flat[top[(above < _TAIL * scores.size).sum(axis=1).clip(max=len(top) - 1)]]

    return max(1.0, float(np.quantile(quantiles(made) / quantiles(visible), _CONFIDENCE)))
