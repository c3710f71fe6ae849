"""How well faces in another spectrum match ordinary photos, raw and through a generator."""

from collections.abc import Iterable

import numpy as np
from numpy.typing import ArrayLike, NDArray
from skimage.metrics import peak_signal_noise_ratio, structural_similarity

from heagg.codes.network import Floats, unit
from heagg.evaluation.metrics import Estimate, bootstrap
from heagg.evaluation.table import percent
from heagg.faces import Describer, map_photos
from heagg.faces.networks.generator import Generator
from heagg.faces.pairs import Pairs, is_usable

type Crops = NDArray[np.uint8]

_REFUSED = -2.0  # below any cosine


def measure_synthesis(pairs: Pairs, generator: Generator) -> dict[str, dict[str, Estimate]]:
    """Rank-1 and verification rates, PSNR and SSIM, for the raw and the synthesised faces.

    The gallery has each person's first visible photo. Their other pairs give the probes, or that
    pair if it is their only one. A probe in which no usable face was found counts as a miss.
    """
    pairs = pairs.select(is_usable(pairs.visible))
    _, first, person, counts = np.unique(
        pairs.person, return_index=True, return_inverse=True, return_counts=True
    )
    is_probe = (np.arange(len(pairs)) != first[person]) | (counts[person] == 1)
    gallery, probes, person = (
        _described(pairs.visible[first]),
        pairs.select(is_probe),
        person[is_probe],
    )
    usable, own = is_usable(probes.source), person[:, None] == np.arange(len(first))
    strangers, asking = ~own & usable[:, None], np.broadcast_to(person[:, None], own.shape)

    def figures(faces: Crops) -> dict[str, Estimate]:
        scores = np.full(own.shape, _REFUSED)
        scores[usable] = (_described(faces) @ gallery.T).round(4)  # fewer thresholds to try
        rates = bootstrap(
            lambda curve: {f"VR at {percent(far)}": curve.tar_at_far(far) for far in (0.01, 0.001)},
            scores[own],
            scores[strangers],
            person,
            asking[strangers],
        )
        sides = list(zip(probes.visible[usable], faces, strict=True))
        psnr = [peak_signal_noise_ratio(*pair) for pair in sides]  # type: ignore[no-untyped-call]
        ssim = [structural_similarity(*pair, channel_axis=2) for pair in sides]  # type: ignore[no-untyped-call]
        return {
            "Rank-1": _mean((scores.argmax(axis=1) == person) & usable, person),
            **rates,
            "PSNR": _mean(psnr, person[usable]),
            "SSIM": _mean(ssim, person[usable]),
        }

    raw = probes.source[usable]
    return {"raw": figures(raw), "synthesised": figures(np.array(map_photos(generator, raw)))}


def _described(faces: Iterable[Crops]) -> Floats:
    return unit(np.array(map_photos(Describer().describe_aligned, faces)))


def _mean(values: ArrayLike, person: NDArray[np.intp]) -> Estimate:
    """With an interval from redrawing people."""
    _, person = np.unique(person, return_inverse=True)
    totals, counts = np.bincount(person, np.asarray(values)), np.bincount(person)
    drawn = np.random.default_rng(0).integers(len(counts), size=(1000, len(counts)))
    means = totals[drawn].sum(axis=1) / counts[drawn].sum(axis=1)
    return Estimate(
        float(totals.sum() / counts.sum()), *np.quantile(means, (0.025, 0.975)).tolist()
    )
