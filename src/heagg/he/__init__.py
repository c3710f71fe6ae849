"""Exact inner products between an encrypted integer vector and rows held by someone else.

The two halves are separate modules, so that a server never imports a key or a decryption:

    shape = Shape(length=4096, rows=25)
    query = heagg.he.terminal.EncryptedQuery(shape, vector)
    reply = heagg.he.server.evaluate(shape, [heagg.he.server.Operand(shape, rows)], query.message)
    query.decrypt(reply)  # rows @ vector
"""

from heagg.he.quantiser import Quantiser
from heagg.he.schemes import BFV, CKKS, LARGEST, MODULUS, SCHEMES, EncryptionScheme, centred
from heagg.he.shape import Shape

__all__ = [
    "BFV",
    "CKKS",
    "LARGEST",
    "MODULUS",
    "SCHEMES",
    "EncryptionScheme",
    "Quantiser",
    "Shape",
    "centred",
]
