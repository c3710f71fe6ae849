"""A dishonest terminal that chooses its queries."""

import math
from collections.abc import Callable, Iterator, Sequence
from functools import partial
from typing import get_args

import numpy as np

from heagg.audit.deployment import goes_through
from heagg.audit.findings import Finding, counted
from heagg.audit.insider import Insider, insider
from heagg.audit.lab import Attack, Lab
from heagg.audit.methods.queries import Integers, WeightedQuery, signs
from heagg.audit.statistics import bits_guessed
from heagg.he import LARGEST, MODULUS
from heagg.he.terminal import EncryptedQuery
from heagg.he.wire import Seeded, pack_query, unpack_query
from heagg.protocol.encoding import pack
from heagg.protocol.header import SchemeName
from heagg.protocol.messages import Query


class Weighted(Attack):
    name = "weighted"
    section = "Confidentiality"
    attacker = "A terminal that sends weighted queries"
    method = (
        "A query of powers of two makes a score spell out many entries of every code at once. The "
        "terminal has a real key, token and budget, and chooses the scheme."
    )

    def run(self, lab: Lab) -> Iterator[Finding]:
        with insider(lab) as thief:
            for scheme in get_args(SchemeName):
                thief.queries, name = 0, scheme.upper()
                code = _read_code(thief, scheme)
                yield counted(f"Queries needed, {name}", thief.queries, "open")
                yield bits_guessed(f"Bits of the code, {name}", code, thief.code, "open")


class Malformed(Attack):
    name = "malformed"
    section = "Confidentiality"
    attacker = "A terminal that sends malformed queries and keys"
    method = (
        "Queries of the wrong size, with a value past the modulus, or with a repeated seed, which "
        "would let a public key cancel a chunk. Then requests for what is not this terminal's."
    )

    def run(self, lab: Lab) -> Iterator[Finding]:
        with insider(lab) as thief:
            queries = [
                partial(thief.ask, message, scheme)
                for scheme in get_args(SchemeName)
                for message in _malformed(thief, scheme)
            ]
            yield _answered("Malformed queries answered", queries)
            thief.site.enrol("other", lab.cohort.enrolled[lab.decoys[0]])
            service, (block,) = thief.service, thief.header.blocks
            trespasses: list[Callable[[], object]] = [
                partial(service.blob, "group", block.operand),
                partial(service.blob, "group", block.roster),
                partial(service.header, "other"),
                partial(service.query, pack(Query("bfv", {"other": 0}, b""))),
                service.directory,
            ]
            yield _answered("Requests for rows, rosters or other groups answered", trespasses)


def _read_code(thief: Insider, scheme: SchemeName) -> Integers:
    shape, mask = thief.shape(scheme), thief.masks[0]
    wide = shape.scheme.result_modulus
    # Where a mask is at its largest, the stored value may have wrapped, and is right only mod t.
    order = np.argsort(np.abs(mask) == LARGEST, kind="stable")
    code, unwrapped = np.zeros(shape.length, np.int64), np.count_nonzero(np.abs(mask) < LARGEST)
    done = 0
    while done < shape.length:
        is_wide = done < unwrapped and shape.length - done > _capacity(MODULUS)
        modulus, end = (wide, unwrapped) if is_wide and wide > MODULUS else (MODULUS, None)
        places = order[done:end][: _capacity(modulus)]
        weights = np.zeros(shape.length, np.int64)
        weights[places] = 2 ** np.arange(len(places))
        query = WeightedQuery(shape, weights)
        result = query.decrypt(thief.ask(query.message, scheme))[0]
        code[places] = signs(result - mask @ weights, len(places), modulus)
        done += len(places)
    return code


def _capacity(modulus: int) -> int:
    return (modulus // math.gcd(2, modulus)).bit_length() - 1


def _malformed(thief: Insider, scheme: SchemeName) -> Iterator[bytes]:
    shape = thief.shape(scheme)
    good = EncryptedQuery(shape, np.ones(shape.length, np.int64)).message
    *first, last = unpack_query(shape, good)
    yield from (good[:-1], good + b"\0")
    past = last.values.copy()
    past[0, 0] = shape.scheme.primes[0]
    yield pack_query(shape, [*first, Seeded(past, last.seed)])
    if first:
        yield pack_query(shape, [*first, Seeded(last.values, first[0].seed)])


def _answered(measure: str, requests: Sequence[Callable[[], object]]) -> Finding:
    return counted(measure, sum(map(goes_through, requests)), "claimed", len(requests))
