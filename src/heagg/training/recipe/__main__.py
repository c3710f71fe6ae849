"""`python -m heagg.training.recipe`."""

from pathlib import Path

import click
import numpy as np
from PIL import Image

from heagg.codes import model
from heagg.codes.calibration.cohort import DEFAULT_PATH as COHORT_PATH
from heagg.codes.network import Floats
from heagg.codes.population import DEFAULT_PATH as POPULATION_PATH
from heagg.codes.population import Population
from heagg.faces import Describer, DescriptorSet, map_photos
from heagg.training.export import export_model
from heagg.training.presets import choose_settings
from heagg.training.recipe.cameras import photograph
from heagg.training.recipe.cohort import camera_offsets, source_means
from heagg.training.recipe.head import train_head

_PHOTOS = 5  # that each camera takes
_FILE = click.Path(exists=True, dir_okay=False, path_type=Path)
_FOLDER = click.Path(exists=True, file_okay=False, path_type=Path)


@click.group()
def main() -> None:
    """Make the files that heagg ships. DATA is a descriptor set, whose test part is left out."""


@main.command()
@click.argument("data", type=_FILE)
@click.argument("photos", type=_FOLDER)
@click.argument("output", type=click.Path(dir_okay=False, path_type=Path))
@click.option("--count", type=click.IntRange(min=1), default=1500)
def cameras(data: Path, photos: Path, output: Path, count: int) -> None:
    """Describe DATA's PHOTOS as imaginary cameras would have taken them."""
    people = DescriptorSet.load(data).without_test_part()
    names, first = np.unique(people.person, return_index=True)
    rng = np.random.default_rng(0)
    shots = [
        (n, int(row)) for n in range(count) for row in rng.choice(first, min(_PHOTOS, len(names)))
    ]

    def describe(shot: tuple[int, int]) -> tuple[Floats, str, str]:
        number, row = shot
        path = photos / people.person[row] / people.photo[row]
        with Image.open(path.with_suffix(".jpg")) as photo:
            spoilt = photograph(photo.convert("RGB"), number, np.random.default_rng(shot))
        return Describer().describe(spoilt), str(number), people.photo[row]

    usable = [each for each in map_photos(describe, shots) if isinstance(each, tuple)]
    DescriptorSet.of(*map(np.array, zip(*usable, strict=True))).save(output)


@main.command()
@click.argument("data", type=_FILE)
@click.argument("spoilt", type=_FILE)
@click.argument("ages", type=_FILE)
@click.argument("folder", type=_FOLDER)
@click.option("--foreign", type=_FILE, multiple=True, help="A set from a network to refuse.")
@click.option("--steps", type=click.IntRange(min=1))
@click.option("--query-bound", type=click.IntRange(1, 127), default=1)
def fit(
    data: Path,
    spoilt: Path,
    ages: Path,
    folder: Path,
    foreign: tuple[Path, ...],
    steps: int | None,
    query_bound: int,
) -> None:
    """Write the model, population and cohort into FOLDER. AGES has a band of age as each person."""
    people = DescriptorSet.load(data).without_test_part()
    population = Population.fit(people.descriptors, people.person)
    offsets = camera_offsets(people, DescriptorSet.load(spoilt), population.mean)
    means = source_means(offsets, population.mean, DescriptorSet.load(ages))
    head = train_head(population, offsets, choose_settings(steps=steps))
    exported = export_model(head, people, query_bound=query_bound)
    (folder / model.DEFAULT_PATH.name).write_bytes(exported.data)
    (folder / POPULATION_PATH.name).write_bytes(population.to_bytes())
    (folder / COHORT_PATH.parent.name).mkdir(exist_ok=True)
    others = [DescriptorSet.load(path).descriptors.mean(axis=0) for path in foreign]
    np.savez(
        folder / COHORT_PATH.parent.name / COHORT_PATH.name,
        means=means.astype(np.float16),
        foreign=np.array(others, np.float16).reshape(-1, means.shape[1]),
    )


if __name__ == "__main__":
    main()
