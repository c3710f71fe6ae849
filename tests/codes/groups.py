"""Enrolling arrays of descriptors, and trying faces on them."""

import numpy as np

from heagg.codes import Member, Probe, arrange, encode, fit_rule
from heagg.codes.network import unit
from heagg.faces import DescriptorSet


def members_of(people, photos=1, start=0):
    return [Member(f"m{number}", each[:photos]) for number, each in enumerate(people, start)]


def labelled(people):
    names = np.repeat(np.arange(len(people)), people.shape[1]).astype(str)
    return DescriptorSet(people.reshape(len(names), -1), names, names)


def shifted(people, shared, seed=0):
    """As one camera would see them, with strangers' cosines higher by about `shared`."""
    offset = unit(np.random.default_rng(seed).standard_normal(people.shape[-1]))
    return unit(people + offset * np.sqrt(shared / (1 - shared)))


def accepted(model, members, faces, far=0.001, members_per_code=4):
    layout = arrange(model, members, members_per_code)
    codes = encode(model, layout, range(len(layout.codes))).astype(np.float32)
    probes = faces if isinstance(faces, Probe) else model.probes(faces)
    return (probes.query @ codes.T >= fit_rule(model, layout, far).cutoffs(probes)).any(axis=1)
