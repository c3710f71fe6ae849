"""Harder populations, made from a descriptor set: narrow slices, and simulated cameras."""

from dataclasses import replace

import numpy as np

from heagg.codes.network import unit

ONE_PERSON = 0.6  # the cosine between two names' mean descriptors


def _means(people):
    names, index = np.unique(people.person, return_inverse=True)
    sums = np.zeros((len(names), people.descriptors.shape[1]), np.float32)
    np.add.at(sums, index, people.descriptors)
    return index, unit(sums)


def without_second_names(people):
    """Drop a person's second name. Accepting them as a stranger would be no false accept."""
    index, means = _means(people)
    return people.select(~np.triu(means @ means.T >= ONE_PERSON, 1).any(axis=0)[index])


def narrow_slice(people, count, rng):
    """The tightest cluster of `count` people that k-means finds from a random one."""
    index, means = _means(people)
    means = unit(means - means.mean(axis=0))
    centre = rng.choice(means)
    for _ in range(10):
        nearest = np.argsort(-means @ centre)[:count]
        centre = means[nearest].mean(axis=0)
    return people.select(np.isin(index, nearest))


def through_camera(people, shared, rng, noise=0.0, share_of_people=1.0):
    """Add an offset that raises strangers' cosines by about `shared`, and noise of length `noise`
    in a quarter of the directions. How much of both a photo gets varies by 30 %."""
    rows, dimension = people.descriptors.shape
    axes = np.linalg.qr(rng.standard_normal((dimension, dimension // 4 + 1)))[0].T
    grain = unit(rng.standard_normal((rows, len(axes) - 1))) @ axes[1:]
    index, means = _means(people)
    affected = (rng.random(len(means)) < share_of_people)[index, None]
    effect = np.sqrt(shared / (1 - shared)) * axes[0] + noise * grain
    effect *= affected * rng.lognormal(0, 0.3, (rows, 1))
    return replace(people, descriptors=unit(people.descriptors + effect))
