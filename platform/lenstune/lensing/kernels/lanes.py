"""Eight float32 values that compiled code does arithmetic on as one.

The compiler vectorises a plain loop by itself, but gives up on one that reads and writes many rows
of an array. Places count elements from the start of a contiguous array, and are not checked.
"""

import operator
from typing import Any

from llvmlite import ir
from numba import types
from numba.extending import lower_builtin, models, register_model, type_callable

from lenstune.lensing.kernels.vector_math import primitive

__all__ = ["WIDTH", "load", "loader", "repeated", "repeater", "store"]

WIDTH = 8


class _Lanes(types.Type):
    def __init__(self, width: int) -> None:
        super().__init__(name=f"Lanes{width}")
        self.width = width


def _vector(lanes: _Lanes) -> ir.VectorType:
    return ir.VectorType(ir.FloatType(), lanes.width)


@register_model(_Lanes)
class _Model(models.PrimitiveModel):
    def __init__(self, manager: Any, kind: _Lanes) -> None:
        super().__init__(manager, kind, _vector(kind))


def _define(operation: Any, instruction: str) -> None:
    @type_callable(operation)
    def result_type(context: Any) -> Any:
        return lambda first, second: (
            first if first == second and isinstance(first, _Lanes) else None
        )

    @lower_builtin(operation, _Lanes, _Lanes)
    def emit(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        return getattr(builder, instruction)(*arguments, flags=("contract",))


_define(operator.add, "fadd")
_define(operator.sub, "fsub")
_define(operator.mul, "fmul")
_define(operator.truediv, "fdiv")


def _is_plain(array: Any) -> bool:
    return array.dtype == types.float32 and array.layout == "C"


def _address(context: Any, builder: Any, signature: Any, arguments: Any, lanes: _Lanes) -> Any:
    array = context.make_array(signature.args[0])(context, builder, arguments[0])
    return builder.bitcast(builder.gep(array.data, [arguments[1]]), _vector(lanes).as_pointer())


def loader(width: int) -> Any:
    """`load(array, place)` for this many values."""
    lanes = _Lanes(width)

    def load(typing_context: Any, array: Any, place: Any) -> Any:
        def emit(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
            address = _address(context, builder, signature, arguments, lanes)
            return builder.load(address, align=4, typ=_vector(lanes))

        return (lanes(array, types.intp), emit) if _is_plain(array) else None

    return primitive(load)


def repeater(width: int) -> Any:
    """`repeated(value)` for this many values."""
    lanes = _Lanes(width)

    def repeated(typing_context: Any, value: Any) -> Any:
        def emit(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
            index = ir.IntType(32)
            first = builder.insert_element(_vector(lanes)(None), arguments[0], index(0))
            return builder.shuffle_vector(first, first, ir.VectorType(index, width)(None))

        return lanes(types.float32), emit

    return primitive(repeated)


@primitive
def store(typing_context: Any, array: Any, place: Any, lanes: Any) -> Any:
    def emit(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        address = _address(context, builder, signature, arguments, lanes)
        builder.store(arguments[2], address, align=4)
        return context.get_dummy_value()

    fits = _is_plain(array) and isinstance(lanes, _Lanes)
    return (types.none(array, types.intp, lanes), emit) if fits else None


load, repeated = loader(WIDTH), repeater(WIDTH)
