"""The server's product, composed from its own steps with some of them left out."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from heagg.he import Shape
from heagg.he.seal.bridge import open_bridge
from heagg.he.seal.context import seal_context, slots
from heagg.he.server import Evaluation, Operand, flood, round_off


@dataclass(frozen=True)
class Defences:
    rerandomised: bool = False
    flooded: bool = False
    rounded: bool = False


def whole_replies(
    shape: Shape, rows: NDArray[np.signedinteger], query: bytes, defences: Defences
) -> NDArray[np.int64]:
    """Both polynomials of each reply, [replies, 2, degree], with no coefficient left out."""
    scheme, replies = shape.scheme, []
    with open_bridge(seal_context(scheme)) as bridge:
        evaluation = Evaluation(shape, bridge, query)
        for terms in Operand(shape, rows).replies:
            product = evaluation.multiply(terms)
            if defences.rerandomised:
                product = evaluation.rerandomise(product)
            first, second = evaluation.coefficients(product)
            reply = np.array([flood(scheme, first) if defences.flooded else first, second])
            replies.append(lifted(shape, round_off(scheme, reply)) if defences.rounded else reply)
    return np.array(replies) % scheme.primes[0]


def expanded(shape: Shape, query: bytes) -> NDArray[np.int64]:
    """Both polynomials of each chunk of a BFV query: its product with the polynomial 1."""
    with open_bridge(seal_context(shape.scheme)) as bridge:
        evaluation = Evaluation(shape, bridge, query)
        one = bridge.load_plaintext(np.ones(shape.scheme.degree, np.int64), ntt=True)
        products = (evaluation.multiply([(chunk, one)]) for chunk in range(shape.chunks))
        return np.array([evaluation.coefficients(product) for product in products])


def lifted(shape: Shape, rounded: NDArray[np.int64]) -> NDArray[np.int64]:
    """Rounded coefficients, back at the size of the modulus."""
    step = shape.scheme.primes[0] / 2**shape.scheme.reply_bits
    values: NDArray[np.int64] = np.rint(rounded * step).astype(np.int64)
    return values


def bare_products(
    shape: Shape, rows: NDArray[np.int64], query: bytes, factor: int
) -> NDArray[np.int64]:
    """`factor` times the product, laid out and rounded like a reply. No row is reduced mod t."""
    scheme, parts = shape.scheme, []
    with open_bridge(seal_context(scheme)) as bridge:
        evaluation = Evaluation(shape, bridge, query)
        for terms, count in zip(Operand(shape, rows).replies, shape.reply_rows, strict=True):
            if not terms:
                reply = np.zeros((2, scheme.degree), np.int64)
            elif scheme.name == "bfv":
                exact = evaluation.coefficients(evaluation.multiply(terms)).astype(object)
                reply = (exact * factor % scheme.primes[0]).astype(np.int64)
            else:  # before rescaling, whose rounding would be multiplied too
                codec = slots(scheme)
                scaled = [
                    (chunk, codec.encode(np.rint(codec.decode(each)).astype(np.int64), factor))
                    for chunk, each in terms
                ]
                reply = evaluation.coefficients(evaluation.multiply(scaled))
            parts += [reply[0, shape.result_places(count)], reply[1]]
    return round_off(scheme, np.concatenate(parts))
