"""SEAL's context for a scheme, and CKKS's view of a polynomial as slots."""

from functools import cache
from typing import Any

import numpy as np
import tenseal.sealapi as seal
from numpy.typing import NDArray

from heagg.errors import InputError
from heagg.he.schemes import MODULUS, EncryptionScheme


@cache
def seal_context(scheme: EncryptionScheme, plain_modulus: int = MODULUS) -> Any:
    parameters = seal.EncryptionParameters(getattr(seal.SCHEME_TYPE, scheme.name.upper()))
    parameters.set_poly_modulus_degree(scheme.degree)
    primes = [*scheme.primes, scheme.key_prime] if scheme.key_prime else scheme.primes
    parameters.set_coeff_modulus([seal.Modulus(prime) for prime in primes])
    if scheme.name == "bfv":
        parameters.set_plain_modulus(plain_modulus)
    context = seal.SEALContext(parameters, True, seal.SEC_LEVEL_TYPE.TC128)
    if not context.parameters_set():
        raise InputError(f"SEAL refuses these parameters: {context.parameters_error_message()}")
    return context


class Slots:
    """Gets integers into and out of a CKKS polynomial's coefficients.

    SEAL's encoder takes slots, which are the polynomial's values at the roots ζ^(3^i).
    """

    def __init__(self, scheme: EncryptionScheme) -> None:
        self._degree = degree = scheme.degree
        self._encoder = seal.CKKSEncoder(seal_context(scheme))
        self._twist = np.exp(1j * np.pi * np.arange(degree) / degree)
        self._order = np.array([pow(3, i, 2 * degree) // 2 for i in range(degree // 2)])

    def encode(self, coefficients: NDArray[np.int64], scale: float) -> Any:
        twisted = coefficients * self._twist[: len(coefficients)]
        values = np.fft.ifft(twisted, self._degree, norm="forward")
        plaintext = seal.Plaintext()
        self._encoder.encode(values[self._order].tolist(), scale, plaintext)
        return plaintext

    def decode(self, plaintext: Any) -> NDArray[np.float64]:
        values = np.zeros(self._degree, complex)
        values[self._order] = self._encoder.decode_complex(plaintext)
        # The other half of the roots are the conjugates, which double the real part.
        return np.asarray(2 * (np.fft.fft(values, norm="forward") * self._twist.conj()).real)


slots = cache(Slots)
