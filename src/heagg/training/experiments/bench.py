"""Running one experiment: on whom it trains and tests, and keeping its result across a kill."""

from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

import msgspec
import numpy as np
from numpy.typing import NDArray

from heagg.errors import InputError
from heagg.evaluation import with_test_part
from heagg.evaluation.metrics import Estimate
from heagg.faces import Describer, DescriptorSet, load_people
from heagg.files import write_atomically
from heagg.training.experiments.scoring import Scorer, Scores
from heagg.training.experiments.variants import Variant
from heagg.training.heads.external import source_hash
from heagg.training.material import digest, fingerprint, require_variety
from heagg.training.sampling import PairSampler

_SAME_PERSON = 0.5  # the cosine between two people's mean descriptors
_FEWEST_PEOPLE = 64  # two groups of 16 to tune on, and two to judge by


@dataclass(frozen=True)
class Row:
    name: str
    bits: int
    members_per_code: int
    settings: Variant | None
    figures: list[dict[str, Estimate]]  # on the test part of each set


@dataclass(frozen=True)
class Part:
    """The counts of a set's people who have two photos or more."""

    name: str
    training_people: int
    test_people: int
    dropped_people: int  # for being in the first set too


class Bench:
    def __init__(self, paths: list[Path], steps: int, cache: Path | None) -> None:
        self._steps, self._cache, self._data = steps, cache, [fingerprint(p) for p in paths]
        self._training: list[DescriptorSet] = []
        self._test: list[DescriptorSet] = []
        self.parts: list[Part] = []
        first, *others = (load_people(path, Describer()) for path in paths)
        for path, everyone in zip(paths, (first, *others), strict=True):
            people = everyone if everyone is first else without_people_of(first, everyone)
            test = with_test_part(people).test if people.test is None else people.test
            assert test is not None
            self._training.append(people.select(~test))
            self._test.append(people.select(test))
            sizes = _paired(self._training[-1]), _paired(self._test[-1])
            if min(sizes) < _FEWEST_PEOPLE:
                raise InputError(
                    f"{path} has {sizes[0]} people with two photos to train on and {sizes[1]} to "
                    f"test on, and the experiments need {_FEWEST_PEOPLE} of each"
                )
            require_variety(path, self._training[-1])
            self.parts.append(Part(path.stem, *sizes, _paired(everyone) - sum(sizes)))
        if cache:
            cache.mkdir(parents=True, exist_ok=True)

    def fixed(self, name: str, scorer: Scorer, bits: int, size: int) -> Row:
        return Row(name, bits, size, None, self._figures(scorer, size))

    def trained(self, name: str, variant: Variant, *, on: int = 0, tune: bool = True) -> Row:
        code = source_hash(variant.pooling) if ":" in variant.pooling else None
        key = digest((name, variant, code, on, tune, self._steps, self._data))
        path = self._cache and self._cache / f"{key}.json"
        if path:
            with suppress(FileNotFoundError, msgspec.DecodeError):
                return msgspec.json.decode(path.read_bytes(), type=Row)
        if tune:
            variant = variant.tuned(self._training[on], -(-self._steps // 3))
        scorer, size = variant.train(self._training[on], self._steps), variant.members_per_code
        row = Row(name, variant.bits, size, variant, self._figures(scorer, size))
        if path:
            write_atomically(path, msgspec.json.encode(row))
        return row

    def _figures(self, scorer: Scorer, size: int) -> list[dict[str, Estimate]]:
        return [
            Scores.draw(scorer, test, size).figures(
                Scores.draw(scorer, training, size).best_threshold()
            )
            for training, test in zip(self._training, self._test, strict=True)
        ]


def without_people_of(first: DescriptorSet, second: DescriptorSet) -> DescriptorSet:
    """Sets name their people differently, so those in both are found by their faces."""
    known = _mean_faces(first)
    closest = np.array([(known @ face).max() for face in _mean_faces(second)])
    return second.select(np.isin(second.person, np.unique(second.person)[closest < _SAME_PERSON]))


def _mean_faces(people: DescriptorSet) -> NDArray[np.float32]:
    names, person = np.unique(people.person, return_inverse=True)
    sums = np.zeros((len(names), people.descriptors.shape[1]), np.float32)
    np.add.at(sums, person, people.descriptors)
    sums /= np.linalg.norm(sums, axis=1, keepdims=True)
    return sums


def _paired(people: DescriptorSet) -> int:
    return len(PairSampler(people.person))
