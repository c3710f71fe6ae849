"""Exact products of one integer matrix with many vectors."""

import ctypes
import itertools
import sys
from typing import Any

import numpy as np
from numpy.typing import NDArray

_SMALLEST_PACKED = 2**18  # entries; below this, a call into ONNX Runtime costs more than it saves
# Packing costs twenty products, which one query would never win back. Matrices take turns, so
# that no query waits for all of a large group's.
TURNS = itertools.cycle(range(2, 10))
_WIDE_BYTES = 6
_PLACES = 256 ** np.arange(_WIDE_BYTES)
_GRAPH = """<ir_version: 10, opset_import: ["" : 18]>
products (uint8[limbs, length] vector, uint8 zero) => (int32[limbs, columns] sums) {
    sums = MatMulInteger(vector, matrix, zero)
}"""


class Matrix:
    """Up to 32,768 columns of 8 or 16 bits.

    One that is large and in steady use moves into ONNX Runtime, whose products of bytes are three
    times as fast as NumPy's. It moves after `turn` uses.
    """

    def __init__(self, rows: NDArray[np.int8] | NDArray[np.int16], turn: int | None = None) -> None:
        self._held: NDArray[Any] | _Packed = rows
        self._uses_left = itertools.count(turn or next(TURNS), -1)

    def times(self, vector: NDArray[np.int8] | NDArray[np.int64]) -> NDArray[np.int64]:
        """Each row's inner product with the vector.

        It is exact for 8-bit values with ‖vector‖₁ < 2¹⁶, and modulo 2⁴⁸ for 64-bit ones.
        """
        held = self._held
        if isinstance(held, _Packed):
            return held.times(vector)
        if next(self._uses_left) == 0 and held.size >= _SMALLEST_PACKED:
            self._held = _Packed(held)
            if sys.platform == "linux":  # or glibc keeps the gaps, and a large group takes double
                ctypes.CDLL(None).malloc_trim(0)
        widened = vector.astype(np.int32) if vector.itemsize == 1 else vector
        products: NDArray[np.int64] = np.einsum("ij,j->i", held, widened).astype(np.int64)
        return products


class _Packed:
    """The bytes of a matrix, as the constant of a graph. Each byte of an entry is a column."""

    def __init__(self, rows: NDArray[Any]) -> None:
        import onnx
        import onnxruntime

        # Both sides are unsigned, since x86's products of signed bytes saturate.
        self._width, self._offset = rows.itemsize, -int(np.iinfo(rows.dtype).min)
        unsigned = np.ascontiguousarray(rows.T).view(f"<u{self._width}") ^ self._offset
        model = onnx.parser.parse_model(_GRAPH)
        matrix = onnx.numpy_helper.from_array(unsigned.view(np.uint8), "matrix")
        model.graph.initializer.append(matrix)
        options = onnxruntime.SessionOptions()
        options.intra_op_num_threads, options.enable_cpu_mem_arena = 1, False
        self._session = onnxruntime.InferenceSession(
            model.SerializeToString(), options, ["CPUExecutionProvider"]
        )
        self._session._model_bytes = None  # a second copy, kept only to change the provider

    def times(self, vector: NDArray[Any]) -> NDArray[np.int64]:
        if vector.itemsize == 1:
            limbs, zero = vector.view(np.uint8)[None] ^ np.uint8(128), 128
        else:
            limbs, zero = vector.view(np.uint8).reshape(-1, 8).T[:_WIDE_BYTES].copy(), 0
        (sums,) = self._session.run(None, {"vector": limbs, "zero": np.array(zero, np.uint8)})
        columns = _PLACES[: len(limbs)] @ sums
        products: NDArray[np.int64] = columns.reshape(-1, self._width) @ _PLACES[: self._width]
        products -= self._offset * vector.sum(dtype=np.int64, keepdims=True)
        return products
