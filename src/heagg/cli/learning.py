"""What the commands that train and measure a model share."""

import math
from typing import Any

import click

from heagg.cli.options import together

COUNT = click.IntRange(min=1)


class Number(click.FloatRange):
    """Click lets NaN into any range."""

    def convert(self, value: Any, param: click.Parameter | None, ctx: click.Context | None) -> Any:
        if math.isnan(number := super().convert(value, param, ctx)):
            self.fail(f"{value} is not a number.", param, ctx)
        return number


measuring_options = together(
    click.option(
        "--group-size",
        "group_sizes",
        type=COUNT,
        multiple=True,
        help="Measure groups this large. Repeatable.  [default: 10, 100 and 1000, as DATA allows]",
    ),
    click.option("--photos", type=COUNT, default=1, help="Measure with this many for each member."),
    click.option("--members-per-code", type=COUNT, default=4, help="Measure codes this full."),
    click.option(
        "--far",
        type=Number(0, 1, min_open=True, max_open=True),
        default=0.001,
        help="Measure at this stated false-accept rate of a group.",
    ),
)
