"""The paired folders of docs/synthesis.md: `python -m bench.synthesis lfw|cuhk FOLDER OUTPUT`."""

import hashlib
import shutil
from pathlib import Path

import click
import numpy as np
from PIL import Image
from scipy.ndimage import gaussian_filter

from heagg.evaluation.lfw import MIDDLE
from heagg.faces import map_photos
from heagg.people import list_members

CALIBRATING_PEOPLE, SITES = 200, 4

folders = click.argument("folders", nargs=2, type=click.Path(path_type=Path))


def other_spectrum(photo, rng):
    """Skin glows, light and colour are lost, and what detail remains is blurred and noisy.

    It is made from a visible photo, and so keeps far more of a face than a thermal image does.
    """
    luma, blue, red = np.asarray(photo.convert("YCbCr"), float).transpose(2, 0, 1)
    skin = ((gaussian_filter(red - blue, 2) - 5) / 40).clip(0, 1)
    detail = np.log(luma + 16) - gaussian_filter(np.log(luma + 16), 8)
    glow = gaussian_filter(50 + 130 * skin + 50 * detail, 1.2) * rng.uniform(0.85, 1.15)
    return Image.fromarray((glow + rng.normal(0, 4, glow.shape)).clip(0, 255).astype(np.uint8))


def place(folder, side, name, number, suffix):
    (folder / side / name).mkdir(parents=True, exist_ok=True)
    return folder / side / name / f"{number}{suffix}"


def lfw_parts(people):
    """Each part's people and photos. The halves are those of `heagg embed --hold-out`."""
    tested = {name for name in people if hashlib.sha256(name.encode()).digest()[0] % 2}
    paired = [name for name, photos in people.items() if len(photos) > 1]
    calibrating = [name for name in paired if name not in tested][:CALIBRATING_PEOPLE]
    training = sorted(people.keys() - tested - set(calibrating))
    return {
        "test": {name: people[name][:2] for name in paired if name in tested},
        "calibration": {name: people[name][:2] for name in calibrating},
        "training": {name: people[name][:1] for name in training},
        **{f"site-{n + 1}": {p: people[p][:1] for p in training[n::SITES]} for n in range(SITES)},
    }


@click.group(help=__doc__)
def main():
    pass


@main.command()
@folders
def lfw(folders):
    """Simulate a spectrum for LFW's photos, in parts for training, calibration and testing."""
    photos, output = folders

    def write(job):
        part, name, number, photo = job
        visible = Image.open(photo).crop(MIDDLE)
        source = other_spectrum(visible, np.random.default_rng([number, *name.encode()]))
        visible.save(place(output / part, "visible", name, number, ".png"), compress_level=1)
        source.save(place(output / part, "source", name, number, ".png"), compress_level=1)

    parts = lfw_parts(list_members([photos]))
    map_photos(
        write,
        [
            (part, name, number, photo)
            for part, people in parts.items()
            for name in people
            for number, photo in enumerate(people[name])
        ],
    )


@main.command()
@folders
def cuhk(folders):
    """Lay out CUHK's student sketches, whose names begin otherwise than their photos' do."""
    data, output = folders
    for given, part in (("Training", "training"), ("Testing", "test")):
        for kind, side in (("sketch", "source"), ("photo", "visible")):
            for file in (data / f"{given} {kind}").glob("*.jpg"):
                series, number = file.stem.lower().split("-")[:2]
                name = f"{series.removesuffix('2')}-{number}"
                shutil.copyfile(file, place(output / part, side, name, 0, file.suffix))


if __name__ == "__main__":
    main()
