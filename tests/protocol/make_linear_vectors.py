"""Writes the linear step's vectors: python -m tests.protocol.make_linear_vectors FOLDER."""

import json
import sys
from pathlib import Path
from types import SimpleNamespace

import numpy as np

from heagg.he import centred
from heagg.he.linear.hints import fresh_padding, make_hints
from heagg.he.linear.key import fresh_key
from heagg.he.linear.polynomials import Polynomials
from heagg.he.linear.server import PaddedRows, reveal, shares
from heagg.he.linear.terminal import EncryptedVector
from heagg.protocol.keys import AdminKey
from tests.protocol.make_vectors import ADMIN
from tests.protocol.reference import encrypted_rows

LENGTH = 2500


def signs(values):
    return "".join("0+-"[value] for value in values)


def write(folder):
    shared = Polynomials(AdminKey(ADMIN).public, LENGTH)
    vector, rows = encrypted_rows(LENGTH)
    rows, padding, key = centred(rows).astype(np.int16), fresh_padding(3), fresh_key(shared)
    hints = make_hints(shared, rows, padding)
    query = EncryptedVector(shared, vector.astype(np.int8), SimpleNamespace(take=lambda _: key))
    theirs = shares(query.message, [PaddedRows(rows, padding)])
    vectors = {
        "admin_public": shared.seed.hex(),
        "first_coefficients": shared.coefficients()[:, :2].tolist(),
        "secret_key": signs(key.secret),
        "padding": list(map(signs, padding)),
        "server_shares": theirs[0].tolist(),
        "terminal_shares": query.shares([hints])[0].tolist(),
        "reply": reveal(theirs, query.message).hex(),
        "results": centred(rows @ vector).tolist(),
    }
    (folder / "linear.json").write_text(json.dumps(vectors, indent=1) + "\n")
    (folder / "linear-query.bin").write_bytes(query.message)
    (folder / "linear-hints.bin").write_bytes(hints.astype("<u4").tobytes())


if __name__ == "__main__":
    write(Path(sys.argv[1]))
