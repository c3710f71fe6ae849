"""The half of an encrypted sum that holds no key: add ciphertexts."""

from typing import Any

import tenseal.sealapi as seal

from heagg.he.seal.bridge import open_bridge
from heagg.he.sums.format import pack, sum_context, unpack_share


class Adder:
    """The running sum of encrypted vectors of one length."""

    def __init__(self, length: int) -> None:
        self._length = length
        self._blocks: list[Any] = []

    def add(self, share: bytes) -> None:
        """A share that is refused leaves the sum as it was."""
        values, seeds = unpack_share(share, self._length)
        context = sum_context()
        level, evaluator = context.first_parms_id(), seal.Evaluator(context)
        with open_bridge(context) as bridge:
            for index, (first, seed) in enumerate(zip(values, seeds, strict=True)):
                block = bridge.load_seeded(seal.Ciphertext(), level, first, seed, ntt=False)
                if index < len(self._blocks):
                    evaluator.add_inplace(self._blocks[index], block)
                else:
                    self._blocks.append(block)

    def to_bytes(self) -> bytes:
        with open_bridge(sum_context()) as bridge:
            return b"".join(pack(bridge.read_ciphertext(block)) for block in self._blocks)
