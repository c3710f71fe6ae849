"""pytest-benchmark's JSON file, as the report reads it."""

import json
from dataclasses import dataclass
from fnmatch import fnmatch

import numpy as np


@dataclass(frozen=True)
class Case:
    """One benchmark: its parameters and notes, and each contender's figures round by round."""

    info: dict
    rounds: dict

    def median(self, contender, figure="total"):
        return float(np.median(self.rounds[contender][figure]))

    def ratio(self, over, under, figure="total"):
        """The median of the ratios within each round in which both ran."""
        pairs = zip(self.rounds[over][figure], self.rounds[under][figure], strict=False)
        return float(np.median([first / second for first, second in pairs]))


class Results:
    def __init__(self, path):
        self.run = json.loads(path.read_text())

    def cases(self, test, **parameters):
        found = [
            Case((each["params"] or {}) | each["extra_info"], each["extra_info"]["rounds"])
            for each in self.run["benchmarks"]
            if fnmatch(each["name"].partition("[")[0], f"test_{test}")
        ]
        return [case for case in found if parameters.items() <= case.info.items()]


def number(value):
    """Three significant digits, and never an exponent."""
    if abs(value) >= 1000:
        return f"{float(f'{value:.3g}'):,.0f}"
    return np.format_float_positional(value, 3, fractional=False, trim="-")


def counted(count, noun):
    return f"{count:,} {noun}{'s' * (count != 1)}"
