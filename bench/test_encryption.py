"""From a ±1 query to its checked inner products: heagg beside plaintext and stock TenSEAL."""

import pytest

from bench.harness.contenders import Task
from bench.harness.rounds import race
from bench.stock import Rotating, Tutorial, best_stock, hand_packed, leanest_stock
from heagg import Model

TARGET_WIDTHS = {4096, Model.default().bits}


@pytest.mark.parametrize("codes", [1, 25, 250, 2500])
@pytest.mark.parametrize("bits", sorted({1024, 2048, 8192, *TARGET_WIDTHS}))
def test_inner_products(benchmark, quick, bits, codes):
    has_target = bits in TARGET_WIDTHS and codes != 250
    if quick and (codes > 25 or not has_target):
        pytest.skip("not in a quick run")
    task = Task(bits, codes)
    contenders = {
        "numpy": task.numpy(),
        "verify plaintext": task.terminal(encrypted=False),
        "best stock": task.stock(best_stock(bits, codes)),
        "hand-packed": task.stock(hand_packed(bits, codes)),
    }
    if bits == 4096:
        contenders["leanest stock"] = task.stock(leanest_stock(bits, codes))
    # These two take seconds for each few hundred codes.
    if codes <= (1 if quick else 25):
        contenders["tutorial"] = task.stock(Tutorial(bits, codes))
    if codes <= 25 or bits == 4096 or has_target:
        contenders["one sum a code"] = task.stock(Rotating(bits, codes))
    if has_target:
        contenders |= {"seal alone": task.seal_alone(), "key ahead": task.key_ahead()}
    for scheme in ("ckks", "bfv"):
        contenders[f"{scheme} bare"] = task.protocol(scheme, "none")
        contenders[scheme] = task.protocol(scheme, "masked")
        contenders[f"verify {scheme}"] = task.terminal(scheme=scheme)

    benchmark.group = f"Terminal.verify, {bits:,} bits"
    benchmark.extra_info["default_bits"] = Model.default().bits
    rounds = 21 if has_target and codes <= 25 and not quick else 3
    race(benchmark, contenders, rounds, budget_ms=1500)
