"""ROC curves. Figures are made without pyplot, so they need no display and leave no state."""

from collections.abc import Mapping

from matplotlib.figure import Figure
from matplotlib.ticker import FuncFormatter, PercentFormatter

from heagg.evaluation.results import FALSE_ACCEPT_RATES, FEWEST_FALSE_ACCEPTS, Result
from heagg.evaluation.table import percent


def roc_figure(results: Mapping[str, Result], stated_far: float) -> Figure:
    """Each curve with its intervals, and a dot where the product's own threshold falls."""
    figure = Figure(figsize=(4.4, 4.4), layout="constrained")  # small, so a phone can read it
    axes = figure.subplots()
    for name, result in results.items():
        measured = result.curve.far * result.impostor_trials >= FEWEST_FALSE_ACCEPTS
        far, tar = result.curve.far[measured], result.curve.tar[measured]
        (line,) = axes.step(far, tar, where="post", label=name)
        for rate, estimate in result.tar_at_far.items():
            if estimate:
                axes.vlines(rate, estimate.low, estimate.high, color=line.get_color(), alpha=0.6)
        if result.far.value:
            axes.plot(result.far.value, result.tar.value, "o", color=line.get_color())
    axes.axvline(stated_far, color="grey", linestyle=":", label="Stated FAR")

    axes.set(xscale="log", xlabel="Strangers accepted (FAR)", ylabel="Members accepted (TAR)")
    axes.set_xlim(min(*FALSE_ACCEPT_RATES, stated_far) / 3, 1)
    axes.xaxis.set_major_formatter(FuncFormatter(lambda rate, _: percent(rate)))
    axes.set_ylim(max(0, axes.get_ylim()[0]), 1.005)
    axes.yaxis.set_major_formatter(PercentFormatter(1, symbol=" %"))
    axes.spines[["top", "right"]].set_visible(False)
    axes.grid(alpha=0.25)
    figure.legend(loc="outside lower center", ncols=2, frameon=False)
    return figure
