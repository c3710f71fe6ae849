"""The administrator's part of the linear step: each row's padding, and its hint."""

import os
from functools import lru_cache

import numpy as np
from cryptography.hazmat.primitives.ciphers import Cipher, algorithms, modes
from numpy.typing import NDArray

from heagg.he.linear.polynomials import Polynomials
from heagg.he.linear.wire import DEGREE, PRIME, SHARE_BITS, Shares
from heagg.he.schemes import centred

# With limbs of this size, a sum of products stays below 2⁴⁷, which an FFT in doubles gets exactly.
_LIMB_BITS, _LIMBS = 18, 3
_ERROR_COINS = 21  # as in SEAL, an error is the heads of so many coins less those of as many more
_ROWS_AT_ONCE = 8  # so that the work stays in the processor's cache
_HALF = DEGREE // 2
_TWIST = np.exp(1j * np.pi * np.arange(_HALF) / DEGREE)


def fresh_padding(rows: int) -> NDArray[np.int8]:
    """Uniform ternary values. They are the secret of a hint, and must never serve twice."""
    kept = np.empty(0, np.uint8)
    while len(kept) < rows * DEGREE:
        drawn = np.frombuffer(_random_bytes(rows * (DEGREE + 32)), np.uint8)
        kept = np.concatenate((kept, drawn[drawn < 255]))
    kept = kept[: rows * DEGREE]
    return (kept - kept // 3 * 3).view(np.int8).reshape(rows, DEGREE) - np.int8(1)


def make_hints(
    polynomials: Polynomials, rows: NDArray[np.int16], padding: NDArray[np.int8]
) -> Shares:
    """For each padded row, H with ⟨H, s⟩ = ⟨row, a·s⟩ for every s, plus an error, rounded."""
    hints = np.empty((len(rows), DEGREE), np.uint32)
    for start in range(0, len(rows), _ROWS_AT_ONCE):
        some = slice(start, start + _ROWS_AT_ONCE)
        exact = correlate(polynomials, rows[some], padding[some])
        noisy = exact + _errors(len(exact))
        hints[some] = np.rint(noisy * (2**SHARE_BITS / PRIME)).astype(np.int64)
    return hints


def correlate(
    polynomials: Polynomials, rows: NDArray[np.int16], padding: NDArray[np.int8]
) -> NDArray[np.int64]:
    """Σ rowᵢ(X)·aᵢ(1/X) modulo q, near zero, where row₀ is the padding."""
    spectra = _limb_spectra(polynomials)
    padded = np.zeros((len(rows), spectra.shape[1] * DEGREE), np.int16)
    padded[:, :DEGREE], padded[:, DEGREE : DEGREE + rows.shape[1]] = padding, rows
    products = (_spectrum(padded.reshape(len(rows), -1, DEGREE)) * spectra[:, None]).sum(axis=2)
    folded = np.fft.ifft(products) * _TWIST.conj()
    low, middle, high = np.rint(np.concatenate((folded.real, folded.imag), axis=-1))
    # The sum has up to 83 bits. Doubles find its quotient, and the rest fits integers that wrap.
    quotient = np.rint((high * 2**_LIMB_BITS + middle) * (2**_LIMB_BITS / PRIME)).astype(np.int64)
    upper = (high.astype(np.int64) << _LIMB_BITS) + middle.astype(np.int64)
    residues: NDArray[np.int64] = (upper << _LIMB_BITS) + low.astype(np.int64) - quotient * PRIME
    return residues


def _errors(rows: int) -> NDArray[np.int8]:
    """Centred binomial errors: heads less heads, or all the heads less half of the coins."""
    coins = np.frombuffer(_random_bytes(8 * rows * DEGREE), np.uint64) >> (64 - 2 * _ERROR_COINS)
    return np.bitwise_count(coins).view(np.int8).reshape(rows, DEGREE) - np.int8(_ERROR_COINS)


def _random_bytes(count: int) -> bytes:
    """AES-CTR under a key from the system, which is ten times as fast as the system itself."""
    stream = Cipher(algorithms.AES(os.urandom(32)), modes.CTR(bytes(16))).encryptor()
    return stream.update(bytes(count))


def _spectrum(coefficients: NDArray[np.integer]) -> NDArray[np.complex128]:
    """A real polynomial's values at half the roots of Xᴺ + 1. The others are their conjugates."""
    folded = np.empty((*coefficients.shape[:-1], _HALF), complex)
    folded.real, folded.imag = coefficients[..., :_HALF], coefficients[..., _HALF:]
    folded *= _TWIST
    return np.fft.fft(folded, out=folded)


@lru_cache(maxsize=4)
def _limb_spectra(polynomials: Polynomials) -> NDArray[np.complex128]:
    rest, limbs, half = centred(polynomials.coefficients(), PRIME), [], 2 ** (_LIMB_BITS - 1)
    for _ in range(_LIMBS):
        limbs.append((rest + half) % 2**_LIMB_BITS - half)
        rest = (rest - limbs[-1]) >> _LIMB_BITS
    return _spectrum(np.array(limbs)).conj()
