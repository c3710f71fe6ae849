"""The mean descriptors of poor cameras and of bands of age. None of them is one person's."""

import numpy as np
from scipy.cluster.vq import kmeans2

from heagg.codes.network import Floats, unit
from heagg.codes.population import blurred, secret_generator
from heagg.faces import DescriptorSet

_FEWEST_PHOTOS, _FEWEST_CAMERAS, _CAMERAS_PER_CLUSTER = 3, 3, 6


def camera_offsets(clean: DescriptorSet, spoilt: DescriptorSet, mean: Floats) -> Floats:
    """For each camera, the mean part of its descriptors that their originals do not explain.

    The cameras stand as the people of `spoilt`, whose photos have the names of those in `clean`.
    """
    originals = dict(zip(clean.photo, clean.descriptors, strict=True))
    before = unit(np.array([originals[photo] for photo in spoilt.photo]) - mean)
    after = spoilt.descriptors - mean
    rest = after - (after * before).sum(axis=1, keepdims=True) * before
    return np.array([each.mean(axis=0) for each in _albums(spoilt, rest, _FEWEST_PHOTOS)])


def source_means(offsets: Floats, mean: Floats, ages: DescriptorSet) -> Floats:
    """Cluster the cameras that move faces most. The bands stand as the people of `ages`."""
    lengths = np.linalg.norm(offsets, axis=1)
    strong = offsets[lengths >= np.median(lengths)]
    count = max(1, len(strong) // _CAMERAS_PER_CLUSTER)
    _, cluster = kmeans2(unit(strong), count, minit="++", rng=0)
    large = np.flatnonzero(np.bincount(cluster) >= _FEWEST_CAMERAS)
    means = [mean + strong[cluster == number].mean(axis=0) for number in large]
    bands = _albums(ages, ages.descriptors, 1)
    means += [blurred(each.sum(axis=0), secret_generator(each)) / len(each) for each in bands]
    return np.array(means, np.float32)


def _albums(people: DescriptorSet, rows: Floats, fewest: int) -> list[Floats]:
    names, counts = np.unique(people.person, return_counts=True)
    return [rows[people.person == name] for name in names[counts >= fewest]]
