"""Searching the whole database, and not its codes alone."""

from collections.abc import Iterator

import numpy as np
from scipy import stats

from heagg.audit.deployment import Deployment, deploy
from heagg.audit.findings import Finding, counted
from heagg.audit.lab import Attack, Lab
from heagg.evaluation.metrics import Estimate
from heagg.he import MODULUS
from heagg.protocol.terminal import OpenGroup

_GROUPS = 6
_BINS = 64
_NEEDLE_BYTES = 16


class StolenDatabase(Attack):
    name = "database"
    section = "Irreversibility"
    attacker = "A copy of the database"
    method = (
        "Groups of one size are enrolled, with other people and longer names in each. The file is "
        "searched, the groups' sizes in bytes are compared, and every stored value, check rows "
        "included, is tested for uniformity modulo t."
    )

    def run(self, lab: Lab) -> Iterator[Finding]:
        names = [f"group {number}" for number in range(_GROUPS)]
        with deploy(lab.model) as site:
            for number, people in enumerate(lab.draw(lab.cohort.victims, _GROUPS)):
                members = {
                    f"person {person} " + "x" * 30 * number + "y": lab.cohort.enrolled[person]
                    for person in people
                }
                site.admin.enroll(names[number], members, descriptors="model", model=lab.model)
            copy, needles = site.files(), [n for name in names for n in _secrets(site, name)]
            found = sum(needle in copy for needle in needles)
            sizes = {_sizes(site, name) for name in names}
            values = np.concatenate(
                [site.rows(site.repository.header(n))[0].ravel() for n in names]
            )
        yield counted(
            "Names, descriptors, thresholds and keys found", found, "claimed", len(needles)
        )
        yield counted("Groups that their size tells apart", len(sizes) - 1, "claimed", _GROUPS)
        yield _uniformity(values)


def _secrets(site: Deployment, name: str) -> Iterator[bytes]:
    header, key = site.repository.header(name), site.repository.key
    yield OpenGroup(key.terminal, header).rule.to_bytes()
    yield from (key.secret, key.mask_key(header.epoch), key.roster_key(header.epoch))
    for member in site.repository.read(name).members:
        yield member.name.encode()
        yield member.descriptors.astype("<f4").tobytes()[:_NEEDLE_BYTES]


def _sizes(site: Deployment, name: str) -> tuple[int, ...]:
    blobs = (site.service.blob(name, digest) for digest in site.repository.header(name).blobs)
    return len(site.service.header(name)), *sorted(map(len, blobs))


def _uniformity(values: np.ndarray) -> Finding:
    def histogram(residues: np.ndarray) -> np.ndarray:
        return np.bincount(residues.astype(np.int64) % MODULUS * _BINS // MODULUS, minlength=_BINS)

    expected = histogram(np.arange(MODULUS)) * len(values) / MODULUS
    test = stats.chisquare(histogram(values), expected)
    return Finding(
        "Stored values against uniform, χ² for each degree of freedom",
        Estimate(*[float(test.statistic) / (_BINS - 1)] * 3),
        chance=1.0,
        stance="claimed",
        p_value=float(test.pvalue),
        unit="number",
        trials=len(values),
    )
