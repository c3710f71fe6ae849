"""Which experiments are run."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from pathlib import Path

from heagg.codes import Model
from heagg.training.experiments.bench import Bench, Part, Row
from heagg.training.experiments.scoring import head_scorer, model_scorer
from heagg.training.experiments.variants import Variant
from heagg.training.paper import EoaHead
from heagg.training.presets import choose_settings
from heagg.training.stages import Watcher

_OTHER_SIZES = (2, 8, 16)


@dataclass(frozen=True)
class Study:
    sets: list[Part]
    steps: int
    rows: list[Row]


def run_experiments(
    first: Path,
    second: Path | None = None,
    *,
    steps: int = 450,
    bits: int = 1024,
    heads: Sequence[str] = (),
    cache: Path | None = None,
    watcher: Watcher | None = None,
) -> Study:
    """Tune and train on the training parts of one or two descriptor sets; test on the rest."""
    for head in heads:
        choose_settings(head=head)  # refuses an unknown name before any work is done
    bench = Bench([first, second] if second else [first], steps, cache)
    watcher, rows = watcher or Watcher(), []
    aggnet = Variant(bits=bits)
    for row in _chosen_rows(bench, aggnet, heads) if heads else _rows(bench, aggnet):
        watcher.say("done", f"{row.name}, {row.bits:,} bits, n = {row.members_per_code}")
        rows.append(row)
    return Study(bench.parts, steps, rows)


def _chosen_rows(bench: Bench, aggnet: Variant, heads: Sequence[str]) -> Iterator[Row]:
    for head in heads:
        yield bench.trained(head, replace(aggnet, pooling=head))
    yield bench.trained("AggNet-WMW", aggnet)


def _rows(bench: Bench, aggnet: Variant) -> Iterator[Row]:
    shipped = Model.default()
    dimension = shipped.descriptor.dimension
    yield bench.fixed("EoA", head_scorer(EoaHead(dimension)), dimension, 4)
    yield bench.trained("Sum-WMW", replace(aggnet, pooling="sum"))
    yield bench.trained("GeM-WMW", replace(aggnet, pooling="gem"))
    yield bench.trained("AggNet-WCE", replace(aggnet, loss="wce"))
    yield (main := bench.trained("AggNet-WMW", aggnet))
    assert main.settings
    # At a rate of zero only the batch norm's statistics are fitted.
    yield bench.trained("AggNet, untrained", replace(main.settings, learning_rate=0.0), tune=False)
    yield bench.trained("AggNet-WMW, real-valued", replace(aggnet, binary=False))
    yield bench.trained("AggNet-WMW", replace(aggnet, bits=dimension))
    yield bench.trained("AggNet-WMW", main.settings.widened(shipped.bits), tune=False)
    for size in _OTHER_SIZES:
        yield bench.trained("AggNet-WMW", replace(aggnet, members_per_code=size))
    for index, part in enumerate(bench.parts[1:], start=1):
        yield bench.trained(f"AggNet-WMW, trained on {part.name}", aggnet, on=index)
    for size in (4, *_OTHER_SIZES):
        yield bench.fixed("Shipped model", model_scorer(shipped), shipped.bits, size)
