"""The innermost loop of a compiled convolution, in the widest vectors that the processor has."""

from itertools import product
from typing import Any

import numpy as np
from llvmlite import ir
from numba import njit, types
from numba.core import cgutils

from lenstune.lensing.kernels.vector_math import primitive

__all__ = ["FILTERS", "ROWS", "STAMPS", "aligned", "multiply", "relu"]

# Twelve sums, three inputs and a weight fill the sixteen registers of AVX2.
ROWS, FILTERS = 3, 4
# They lie side by side in memory, and fill one register of AVX-512 or two of AVX2.
STAMPS = 16


@njit(inline="always")
def aligned(size: int) -> np.ndarray:
    """An empty array in which no `STAMPS` values straddle two lines of the cache."""
    room = np.empty(size + STAMPS, np.float32)
    start = -np.int64(room.ctypes.data // 4) % STAMPS
    return room[start : start + size]


@primitive
def multiply(typing_context: Any, inputs: Any, filters: Any, outputs: Any) -> Any:
    """outputs[row, filter, stamp] = Σ inputs[row, term, stamp] filters[term, filter].

    Each is a float32 array, the place at which to start in it, and the distance between its rows.
    For the filters that last is the number of terms. Places are not checked.
    """

    def emit(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        def opened(number: int) -> tuple[Any, Any]:
            array, start, length = cgutils.unpack_tuple(builder, arguments[number])
            values = context.make_array(signature.args[number][0])(context, builder, array).data
            return builder.gep(values, [start]), length

        def at(start: Any, step: Any, steps: int, more: int, kind: Any) -> Any:
            place = builder.add(builder.mul(step, step.type(steps)), step.type(more))
            return builder.bitcast(builder.gep(start, [place]), kind.as_pointer())

        (source, apart), (weights, terms), (target, row_length) = map(opened, range(3))
        width = STAMPS if "+avx512f" in context.codegen().magic_tuple()[2] else STAMPS // 2
        vector, index = ir.VectorType(ir.FloatType(), width), ir.IntType(32)
        block = list(product(range(ROWS), range(FILTERS)))
        for lane in range(0, STAMPS, width):
            sums = {each: cgutils.alloca_once_value(builder, vector(None)) for each in block}
            with cgutils.for_range(builder, terms) as term:
                rows = (at(source, apart, row, lane, vector.element) for row in range(ROWS))
                x = [builder.load(at(row, term.index, STAMPS, 0, vector), align=4) for row in rows]
                for column in range(FILTERS):
                    weight = builder.load(at(weights, term.index, FILTERS, column, vector.element))
                    weight = builder.insert_element(vector(None), weight, index(0))
                    weight = builder.shuffle_vector(
                        weight, weight, ir.VectorType(index, width)(None)
                    )
                    for row in range(ROWS):
                        part = builder.fmul(weight, x[row], flags=("contract",))
                        so_far = builder.load(total := sums[row, column])
                        builder.store(builder.fadd(so_far, part, flags=("contract",)), total)
            for (row, column), total in sums.items():
                place = at(target, row_length, row, column * STAMPS + lane, vector)
                builder.store(builder.load(total), place, align=4)
        return context.get_dummy_value()

    return types.none(inputs, filters, outputs), emit


@primitive
def relu(typing_context: Any, lanes: Any) -> Any:
    """NaN stays NaN, as it does in torch."""

    def emit(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        [value], zero = arguments, arguments[0].type(None)
        return builder.select(builder.fcmp_ordered("<", value, zero), zero, value)

    return lanes(lanes), emit
