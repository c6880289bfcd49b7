"""Fourier transforms of an image's columns, WIDTH of them at a time.

Swapping the real and imaginary parts, before and after, makes a transform an inverse one.
"""

from functools import lru_cache
from typing import Any, NamedTuple

import numpy as np

from lenstune.lensing.kernels.vector_math import aligned, compiled, f32, inlined
from lenstune.lensing.kernels.wide_lanes import WIDTH, load, repeated, store

__all__ = ["Plan", "new_strip", "plan_for", "transform", "transform_reordered"]

# A strip holds, for each row of WIDTH columns, their real parts and then their imaginary parts.
_ROW = 2 * WIDTH

Complex = tuple[Any, Any]
# An array, the place of each row in it, and the offsets there of the real and imaginary parts.
# With no places, it is a strip.
Rows = tuple[np.ndarray, np.ndarray | None, int, int]


class Plan(NamedTuple):
    """`frequencies` are those of the rows that `transform` leaves, from 0 to their number."""

    radices: np.ndarray
    twiddles: np.ndarray
    frequencies: np.ndarray


@lru_cache(maxsize=64)
def plan_for(rows: int) -> Plan:
    """For the shortest transform that holds so many."""
    options = (
        [3] * threes + [2] * (twos % 2) + [4] * (twos // 2)
        for threes in range(3)
        for twos in range(rows.bit_length() + 1)
    )
    radices = min((option for option in options if np.prod(option) >= rows), key=np.prod)
    # Decimation in frequency leaves each frequency at the place that has its digits reversed.
    frequencies = np.arange(np.prod(radices)).reshape(radices[::-1]).T.ravel()
    angles = 2 * np.pi / len(frequencies) * np.arange(len(frequencies))
    twiddles = np.column_stack([np.cos(angles), -np.sin(angles)]).astype(np.float32)
    return Plan(np.array(radices), twiddles, frequencies)


@inlined
def new_strip(length: int) -> np.ndarray:
    """Room for a transform to work in."""
    return aligned(length * _ROW)


@compiled
def transform(
    source: Rows, strip: np.ndarray, target: Rows, radices: np.ndarray, twiddles: np.ndarray
) -> None:
    """An FFT in two or more stages, which leaves the frequencies in digit-reversed order."""
    between, span = (strip, None, 0, WIDTH), len(twiddles) // radices[0]
    _stage(source, between, radices[0], span, twiddles, False, True)
    for k in range(1, len(radices) - 1):
        span //= radices[k]
        _stage(between, between, radices[k], span, twiddles, False, True)
    _stage(between, target, radices[-1], 1, twiddles, False, False)


@compiled
def transform_reordered(
    source: Rows, strip: np.ndarray, target: Rows, radices: np.ndarray, twiddles: np.ndarray
) -> None:
    """The same FFT, of rows that come in digit-reversed order."""
    between, span = (strip, None, 0, WIDTH), radices[-1]
    _stage(source, between, radices[-1], 1, twiddles, False, False)
    for k in range(len(radices) - 2, 0, -1):
        _stage(between, between, radices[k], span, twiddles, True, False)
        span *= radices[k]
    _stage(between, target, radices[0], span, twiddles, True, False)


@inlined
def _stage(
    source: Rows,
    target: Rows,
    radix: int,
    span: int,
    twiddles: np.ndarray,
    before: bool,
    after: bool,
) -> None:
    """Transforms of `radix` rows that lie `span` apart, twiddled `before` or `after`."""
    blocks = len(twiddles) // (radix * span)
    for block in range(blocks):
        for offset in range(span):
            row, turn = block * radix * span + offset, offset * blocks
            a, b = _get(source, row), _turned(_get(source, row + span), twiddles, turn, before)
            if radix == 2:
                a, b = _sum_and_difference(a, b)
            else:
                c = _turned(_get(source, row + 2 * span), twiddles, 2 * turn, before)
                if radix == 3:
                    a, b, c = _three(a, b, c)
                else:
                    d = _turned(_get(source, row + 3 * span), twiddles, 3 * turn, before)
                    a, b, c, d = _four(a, b, c, d)
                    _put(target, row + 3 * span, _turned(d, twiddles, 3 * turn, after))
                _put(target, row + 2 * span, _turned(c, twiddles, 2 * turn, after))
            _put(target, row + span, _turned(b, twiddles, turn, after))
            _put(target, row, a)


@inlined
def _three(a: Complex, b: Complex, c: Complex) -> tuple[Complex, Complex, Complex]:
    total, difference = _sum_and_difference(b, c)
    half, sine = repeated(f32(0.5)), repeated(f32(0.75**0.5))
    middle = a[0] - half * total[0], a[1] - half * total[1]
    second, third = _quarter_turns(middle, (sine * difference[0], sine * difference[1]))
    return (a[0] + total[0], a[1] + total[1]), second, third


@inlined
def _four(a: Complex, b: Complex, c: Complex, d: Complex) -> tuple[Complex, ...]:
    (even, even_gap), (odd, odd_gap) = _sum_and_difference(a, c), _sum_and_difference(b, d)
    first, third = _sum_and_difference(even, odd)
    second, fourth = _quarter_turns(even_gap, odd_gap)
    return first, second, third, fourth


@inlined
def _sum_and_difference(a: Complex, b: Complex) -> tuple[Complex, Complex]:
    return (a[0] + b[0], a[1] + b[1]), (a[0] - b[0], a[1] - b[1])


@inlined
def _quarter_turns(a: Complex, b: Complex) -> tuple[Complex, Complex]:
    """a - ib and a + ib."""
    return (a[0] + b[1], a[1] - b[0]), (a[0] - b[1], a[1] + b[0])


@inlined
def _turned(value: Complex, twiddles: np.ndarray, turn: int, wanted: bool) -> Complex:
    if not wanted:
        return value
    cos, sin = repeated(twiddles[np.uint64(turn), 0]), repeated(twiddles[np.uint64(turn), 1])
    return cos * value[0] - sin * value[1], cos * value[1] + sin * value[0]


@inlined
def _get(rows: Rows, row: int) -> Complex:
    place = _place(rows[1], row)
    return load(rows[0], place + rows[2]), load(rows[0], place + rows[3])


@inlined
def _put(rows: Rows, row: int, value: Complex) -> None:
    place = _place(rows[1], row)
    store(rows[0], place + rows[2], value[0])
    store(rows[0], place + rows[3], value[1])


@inlined
def _place(places: np.ndarray | None, row: int) -> int:
    return row * _ROW if places is None else places[np.uint64(row)]
