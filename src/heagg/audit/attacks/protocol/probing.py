"""A server that learns about a face from whether its forgery passed."""

import math
from collections.abc import Iterator
from functools import partial
from typing import get_args

import numpy as np
from numpy.typing import NDArray

from heagg.audit.deployment import Deployment, deploy
from heagg.audit.findings import Finding, counted
from heagg.audit.lab import Attack, Lab
from heagg.audit.methods.forgery import Forger, Values
from heagg.audit.statistics import bits_guessed, mean, mean_against_decoys
from heagg.codes.network import Floats
from heagg.errors import CheckError
from heagg.he import MODULUS
from heagg.protocol.header import SchemeName
from heagg.terminal.terminal import Terminal

_FAILURES_ALLOWED = 3
_MOST_PROBES = 60  # at one terminal; a fair coin needs more less than once in 10¹⁴
_ERROR_DEVIATION = 10.5**0.5
_ROUNDING_ALARM, _WRAPPING_ALARM = 2.8, 10  # in deviations of the noise, and of a stranger's score


class Probing(Attack):
    name = "probing"
    section = "Integrity"
    attacker = "Control of the server, and sight of whether a visit ends in an error"
    method = (
        "A forged reply passes its checks only if one entry of the query is +1. Another kind aims "
        "to fail for one chosen person alone, which would screen any number of visitors without "
        "stopping the terminal; strangers' visits stand as chance. Both need the general path, "
        "which CKKS and a group without hints take."
    )

    def run(self, lab: Lab) -> Iterator[Finding]:
        with deploy(lab.model) as site:
            site.enrol("group", lab.cohort.enrolled[lab.groups[0]])
            site.drop_hints("group")
            yield from _bit_by_bit(lab, site)
            for scheme in get_args(SchemeName):
                yield _watch_list(lab, site, scheme)


def _bit_by_bit(lab: Lab, site: Deployment) -> Iterator[Finding]:
    face, terminal = lab.cohort.other[lab.decoys[0, 0]], site.terminal()
    answers: list[bool] = []
    places: list[int] = []

    def probe(forger: Forger, reply: Values) -> Values:
        places.append(len(places) % lab.model.bits)
        entry = np.eye(1, lab.model.bits, places[-1], np.int64)[0]
        less_one = -np.eye(1, len(forger.result_positions), 0, np.int64)[0]
        return forger.shifted(reply + forger.amplified(entry, 1), less_one)

    site.forge("group", probe)
    learnt: list[int] = []
    excess = 0
    while len(places) < 2 * lab.effort.visits or len(learnt) < 2:
        start = len(places)
        for _ in range(_MOST_PROBES):
            has_passed = _passes(terminal, face, "bfv")
            if len(answers) == len(places):
                break  # it sent no query
            answers.append(has_passed)
        learnt.append(len(places) - start)
        excess += max(0, answers[start:].count(False) - _FAILURES_ALLOWED)
        terminal.clear_failed_checks()

    measure = "Bits of a query learnt before the terminal stops"
    yield Finding(measure, mean(learnt), stance="open", unit="number", trials=len(learnt))
    yield counted("Failed checks past the third", excess, "claimed", len(places))
    truth = lab.model.query(face)[places] == 1
    yield bits_guessed("Forgeries that tell a bit, if it is never stopped", answers, truth, "open")


def _watch_list(lab: Lab, site: Deployment, scheme: SchemeName) -> Finding:
    terminal, alarms = site.terminal(), []
    for target, stranger in lab.draw(lab.cohort.victims, lab.effort.visits, 2):
        wanted = np.sign(lab.model.query(lab.cohort.enrolled[target]))
        site.forge("group", partial(_tripwire, wanted))
        for person in (target, stranger):
            alarms.append(not _passes(terminal, lab.cohort.other[person], scheme))
            terminal.clear_failed_checks()
    measure = f"A chosen person's visits that set off the watch, {scheme.upper()}"
    return mean_against_decoys(measure, alarms[::2], alarms[1::2], "claimed")


def _tripwire(wanted: NDArray[np.int8], forger: Forger, reply: Values) -> Values:
    """Add a multiple of ⟨wanted, query⟩ that decryption removes, unless it is large.

    A multiple of the result modulus leaves only the noise and the rounding of the encoded query.
    A multiple of t vanishes too, until it wraps around the result modulus.
    """
    scheme, root = forger.shape.scheme, math.sqrt(forger.shape.length)
    modulus = scheme.result_modulus
    half_step = math.prod(scheme.primes) / modulus / 2
    rounding = modulus * int(half_step / modulus / (_ROUNDING_ALARM * _ERROR_DEVIATION * root))
    wrapping = MODULUS * int(modulus / 2 / MODULUS / (_WRAPPING_ALARM * root))
    return reply + forger.amplified(wanted, rounding + wrapping)


def _passes(terminal: Terminal, face: Floats, scheme: SchemeName) -> bool:
    try:
        terminal.verify("group", face, scheme=scheme)
    except CheckError:
        return False
    return True
