"""A session's 128 oblivious transfers, by Masny and Rindal's protocol (2019) on Ed25519's group.

The server ends with two seeds for each transfer. The terminal ends with the one that its bit
chose, and the server does not learn which.
"""

import itertools
import os
from collections.abc import Sequence

from nacl import bindings as sodium

from heagg.errors import ProtocolError
from heagg.he.comparison.labels import LABEL_BITS, LABEL_BYTES, Labels, digest, read_labels
from heagg.he.wire import expect_size

POINT_BYTES = 32
OFFER_BYTES = 2 * LABEL_BITS * POINT_BYTES
_IDENTITY = (1).to_bytes(POINT_BYTES, "little")


class Chooser:
    """The terminal's half. It sends `offer`, and gets its seeds from the server's answer."""

    def __init__(self, choices: Sequence[int]) -> None:
        self._choices, self._scalars = choices, [random_scalar() for _ in choices]
        points: list[bytes] = []
        for index, (choice, scalar) in enumerate(zip(choices, self._scalars, strict=True)):
            dummy, public = dummy_point(), sodium.crypto_scalarmult_ed25519_base_noclamp(scalar)
            hidden = sodium.crypto_core_ed25519_sub(public, hash_to_group(index, choice, dummy))
            points += [(hidden, dummy), (dummy, hidden)][choice]
        self.offer = b"".join(points)

    def seeds(self, answer: bytes) -> Labels:
        expect_size("answer to the base transfers", answer, POINT_BYTES)
        check_points([answer])
        name, seeds = session_name(self.offer, answer), []
        for index, (choice, scalar) in enumerate(zip(self._choices, self._scalars, strict=True)):
            seeds.append(_seed(name, index, choice, scalar, answer))
        return read_labels(b"".join(seeds))


def answer_offer(offer: bytes) -> tuple[bytes, bytes]:
    """The server's half. Give its answer, and its seeds: all those for 0, then all those for 1."""
    expect_size("offer of base transfers", offer, OFFER_BYTES)
    points = [offer[start : start + POINT_BYTES] for start in range(0, OFFER_BYTES, POINT_BYTES)]
    check_points(points)
    scalar = random_scalar()
    answer = sodium.crypto_scalarmult_ed25519_base_noclamp(scalar)
    name, seeds = session_name(offer, answer), []
    for choice, index in itertools.product((0, 1), range(LABEL_BITS)):
        own, other = points[2 * index + choice], points[2 * index + 1 - choice]
        public = sodium.crypto_core_ed25519_add(own, hash_to_group(index, choice, other))
        if public == _IDENTITY:  # the one sum of two valid points that is not valid
            raise _not_in_the_group()
        seeds.append(_seed(name, index, choice, scalar, public))
    return answer, b"".join(seeds)


def session_name(offer: bytes, answer: bytes) -> bytes:
    return digest("session", offer, answer)


def random_scalar() -> bytes:
    return sodium.crypto_core_ed25519_scalar_reduce(os.urandom(64))


def dummy_point() -> bytes:
    """Draw a uniform point. Any other would stand out from its partner, and show the choice."""
    return sodium.crypto_scalarmult_ed25519_base_noclamp(random_scalar())


def hash_to_group(index: int, choice: int, point: bytes) -> bytes:
    """Hash to the sum of two Elligator points, since one alone is not uniform."""
    hashes = (digest("point", bytes([index, choice, half]), point) for half in (0, 1))
    return sodium.crypto_core_ed25519_add(*map(sodium.crypto_core_ed25519_from_uniform, hashes))


def check_points(points: Sequence[bytes]) -> None:
    if not all(map(sodium.crypto_core_ed25519_is_valid_point, points)):
        raise _not_in_the_group()


def _not_in_the_group() -> ProtocolError:
    return ProtocolError("the base transfers have a point that is not in the group")


def _seed(session: bytes, index: int, choice: int, scalar: bytes, point: bytes) -> bytes:
    shared = sodium.crypto_scalarmult_ed25519_noclamp(scalar, point)
    return digest("seed", session, bytes([index, choice]), shared)[:LABEL_BYTES]
