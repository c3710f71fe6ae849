"""Photos that are known to be live or spoofs."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from itertools import compress
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from heagg.errors import InputError, PhotoError
from heagg.faces import Progress, map_photos
from heagg.people import list_members

LIVE = ""


@dataclass(frozen=True)
class Presentations:
    """One row for each photo. `values` holds its path at first, and then its crop or its score.

    `attack` names the kind of spoof, and is LIVE for a live face. `refused` holds the `attack`
    and the error of each photo in which a terminal would judge no face.
    """

    values: NDArray[Any]
    person: NDArray[np.str_]
    attack: NDArray[np.str_]
    refused: tuple[tuple[str, str], ...] = ()

    @classmethod
    def listed(cls, live: Sequence[Path], spoofs: Sequence[Path]) -> Presentations:
        """Each path holds a folder for each person, and each of `spoofs` is a kind of attack."""
        rows: dict[Path, tuple[Path, str, str]] = {}
        for path, attack in [*((p, LIVE) for p in live), *((p, str(p)) for p in spoofs)]:
            if not path.exists():
                raise InputError(f"{path} does not exist")
            people = list_members([path])
            if not any(people.values()):
                raise InputError(f"there is no photo in {path}")
            for person, photos in people.items():
                for photo in photos:
                    if rows.setdefault(photo.resolve(), (photo, person, attack))[2] != attack:
                        raise InputError(f"{photo} is listed as two kinds of presentation")
        photos_, persons, attacks = zip(*rows.values(), strict=True)
        return cls(np.array(photos_, object), np.array(persons), np.array(attacks))

    def __len__(self) -> int:
        return len(self.person)

    @property
    def live(self) -> NDArray[np.bool_]:
        return np.asarray(self.attack == LIVE)

    def select(self, rows: NDArray[Any]) -> Presentations:
        return Presentations(self.values[rows], self.person[rows], self.attack[rows])

    def map(
        self, function: Callable[[Any], Any], progress: Progress | None = None
    ) -> Presentations:
        """Replace each path, on every core, and set aside the photos that are refused."""
        results = map_photos(function, self.values, progress)
        kept = np.array([not isinstance(result, PhotoError) for result in results])
        refused = [(str(self.attack[row]), str(results[row])) for row in np.flatnonzero(~kept)]
        for attack in np.setdiff1d(self.attack, self.attack[kept]):
            first = next(error for kind, error in refused if kind == attack)
            raise InputError(f"no photo in {attack or 'those given'} can be used: {first}")
        values = np.array(list(compress(results, kept)))
        return Presentations(values, self.person[kept], self.attack[kept], tuple(refused))
