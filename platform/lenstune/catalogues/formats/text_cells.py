"""Deciding what a column of text holds, from all of its cells, and converting them."""

import re
from collections.abc import Callable, Sequence
from contextlib import suppress
from functools import partial

import pyarrow as pa
import pyarrow.compute as pc
from astropy.table import Column

from lenstune.catalogues.formats.arrow_columns import column_from_arrow

__all__ = ["AMBIGUOUS", "Converter", "converter", "has_decimal_commas", "unguarded"]

# Turns any of a column's cells into values of the type that suits them all.
type Converter = Callable[[pa.ChunkedArray], Column]

# In the `meta` of a column whose points may be decimal points, or may part thousands.
AMBIGUOUS = "ambiguous points"

# The apostrophe is the guard that `write_table` sets against spreadsheets.
_GUARDED = r"^'('*[=+@#-])"
_EMPTY = r"^$"
_MISSING = r"(?i)^(|null|none|na|n/a|#n/a|--|-)$"
_INTEGER = r"^(0|-?[1-9]\d*)$"
_BOOLEAN = r"^(True|False)$"
_THOUSANDS = r"^[+−-]?(0|[1-9]\d{0,2}(\.\d{3})*)$"
_NUMBER = r"(?i)^[+-]?((\d+\.?\d*|\.\d+)(e[+-]?\d+)?|nan|inf|infinity)$"
# A float would drop the zeros of 007, and the last digits of a long integer.
_INEXACT_AS_FLOAT = r"^[+-]?(0\d+|\d{16,})$"
# Nearly every column of a survey holds only these, and then needs no other test.
_PLAIN_FLOAT = r"^-?(0|[1-9]\d{0,14}|\d+\.\d+|\d+(\.\d+)?[eE][+-]?\d+)$"
# 1,234 may be a thousand, but 0,123, 12,34567 and 01:30:15,123 cannot be.
_SURE_DECIMAL_COMMA = r"^[+-]?(0,\d+|\d+,(\d{1,2}|\d{4,})|\d+[: ]\d\d[: ]\d\d,\d+)$"


def unguarded(name: str) -> str:
    return re.sub(_GUARDED, r"\1", name)


def has_decimal_commas(sample: Sequence[pa.ChunkedArray], delimiter: str) -> bool:
    """`sample` has the first rows of each column."""
    if not any(_any(column, _SURE_DECIMAL_COMMA) for column in sample):
        return False
    # Between commas and beside decimal points, a quoted "3,4" is a list.
    return delimiter != "," or not any(_any(column, r"^[+-]?\d+\.\d{4,}$") for column in sample)


def converter(text: pa.ChunkedArray, is_id: bool, decimal_commas: bool) -> Converter:
    """Columns of numbers become numbers. IDs stay text unless they are all plain integers."""
    missing = _EMPTY if is_id else _MISSING
    present = _nulled(text, missing).drop_null()
    if _all(present, _INTEGER):
        for kind in (pa.int64(), pa.uint64()):
            with suppress(pa.ArrowInvalid):
                present.cast(kind)
                return partial(_as_type, kind, missing)
        return column_from_arrow
    if is_id:
        return _as_words
    if _all(present, _BOOLEAN):
        return partial(_as_type, pa.bool_(), missing)
    if decimal_commas and _any(present, r"\."):
        if _all(present, _THOUSANDS):
            return _as_ambiguous
        decimal_commas = False
    if _all(present, _PLAIN_FLOAT):
        return partial(_as_type, pa.float64(), missing)
    numbers = _respelt(present, decimal_commas)
    if _all(numbers, _NUMBER) and not _any(numbers, _INEXACT_AS_FLOAT):
        return partial(_as_respelt_floats, decimal_commas)
    return _as_words


def _as_type(kind: pa.DataType, missing: str, text: pa.ChunkedArray) -> Column:
    return column_from_arrow(_nulled(text, missing).cast(kind))


def _as_respelt_floats(decimal_commas: bool, text: pa.ChunkedArray) -> Column:
    return column_from_arrow(_respelt(_nulled(text, _MISSING), decimal_commas).cast(pa.float64()))


def _as_ambiguous(text: pa.ChunkedArray) -> Column:
    return Column(column_from_arrow(text), meta={AMBIGUOUS: True}, copy=False)


def _as_words(text: pa.ChunkedArray) -> Column:
    if _any(text, _GUARDED):
        text = pc.replace_substring_regex(text, _GUARDED, r"\1")
    return column_from_arrow(text)


def _nulled(text: pa.ChunkedArray, missing: str) -> pa.ChunkedArray:
    gaps = pc.match_substring_regex(text, missing)
    return pc.if_else(gaps, pa.nulls(1, text.type)[0], text) if pc.any(gaps).as_py() else text


def _respelt(numbers: pa.ChunkedArray, decimal_commas: bool) -> pa.ChunkedArray:
    numbers = pc.replace_substring(numbers, "−", "-")
    return pc.replace_substring(numbers, ",", ".") if decimal_commas else numbers


def _all(text: pa.ChunkedArray, pattern: str) -> bool:
    """Chunk by chunk, as the first one usually settles it. False if there are no cells."""
    matches = (pc.match_substring_regex(chunk, pattern) for chunk in text.chunks)
    return len(text) > 0 and not any(found.false_count for found in matches)


def _any(text: pa.ChunkedArray, pattern: str) -> bool:
    return any(pc.match_substring_regex(chunk, pattern).true_count for chunk in text.chunks)
