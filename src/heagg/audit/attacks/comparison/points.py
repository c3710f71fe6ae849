"""A server that studies the points of the base transfers, whose order is the terminal's offset."""

from collections.abc import Callable, Iterator
from functools import partial
from itertools import accumulate, batched

import numpy as np
from nacl import bindings as sodium

from heagg.audit.findings import Finding, counted
from heagg.audit.lab import Attack, Lab
from heagg.audit.statistics import auc_against_decoys
from heagg.errors import ProtocolError
from heagg.he.comparison.base_transfers import POINT_BYTES, Chooser, answer_offer
from heagg.he.comparison.labels import LABEL_BITS

_FIELD, _MONTGOMERY_A = 2**255 - 19, 486662
_ORDER_8 = bytes.fromhex("26e8958fc2b227b045c3f489f2ef98f0d5dfac05d3c63339b13802886d53fc05")
_TORSION = [*accumulate([_ORDER_8] * 8, sodium.crypto_core_ed25519_add)]
_EIGHTH = sodium.crypto_core_ed25519_scalar_invert((8).to_bytes(32, "little"))
_VISITS_FOR_EACH_SESSION = 20


class Points(Attack):
    name = "points"
    section = "Confidentiality"
    attacker = "The points with which a one-bit terminal opens its sessions"
    method = (
        "One point of each pair is a dummy, and its place is a bit of the offset. A point that "
        "Elligator made tends to have more preimages under it, so the server counts those. Then "
        "each party is sent points from outside the group."
    )

    def run(self, lab: Lab) -> Iterator[Finding]:
        counts = []
        for _ in range(max(1, lab.effort.visits // _VISITS_FOR_EACH_SESSION)):
            choices = lab.rng.integers(2, size=LABEL_BITS)
            chooser = Chooser(choices.tolist())
            points = map(bytes, batched(chooser.offer, POINT_BYTES, strict=True))
            pairs = np.reshape([*map(_preimages, points)], (-1, 2))
            counts.append(np.where(choices[:, None], pairs, pairs[:, ::-1]))
        dummies, others = np.concatenate(counts).T
        yield auc_against_decoys("Telling the dummy point, AUC", dummies, others, "claimed")

        valid, rest = chooser.offer[:POINT_BYTES], chooser.offer[POINT_BYTES:]
        invalid = [*_TORSION, sodium.crypto_core_ed25519_add(valid, _ORDER_8)]
        steps: list[Callable[[], object]] = [partial(chooser.seeds, point) for point in invalid]
        steps += [partial(answer_offer, point + rest) for point in invalid]
        used = sum(not _is_refused(step) for step in steps)
        yield counted("Points outside the group that were used", used, "claimed", len(steps))


def _preimages(point: bytes) -> int:
    """Count the points in Elligator's range that give this one when the cofactor is cleared."""
    eighth, count = sodium.crypto_scalarmult_ed25519_noclamp(_EIGHTH, point), 0
    for torsion in _TORSION:
        y = int.from_bytes(sodium.crypto_core_ed25519_add(eighth, torsion), "little") % 2**255
        # The range is where −2u(u + A) is a square, with u = (1 + y)/(1 − y).
        count += pow(-2 * (1 + y) * (1 + y + _MONTGOMERY_A * (1 - y)), _FIELD // 2, _FIELD) == 1
    return count


def _is_refused(step: Callable[[], object]) -> bool:
    try:
        step()
    except ProtocolError:
        return True
    except RuntimeError:  # libsodium's own refusal, which no caller expects
        pass
    return False
