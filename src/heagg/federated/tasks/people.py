"""One site's faces, and dealing a data set out to several sites."""

from dataclasses import dataclass
from pathlib import Path

import numpy as np

from heagg.codes import generate_people
from heagg.codes.network import Floats
from heagg.errors import InputError
from heagg.faces import Describer, DescriptorSet, load_people
from heagg.federated.task import Say
from heagg.training.sampling import held_for_judging


@dataclass(frozen=True)
class SitePeople:
    """Those that are held out judge the trained head and calibrate it."""

    training: DescriptorSet
    held: DescriptorSet

    @classmethod
    def of(cls, people: DescriptorSet, seed: int = 0) -> SitePeople:
        rows = held_for_judging(people.person, seed)
        return cls(people.select(~rows), people.select(rows))


def read_people(path: Path, say: Say) -> DescriptorSet:
    """Everyone outside the test part, as the default descriptor network sees them."""
    people = load_people(path, Describer())
    for error in people.skipped:
        say("skipped", str(error))
    return people.without_test_part()


def dealt(people: DescriptorSet, sites: int, seed: int = 0) -> list[DescriptorSet]:
    """Each person goes to one site, and each site gets as many with several photos."""
    names, person, photos = np.unique(people.person, return_inverse=True, return_counts=True)
    if len(names) < sites:
        raise InputError(f"{len(names):,} people cannot fill {sites:,} sites", "lower --sites")
    order = np.lexsort((np.random.default_rng(seed).random(len(names)), photos == 1))
    site = (order.argsort() % sites)[person]
    return [people.select(site == number) for number in range(sites)]


def labelled(faces: Floats) -> DescriptorSet:
    """From `[people, photos, dimension]`."""
    person = np.arange(len(faces)).repeat(faces.shape[1]).astype(str)
    return DescriptorSet(faces.reshape(len(person), -1), person, np.arange(len(person)).astype(str))


def generated(people: int, photos: int, seed: int = 0) -> DescriptorSet:
    """People who do not exist, and so are the same at every site and private to none."""
    return labelled(generate_people(people, photos, np.random.default_rng(seed)))
