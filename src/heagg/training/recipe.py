"""How the shipped model is made: `python -m heagg.training.recipe lfw.npz src/heagg/codes`."""

from pathlib import Path

import click
from torch import nn

from heagg.codes import model
from heagg.codes.population import DEFAULT_PATH as POPULATION_PATH
from heagg.codes.population import Population
from heagg.faces import DescriptorSet
from heagg.training.export import export_model
from heagg.training.heads.factory import generated_start_and_source, new_head
from heagg.training.presets import TrainingSettings, choose_settings
from heagg.training.stages import Stages, Watcher


def train_head(population: Population, settings: TrainingSettings) -> nn.Module:
    """As `heagg train` does, but with nobody held out."""
    start, source = generated_start_and_source(settings, population)
    head, watcher = new_head(settings, start), Watcher(say=lambda _, text: click.echo(text))
    Stages(settings, watcher=watcher).train_groups(head, source, None, len(start.descriptors))
    return head


@click.command()
@click.argument("data", type=click.Path(exists=True, dir_okay=False, path_type=Path))
@click.argument("folder", type=click.Path(exists=True, file_okay=False, path_type=Path))
@click.option("--steps", type=click.IntRange(min=1))
@click.option("--query-bound", type=click.IntRange(1, 127), default=1)
def main(data: Path, folder: Path, steps: int | None, query_bound: int) -> None:
    """Write the default model and population into FOLDER, from DATA less its test part."""
    fitted = DescriptorSet.load(data).without_test_part()
    population = Population.fit(fitted.descriptors, fitted.person)
    head = train_head(population, choose_settings(steps=steps))
    exported = export_model(head, fitted, query_bound=query_bound)
    (folder / model.DEFAULT_PATH.name).write_bytes(exported.data)
    (folder / POPULATION_PATH.name).write_bytes(population.to_bytes())


if __name__ == "__main__":
    main()
