"""One round's sum: heagg's, plain floats, and `ckks_vector` as TenSEAL's tutorials use it."""

import secrets
from statistics import median

import numpy as np
import pytest
import tenseal

from bench.harness.rounds import race, timed
from heagg.federated.plan import Step
from heagg.federated.site import fixed_point_scale
from heagg.he.sums.adder import Adder
from heagg.he.sums.key import SumKey

SITES = 4
SLOTS = 4096


def with_heagg(updates):
    secret, size = secrets.token_bytes(32), updates.shape[1]
    scale, adder = fixed_point_scale(Step("round", size), SITES), Adder(size)
    for site, update in enumerate(updates):
        share = SumKey(secret, size).encrypt(np.rint(update * scale).astype(np.int64), site)
        adder.add(share)
    total = adder.to_bytes()
    opened = [SumKey(secret, size).decrypt(total, range(SITES)) / scale for _ in updates]
    return opened[0], len(share), len(total)


def with_floats(updates):
    shares = [update.astype("<f4").tobytes() for update in updates]
    total = sum(np.frombuffer(share, "<f4") for share in shares).tobytes()
    return np.frombuffer(total, "<f4"), len(shares[0]), len(total)


def tutorial():
    """Its keys are made once and are not timed, where heagg's are made for each sum."""
    context = tenseal.context(tenseal.SCHEME_TYPE.CKKS, 8192, -1, [60, 40, 40, 60], n_threads=1)
    context.global_scale = 2**40

    def with_ckks(updates):
        opened, up, down = [], 0, 0
        for start in range(0, updates.shape[1], SLOTS):
            parts = updates[:, start : start + SLOTS].tolist()
            shares = [tenseal.ckks_vector(context, part).serialize() for part in parts]
            first, *others = (tenseal.ckks_vector_from(context, share) for share in shares)
            for other in others:
                first += other
            total = first.serialize()
            opened += [tenseal.ckks_vector_from(context, total).decrypt() for _ in updates][0]  # noqa: RUF015
            up, down = up + len(shares[0]), down + len(total)
        return np.array(opened), up, down

    return with_ckks


@pytest.mark.parametrize("size", [16_257, 1_050_000], ids=["default head", "NetVLAD head"])
def test_encrypted_sum(benchmark, size, capsys):
    updates = np.random.default_rng(0).normal(0, 0.01, (SITES, size))

    def contender(add):
        def once():
            (total, up, down), time = timed(add, updates)
            error = float(np.abs(total - updates.sum(axis=0)).max())
            return {"total": time, "up": up / size / 4, "down": down / size / 4, "error": error}

        return once

    ways = {"floats": with_floats, "ckks_vector": tutorial(), "heagg": with_heagg}
    race(benchmark, {name: contender(add) for name, add in ways.items()}, rounds=3)
    rounds = benchmark.extra_info["rounds"]
    figures = {way: {k: median(v) for k, v in each.items()} for way, each in rounds.items()}
    with capsys.disabled():
        for way, each in figures.items():
            print(f"\n{size:,} values, {way}:", *(f"{k} {v:.3g}" for k, v in each.items()), end="")
    ours = figures["heagg"]
    assert ours["error"] <= SITES / 2 / fixed_point_scale(Step("round", size), SITES) * 1.001
    assert max(ours["up"], ours["down"]) <= 4
    assert figures["ckks_vector"]["total"] >= 2 * ours["total"]
