"""Descriptors labelled by person: what training, calibration and evaluation read."""

import io
import os
from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from heagg.errors import BadFilesError, InputError
from heagg.faces.arrays import read_arrays, read_labels
from heagg.faces.batches import Progress
from heagg.faces.describer import Describer, is_descriptor
from heagg.faces.spec import DEFAULT_DESCRIPTOR, DescriptorSpec
from heagg.files import write_atomically
from heagg.people.listing import list_members
from heagg.people.sheets import LIST_SUFFIXES

FORMAT_VERSION = 1


@dataclass(frozen=True, eq=False)
class DescriptorSet:
    """Descriptors labelled by person.

    One row for each photo, at unit length. `lengths` are those that the network gave them, and
    `descriptor_sha256` names it. `test`, if there is one, marks the rows of people who are held
    out. `skipped` lists the photos that were left out of a folder; it is not saved.
    """

    descriptors: NDArray[np.float32]
    person: NDArray[np.str_]
    photo: NDArray[np.str_]
    descriptor_sha256: str = DEFAULT_DESCRIPTOR.sha256
    test: NDArray[np.bool_] | None = None
    skipped: tuple[InputError, ...] = field(default=(), repr=False)
    lengths: NDArray[np.float32] | None = None

    @classmethod
    def of(cls, raw: NDArray[np.float32], *labels: Any, **more: Any) -> DescriptorSet:
        """Make a set from descriptors of any length."""
        lengths = np.linalg.norm(raw, axis=1)
        return replace(cls(raw / lengths[:, None], *labels, **more), lengths=lengths)

    @property
    def raw(self) -> NDArray[np.float32]:
        """The descriptors as the network gave them."""
        return self.descriptors * (1 if self.lengths is None else self.lengths[:, None])

    def __len__(self) -> int:
        return len(self.descriptors)

    def select(self, rows: NDArray[Any]) -> DescriptorSet:
        """Give the rows that a mask or an array of indices picks."""
        return replace(self, **{name: column[rows] for name, column in self._columns().items()})

    def without_test_part(self) -> DescriptorSet:
        return self if self.test is None else self.select(~self.test)

    def save(self, path: str | os.PathLike[str]) -> None:
        arrays = {"version": FORMAT_VERSION, "descriptor_sha256": self.descriptor_sha256}
        columns = self._columns() | {"descriptors": self.raw}
        columns.pop("lengths", None)
        file = io.BytesIO()
        np.savez(file, allow_pickle=False, **arrays, **columns)  # type: ignore[arg-type]
        write_atomically(Path(path), file.getvalue())

    @classmethod
    def load(cls, path: str | os.PathLike[str]) -> DescriptorSet:
        return _checked(Path(path), read_arrays(Path(path)))

    def _columns(self) -> dict[str, Any]:
        return {name: part for name, part in vars(self).items() if isinstance(part, np.ndarray)}


def _checked(path: Path, arrays: Mapping[str, NDArray[Any]]) -> DescriptorSet:
    try:
        return _parsed(arrays)
    except (ValueError, TypeError) as error:
        raise InputError(
            f"{path} is not a usable descriptor set: {error}",
            "`heagg embed` writes one; for another network's vectors, see `heagg fit --help`",
        ) from None


