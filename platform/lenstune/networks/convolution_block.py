"""The innermost loop of a compiled convolution, in the widest vectors that the processor has."""

from itertools import product
from typing import Any

import numpy as np
from llvmlite import ir
from numba import njit, types
from numba.core import cgutils

from lenstune.lensing.kernels.vector_math import primitive

__all__ = ["FILTERS", "ROWS", "STAMPS", "aligned", "convolve_block"]

# A block has two sums for each row and filter, which nearly fill the 32 registers of AVX-512.
ROWS, FILTERS = 2, 6
# They lie side by side in memory, and fill one such register.
STAMPS = 16

_FUSED = ("contract",)


@njit(inline="always")
def aligned(size: int) -> np.ndarray:
    """An empty array in which no `STAMPS` values straddle two lines of the cache."""
    room = np.empty(size + STAMPS, np.float32)
    start = -np.int64(room.ctypes.data // 4) % STAMPS
    return room[start : start + size]


@primitive
def convolve_block(typing_context: Any, inputs: Any, filters: Any, outputs: Any) -> Any:
    """relu(even ± odd), where even = bias + Σ w (x + x') and odd = Σ w' (x − x').

    inputs: the maps, where each run of x and x' starts in them as (run, row, x or x'), a shift of
        all those starts, and the number of terms in a run.
    filters: the weights as (run, term, w or w', filter), their start, and the distance between
        their runs. Then the biases, and their start.
    outputs: the result, its start, and the distances between its rows and between its + and −.

    Places count the elements of contiguous arrays, and are not checked.
    """

    def emit(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        values = [
            context.make_array(kind)(context, builder, value) if kind != types.intp else value
            for kinds, group in zip(signature.args, arguments, strict=True)
            for kind, value in zip(kinds, cgutils.unpack_tuple(builder, group), strict=True)
        ]
        # Other processors have half as many registers, or ones half as wide.
        wide = "+avx512f" in context.codegen().magic_tuple()[2]
        rows, width = (ROWS, STAMPS) if wide else (1, STAMPS // 2)
        for row, lane in product(range(0, ROWS, rows), range(0, STAMPS, width)):
            _emit_part(_Vectors(builder, width), range(row, row + rows), lane, *values)
        return context.get_dummy_value()

    return types.none(inputs, filters, outputs), emit


def _emit_part(vectors: "_Vectors", rows: range, lane: int, *values: Any) -> None:
    maps, starts, shift, terms, weights, first, run_length, biases, bias, *outputs = values
    builder, at = vectors.builder, vectors.at
    zero = vectors.kind(None)
    sums = {
        (row, sign, column): cgutils.alloca_once_value(
            builder, zero if sign else vectors.repeated(at(biases.data, bias, column))
        )
        for row, sign, column in product(rows, range(2), range(FILTERS))
    }
    with cgutils.for_range(builder, builder.extract_value(starts.shape, 0)) as run:
        own_weights = at(weights.data, first, builder.mul(run.index, run_length))
        own_starts = at(starts.data, (run.index, 2 * ROWS))
        sources = {
            (row, twin): at(maps.data, builder.load(at(own_starts, 2 * row + twin)), shift, lane)
            for row, twin in product(rows, range(2))
        }
        with cgutils.for_range(builder, terms) as term:
            x = {key: vectors.load(at(each, (term.index, STAMPS))) for key, each in sources.items()}
            for sign, mix in enumerate([builder.fadd, builder.fsub]):
                mixed = {row: mix(x[row, 0], x[row, 1]) for row in rows}
                for column in range(FILTERS):
                    place = at(own_weights, (term.index, 2 * FILTERS), sign * FILTERS + column)
                    weight = vectors.repeated(place)
                    for row in rows:
                        part = builder.fmul(weight, mixed[row], flags=_FUSED)
                        so_far = builder.load(total := sums[row, sign, column])
                        builder.store(builder.fadd(so_far, part, flags=_FUSED), total)
    result, start, row_length, half_length = outputs
    for row, column in product(rows, range(FILTERS)):
        even, odd = (builder.load(sums[row, sign, column]) for sign in range(2))
        for half, value in enumerate([builder.fadd(even, odd), builder.fsub(even, odd)]):
            # NaN stays NaN, as it does in torch.
            value = builder.select(builder.fcmp_ordered("<", value, zero), zero, value)
            steps = (row_length, row), (half_length, half), column * STAMPS + lane
            vectors.store(at(result.data, start, *steps), value)


class _Vectors:
    """Writes LLVM's instructions for vectors of `width` float32 values."""

    def __init__(self, builder: Any, width: int) -> None:
        self.builder, self.kind = builder, ir.VectorType(ir.FloatType(), width)

    def at(self, place: Any, *steps: Any) -> Any:
        """A step is a number, a value, or a value and a number to multiply it by."""
        for step in steps:
            if isinstance(step, tuple):
                step = self.builder.mul(step[0], cgutils.intp_t(step[1]))
            place = self.builder.gep(place, [cgutils.intp_t(step) if type(step) is int else step])
        return place

    def load(self, place: Any) -> Any:
        return self.builder.load(self.builder.bitcast(place, self.kind.as_pointer()), align=4)

    def store(self, place: Any, vector: Any) -> None:
        self.builder.store(vector, self.builder.bitcast(place, self.kind.as_pointer()), align=4)

    def repeated(self, place: Any) -> Any:
        builder, index = self.builder, ir.IntType(32)
        first = builder.insert_element(self.kind(None), builder.load(place), index(0))
        return builder.shuffle_vector(first, first, ir.VectorType(index, self.kind.count)(None))
