"""The least that heagg's BFV query can cost through SEAL: its arithmetic, with nothing around it.

No key is made, and nothing is serialised, masked or checked. The query is zero, which costs SEAL
no more than any other.
"""

import numpy as np
import tenseal.sealapi as seal

from heagg.he import LARGEST
from heagg.he.seal.context import seal_context
from heagg.he.server import Operand


def arithmetic(shape):
    """A function that does it once, and gives the decrypted replies."""
    context, rng = seal_context(shape.scheme), np.random.default_rng(0)
    evaluator, level = seal.Evaluator(context), context.first_parms_id()
    blocks = (rng.integers(-LARGEST, LARGEST, (rows, shape.length)) for rows in shape.rows)
    replies = [terms for block in blocks for terms in Operand(shape, block).replies]
    chunks = [seal.Ciphertext() for _ in range(shape.chunks)]
    total, product, zero = (seal.Ciphertext() for _ in range(3))
    keys = seal.KeyGenerator(context)
    keys.create_public_key(public_key := seal.PublicKey())
    terminal = seal.Encryptor(context, keys.secret_key())
    server, decryptor = (
        seal.Encryptor(context, public_key),
        seal.Decryptor(context, keys.secret_key()),
    )

    def run():
        for chunk in chunks:
            terminal.encrypt_zero_symmetric(chunk)
            evaluator.transform_to_ntt_inplace(chunk)
        results = [seal.Plaintext() for _ in replies]
        for ((first, plaintext), *terms), result in zip(replies, results, strict=True):
            evaluator.multiply_plain(chunks[first], plaintext, total)
            for index, plaintext in terms:
                evaluator.multiply_plain(chunks[index], plaintext, product)
                evaluator.add_inplace(total, product)
            evaluator.transform_from_ntt_inplace(total)
            server.encrypt_zero(level, zero)
            evaluator.add_inplace(total, zero)
            decryptor.decrypt(total, result)
        return results

    return run
