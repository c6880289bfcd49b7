"""float32 exp2, log and atan2 that the compiler can vectorise, each good to about 2e-7.

A loop that calls the C library's versions runs one element at a time, eight times slower. The
polynomials of exp2 and log are Chebyshev fits.
"""

from hashlib import sha256
from pathlib import Path
from typing import Any

import numpy as np
from llvmlite import ir
from numba import njit, types
from numba.extending import intrinsic

__all__ = ["aligned", "atan2", "compiled", "exp2", "f32", "inlined", "log", "minimum", "primitive"]

f32: Any = np.float32

# No approximate reciprocals: they differ between makes of processor.
_FLAGS = {"contract", "nnan", "ninf", "nsz"}
inlined: Any = njit(fastmath=_FLAGS, error_model="numpy", forceinline=True)
primitive: Any = intrinsic

_SOURCES = sorted(Path(__file__).parents[1].rglob("*.py"))
_DIGEST = sha256(b"".join(path.read_bytes() for path in _SOURCES)).hexdigest()[:12]


def compiled(function: Any) -> Any:
    """Compiled on first use, and kept on disk under a name that changes with any file of `lensing`.

    Numba watches only a function's own file, so after an upgrade it would serve a function with
    the old code of those that it calls.
    """
    function.__qualname__ += f"_{_DIGEST}"
    return njit(cache=True, fastmath=_FLAGS, error_model="numpy")(function)


@primitive
def _bits(typing_context: Any, value: Any) -> Any:
    def emit(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        return builder.bitcast(arguments[0], context.get_value_type(types.int32))

    return types.int32(types.float32), emit


@primitive
def _from_bits(typing_context: Any, value: Any) -> Any:
    def emit(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        return builder.bitcast(arguments[0], context.get_value_type(types.float32))

    return types.float32(types.int32), emit


@primitive
def minimum(typing_context: Any, first: Any, second: Any) -> Any:
    """`a[i] = min(a[i], b)` compiles to a masked store, which is very slow on AMD processors."""

    def emit(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        kind = arguments[0].type
        function = builder.module.declare_intrinsic(
            "llvm.minnum", [kind], ir.FunctionType(kind, [kind, kind])
        )
        return builder.call(function, arguments, fastmath=("nnan",))

    return types.float32(types.float32, types.float32), emit


@inlined
def aligned(count: int) -> np.ndarray:
    """An empty float32 array that starts a cache line. A load that spans two is slower."""
    room = np.empty(count + 15, np.float32)
    start = -np.int64(room.ctypes.data) % 64 // 4
    return room[start : start + count]


@inlined
def exp2(x: float) -> float:
    """For x below 127. It stops falling at 2^-86, before products turn subnormal and slow."""
    x = max(x, f32(-86))
    power = np.floor(x)
    r = x - power
    series = f32(0.0558603371) + r * (f32(0.00894959042) + r * f32(0.00189375406))
    series = f32(0.999999898) + r * (f32(0.69315449) + r * (f32(0.240141818) + r * series))
    return _from_bits(np.int32(_bits(series) + np.int32(np.int32(power) << 23)))


@inlined
def log(x: float) -> float:
    """For positive x, as 2^k m with m near 1, and ln m = 2 atanh((m - 1) / (m + 1))."""
    power = np.int32(np.int32(_bits(x) - 0x3F3504F3) >> 23)
    mantissa = _from_bits(np.int32(_bits(x) - (power << 23)))
    s = (mantissa - f32(1)) / (mantissa + f32(1))
    t = s * s
    series = f32(2.00000024) + t * (f32(0.66652264) + t * f32(0.412950333))
    return s * series + f32(power) * f32(0.69314718)


@inlined
def atan2(y: float, x: float) -> float:
    small, large = min(abs(x), abs(y)), max(abs(x), abs(y), f32(1e-30))
    # Beyond tan(pi / 8) the series is taken about pi / 4.
    far = small > f32(0.41421356) * large
    s = (small - large if far else small) / (small + large if far else large)
    t = s * s
    series = f32(1 / 9) - t * (f32(1 / 11) - t * f32(1 / 14.8))
    series = f32(1) - t * (f32(1 / 3) - t * (f32(1 / 5) - t * (f32(1 / 7) - t * series)))
    angle = s * series + (f32(np.pi / 4) if far else f32(0))
    angle = f32(np.pi / 2) - angle if abs(y) > abs(x) else angle
    angle = f32(np.pi) - angle if x < 0 else angle
    return -angle if y < 0 else angle