def _parsed(arrays: Mapping[str, NDArray[Any]]) -> DescriptorSet:
    if (version := int(arrays.get("version", FORMAT_VERSION))) != FORMAT_VERSION:
        raise ValueError(f"it has version {version}, and this heagg reads {FORMAT_VERSION}")
    if missing := {"descriptors", "person"} - arrays.keys():
        raise ValueError(f"it has no array named {' or '.join(sorted(missing))}")
    descriptors = arrays["descriptors"]
    if descriptors.ndim != 2 or descriptors.dtype.kind not in "fiu" or not descriptors.size:
        raise ValueError(
            f"descriptors must be real numbers, one row for each photo, not {descriptors.dtype} "
            f"of shape {descriptors.shape}"
        )
    rows = len(descriptors)
    person, photo = arrays["person"], arrays.get("photo", np.arange(rows))
    test = arrays.get("test")
    for name, column in (("person", person), ("photo", photo), ("test", test)):
        if column is not None and column.shape != (rows,):
            raise ValueError(f"{name} has shape {column.shape}, for {rows} descriptors")
    if test is not None:
        if not np.isin(test, (0, 1)).all():
            raise ValueError("test must be true or false in every row")
        test = test.astype(bool)
        if (both := np.intersect1d(person[test], person[~test])).size:
            raise ValueError(f"{both[0]} has photos both inside and outside the test part")
    descriptors = descriptors.astype(np.float32)
    lengths = np.linalg.norm(descriptors, axis=1)
    if (bad := np.flatnonzero(~np.isfinite(lengths) | (lengths == 0))).size:
        raise ValueError(f"the descriptor in row {bad[0]} is all zeros, NaN or infinite")
    sha256 = str(arrays.get("descriptor_sha256", DEFAULT_DESCRIPTOR.sha256))
    return DescriptorSet.of(descriptors, person.astype(str), photo.astype(str), sha256, test)


def load_people(
    path: str | os.PathLike[str],
    describer: Describer | None = None,
    progress: Progress | None = None,
    labels: Path | None = None,
) -> DescriptorSet:
    """Read a descriptor set, or describe a folder of photos per person or a CSV list of them.

    Unusable photos are left out, and listed in `skipped`. If a describer is given, a descriptor
    set must come from its network. For any network but SFace, `path` may also be a plain array,
    whose rows are different people unless the file `labels` names them.
    """
    path = Path(path)
    if path.is_dir() or path.suffix.lower() in LIST_SUFFIXES:
        if labels:
            raise InputError(f"{path} names its own people", "--labels is for an array")
        return _describe_people(path, describer or Describer(), progress)
    arrays = read_arrays(path)
    count = len(np.atleast_1d(arrays.get("descriptors", ())))
    if describer and _is_taken_on_trust(path, describer.spec):
        arrays.setdefault("descriptor_sha256", np.array(describer.spec.sha256))
        arrays.setdefault("person", np.arange(count))
    if labels:
        names = read_labels(labels)
        if len(names) != count:
            raise InputError(
                f"{labels} has {len(names):,} labels, and {path} has {count:,} rows",
                "write one name on each line, with no heading",
            )
        arrays["person"] = names
    people = _checked(path, arrays)
    if describer:
        found = (people.descriptor_sha256, people.descriptors.shape[1])
        wanted = (describer.spec.sha256, describer.spec.dimension)
        if found != wanted:
            raise InputError(
                "{} holds descriptors of network {:.12} ({} values), not of {:.12} ({})".format(
                    path, *found, *wanted
                ),
                "make it again with `heagg embed --model`",
            )
    return people


def _is_taken_on_trust(path: Path, spec: DescriptorSpec) -> bool:
    """Whether a file that names no network is `spec`'s. Otherwise it is an old set of SFace's."""
    return not spec.takes_photos or (is_descriptor(path) and not spec.is_sface)


def _describe_people(path: Path, describer: Describer, progress: Progress | None) -> DescriptorSet:
    rows = [(name, photo) for name, photos in list_members([path]).items() for photo in photos]
    if not rows:
        raise InputError(f"{path} holds no photos", "give each person a subfolder of photos")
    results = describer.describe_all([photo for _, photo in rows], progress)
    skipped = tuple(result for result in results if isinstance(result, InputError))
    usable = [
        (result, name, photo.name)
        for (name, photo), result in zip(rows, results, strict=True)
        if not isinstance(result, InputError)
    ]
    if not usable:
        raise BadFilesError(skipped)
    descriptors, person, photo = map(np.array, zip(*usable, strict=True))
    return DescriptorSet.of(descriptors, person, photo, describer.spec.sha256, skipped=skipped)
