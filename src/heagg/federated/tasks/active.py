"""Federated active authentication: each device has one user, and learns what others look like."""

from pathlib import Path
from typing import Literal

import numpy as np
from numpy.typing import ArrayLike

from heagg.errors import InputError
from heagg.federated.plan import Arrays, Step
from heagg.federated.task import Product, Program, Say, Seat, Task, Vector
from heagg.federated.tasks.active_classifier import separate_users
from heagg.federated.tasks.rotation import secret_rotation
from heagg.people import list_photos
from heagg.watch.profile import DIMENSION, Cohort, Floats, Profile, describe_user

_UPPER = np.triu_indices(DIMENSION)
# The shipped population counts for so many people and photos, which steadies a small federation.
_PRIOR_PEOPLE, _PRIOR_PHOTOS = 10, 400
_MOST_PHOTOS = 5  # that a device counts for: a video's frames are nearly alike

_MOMENTS = Step("the cohort's moments", DIMENSION + len(_UPPER[0]) + 1, bound=_MOST_PHOTOS)
_STATISTICS = Step("the users' statistics", 2 * DIMENSION, bound=2, served=True)


class Active(Task):
    """`sums` adds the users' moments under encryption, and each device fits its own classifier.

    `sampled` is the published method: the coordinator draws from each user's mean and variance,
    and trains the classifiers. It reads them under a secret rotation, unless `rotate` is off.
    """

    rounds = 1

    class Options(Task.Options, frozen=True):
        method: Literal["sums", "sampled"] = "sums"
        rotate: bool = True

        def __post_init__(self) -> None:
            if self.method == "sums" and not self.rotate:
                raise ValueError("sums are encrypted and never rotated; rotate is for sampled")

    def load(self, path: Path, say: Say) -> Floats:
        return describe_user(list_photos([path]))

    def steps(self, start: Arrays) -> list[Step]:
        if self.plan.rounds != 1:
            raise InputError("the task active has only one round", "leave out --rounds")
        return [_MOMENTS if self.options.method == "sums" else _STATISTICS]

    def run(self, seat: Seat, data: Floats) -> Program[Profile]:
        return (_by_sums if self.options.method == "sums" else self._by_sampling)(seat, data)

    def serve(self, step: Step, state: Arrays, sent: dict[int, Vector]) -> dict[int, ArrayLike]:
        means, variances = np.split(np.array(list(sent.values())), 2, axis=1)
        directions = separate_users(means, variances.clip(0), self.plan.seed)
        others = means.sum(axis=0) - means
        return dict(zip(sent, np.hstack([directions, others]), strict=True))

    def product(self, trained: Profile, data: Floats) -> Product:
        return Product(
            trained.to_bytes(), {"faces": len(data)}, ("Use it as `heagg watch --profile`.",)
        )

    def _by_sampling(self, seat: Seat, faces: Floats) -> Program[Profile]:
        rotation = secret_rotation(seat, DIMENSION) if self.options.rotate else np.eye(DIMENSION)
        turned = faces @ rotation
        result = yield lambda: np.append(turned.mean(axis=0), turned.var(axis=0))
        if not len(result.values):  # it missed the step
            return Profile.fit(faces)
        direction, others = result.values.reshape(2, DIMENSION) @ rotation.T
        cohort = Cohort(_cohort_mean(others, len(result.sites) - 1), Cohort.default().within)
        return Profile.along(direction, cohort)


def _by_sums(seat: Seat, faces: Floats) -> Program[Profile]:
    mean, freedom = faces.mean(axis=0), min(len(faces), _MOST_PHOTOS) - 1
    scatter = (faces - mean).T @ (faces - mean) * freedom / max(1, len(faces) - 1)
    result = yield lambda: np.concatenate([mean, scatter[_UPPER], [freedom]])

    means, upper, (all_freedom,) = np.split(result.values, [DIMENSION, -1])
    all_scatter = np.zeros((DIMENSION, DIMENSION))
    all_scatter[_UPPER] = all_scatter.T[_UPPER] = upper
    within = (all_scatter + _PRIOR_PHOTOS * Cohort.default().within) / (all_freedom + _PRIOR_PHOTOS)
    own = seat.number in result.sites
    return Profile.fit(
        faces, Cohort(_cohort_mean(means - own * mean, len(result.sites) - own), within)
    )


def _cohort_mean(total: Vector, people: int) -> Vector:
    return np.asarray((total + _PRIOR_PEOPLE * Cohort.default().mean) / (people + _PRIOR_PEOPLE))


TASK = Active
