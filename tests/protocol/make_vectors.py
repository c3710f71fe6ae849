"""Writes protocols/vectors for a new format: python -m tests.protocol.make_vectors FOLDER.

The vectors of a released format are never rewritten.
"""

import json
import sys
from pathlib import Path

import numpy as np
import pytest

from heagg.he import SCHEMES, Shape, centred
from heagg.he.server import Operand, evaluate
from heagg.protocol.keys import AdminKey, derive
from heagg.protocol.masks import BlockSecrets
from tests.he.test_noise import asked
from tests.protocol.reference import encrypted_rows

ADMIN, EPOCH, NONCE = bytes(range(32)), bytes(range(32, 48)), bytes(range(48, 64))
CODES = [[1, -1, -1, 1, 1, 1, -1, 1], [-1, -1, 1, 1, -1, 1, 1, 1]]


def keys_and_masks():
    key = AdminKey(ADMIN)
    mask_key = key.mask_key(EPOCH)
    given = {"admin_key": ADMIN, "epoch": EPOCH, "nonce": NONCE}
    derived = {
        "admin_public": key.public,
        "own_terminal_public": key.terminal.public,
        "mask_key": mask_key,
        "roster_key": key.roster_key(EPOCH),
        "masks_stream_key": derive(mask_key, "masks", NONCE),
    }
    vectors = {name: value.hex() for name, value in (given | derived).items()} | {"codes": CODES}
    for protection in ("masked", "none"):
        secrets = BlockSecrets.derive(mask_key, NONCE, 2, 8, protection)
        vectors[protection] = {
            "masks": secrets.masks.tolist(),
            "weights": secrets.weights.tolist(),
            "operand": secrets.protect(np.array(CODES, np.int8)).tobytes().hex(),
        }
    # Far enough along the stream that several words have been rejected.
    long = BlockSecrets.derive(mask_key, NONCE, 10, 4096, "masked")
    return vectors | {"sum_of_masks_of_10_codes_of_4096_bits": int(long.masks.sum())}


def write_encryption(folder, scheme):
    shape, (vector, rows) = Shape(1000, (3,), scheme, modular=True), encrypted_rows(1000)
    with pytest.MonkeyPatch.context() as patch:
        query, key = asked(shape, vector, patch)
    (folder / f"{scheme.name}-query.bin").write_bytes(query.message)
    reply = evaluate(shape, [Operand(shape, rows)], query.message)
    (folder / f"{scheme.name}-reply.bin").write_bytes(reply)
    return {
        "secret_key": "".join("0+-"[value] for value in key),
        "rows_per_reply": shape.rows_per_reply,
        "results": centred(rows @ vector).tolist(),
    }


if __name__ == "__main__":
    folder = Path(sys.argv[1])
    encryption = {name: write_encryption(folder, scheme) for name, scheme in SCHEMES.items()}
    for name, vectors in (("keys", keys_and_masks()), ("encryption", encryption)):
        (folder / f"{name}.json").write_text(json.dumps(vectors, indent=1) + "\n")
