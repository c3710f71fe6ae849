"""Turning rebuilt descriptors into faces, and showing those to heagg."""

from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path

import numpy as np
from matplotlib.figure import Figure
from numpy.typing import NDArray

from heagg.audit.attacks.stored.reconstruction import judged, linear
from heagg.audit.findings import Finding
from heagg.audit.lab import Attack, Lab, Note, Picture
from heagg.audit.methods.linear import matched
from heagg.audit.subjects import Subjects
from heagg.codes.network import Floats, unit
from heagg.errors import InputError
from heagg.faces import Describer, DescriptorSet, map_photos
from heagg.people import list_members

Images = NDArray[np.uint8]

_MOST_PHOTOS = 2_000
_CODES_PER_DECODED = 80  # the network's gradient is dear, so few codes go this far
_SHOWN = 8


class FaceImages(Attack):
    name = "images"
    section = "Irreversibility"
    attacker = "A rebuilt descriptor, and other people's photos"
    needs = "train"
    method = (
        "A decoder is trained on the training people's photos, and given the linear attack's "
        "guesses. Its images pass through heagg's own detector and descriptor network; one that "
        "is refused counts as a random descriptor."
    )

    def run(self, lab: Lab) -> Iterator[Finding | Picture | Note]:
        if not lab.photos:
            yield Note(f"Left out: {self.name}. It needs a folder of photos, as DATA or --photos.")
            return
        from heagg.audit.methods.decoder import Decoder

        describer = Describer(lab.model.descriptor)
        try:
            crops, people = _read(lab.photos, describer)
            cohort = Subjects.of(people, lab.members, lab.rng)
        except InputError as error:  # which must not cost the other attacks their results
            yield Note(f"Left out: {self.name}, on {lab.photos}, since {error}.")
            return
        codes = max(2, lab.effort.codes // _CODES_PER_DECODED)
        effort = replace(lab.effort, codes=codes, training_codes=lab.effort.codes)
        lab = replace(lab, cohort=cohort, effort=effort)
        known = np.isin(people.person, people.person[cohort.rows[cohort.training]])
        decoder = Decoder(describer.spec, crops[known], people.descriptors[known])

        rows = {"Enrolled photo": crops[cohort.rows[lab.groups.ravel()]]}
        for scheme in (lab.schemes[0], *(s for s in lab.schemes if s.stance != "reference")):
            guesses = linear(lab, scheme)[0]
            in_order = matched(guesses, cohort.enrolled[lab.groups])
            images = np.concatenate([decoder.decode(g, effort.steps // 2) for g in in_order])
            seen = np.array([_described(image, describer, lab.rng) for image in images])
            for finding in judged(lab, scheme, seen.reshape(guesses.shape)):
                # Too few trials to fail a test, and the descriptors behind them have had theirs.
                yield replace(finding, stance="open" if scheme.stance == "open" else "reference")
            rows[scheme.name] = images
        caption = "Members, and what is rebuilt of them. Share this as you would their photos."
        yield Picture(_side_by_side(rows), caption)


def _read(folder: Path, describer: Describer) -> tuple[Images, DescriptorSet]:
    def read(row: tuple[str, Path]) -> tuple[Images, Floats, str, str]:
        name, path = row
        crop = describer.align(path)
        return crop, describer.describe_aligned(crop), name, path.name

    listed = [(name, path) for name, paths in list_members([folder]).items() for path in paths[:4]]
    usable = [each for each in map_photos(read, listed[:_MOST_PHOTOS]) if isinstance(each, tuple)]
    if not usable:
        raise InputError("it holds no usable photo")
    crops, descriptors, person, photo = map(np.array, zip(*usable, strict=True))
    return crops, DescriptorSet.of(descriptors, person, photo, describer.spec.sha256)


def _described(image: Images, describer: Describer, rng: np.random.Generator) -> Floats:
    margin = len(image) // 3
    try:
        return unit(describer.describe(np.pad(image, [(margin,), (margin,), (0,)], "edge")))
    except InputError:
        return unit(rng.standard_normal(describer.spec.dimension))


def _side_by_side(rows: dict[str, Images]) -> Figure:
    figure = Figure(figsize=(4.4, 0.85 * len(rows)), layout="constrained")
    for axes, (name, images) in zip(figure.subplots(len(rows)), rows.items(), strict=True):
        axes.imshow(np.hstack(list(images[:_SHOWN])))
        axes.set_title(name, fontsize=9, loc="left", parse_math=False)
        axes.set_axis_off()
    return figure
