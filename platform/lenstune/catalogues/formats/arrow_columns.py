"""Arrow's arrays as astropy's columns.

Arrow's own `to_numpy`, and any Python value that it is given, make it import pandas. That takes
longer than reading a small catalogue, so neither is used here.
"""

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from astropy.table import Column, MaskedColumn

from lenstune.catalogues.formats.column_kinds import object_array

__all__ = ["column_from_arrow"]


def column_from_arrow(array: pa.ChunkedArray) -> Column:
    """Nulls become a mask, where NumPy alone would turn a column of integers into floats."""
    kind = array.type
    if pa.types.is_dictionary(kind):
        return column_from_arrow(array.cast(kind.value_type))
    if pa.types.is_list(kind) or pa.types.is_large_list(kind) or pa.types.is_fixed_size_list(kind):
        return _from_lists(array)
    if pa.types.is_nested(kind) or "binary" in str(kind):
        return Column(object_array(array.to_pylist()))
    present = _values(array.drop_null())
    if not array.null_count:
        return Column(present, copy=False)
    values, missing = np.zeros(len(array), present.dtype), _values(array.is_null())
    values[~missing] = present
    return MaskedColumn(values, mask=missing, copy=False)


def _values(array: pa.ChunkedArray) -> np.ndarray:
    """Of an array with no nulls. What is neither a number nor a truth value becomes text."""
    if pa.types.is_boolean(array.type):
        return _values(array.cast(pa.uint8())).view(bool)
    if pa.types.is_integer(array.type) or pa.types.is_floating(array.type):
        chunks = array.chunks or [pa.nulls(0, array.type)]
        return np.concatenate([np.from_dlpack(chunk) for chunk in chunks])
    text, start = array.cast(pa.string()), 0
    values = np.empty(len(text), f"U{pc.max(pc.utf8_length(text)).as_py() or 1}")
    for chunk in text.chunks:
        values[start : (start := start + len(chunk))] = chunk.to_pylist()
    return values


def _from_lists(array: pa.ChunkedArray) -> Column:
    """Lists of one length make a vector column, and others a ragged one."""
    lengths = np.asarray(column_from_arrow(pc.list_value_length(array)))
    values = column_from_arrow(pc.list_flatten(array)).data
    if len(lengths) and lengths.min() == lengths.max() > 0 and values.dtype.kind != "O":
        shaped = values.reshape(len(lengths), -1, *values.shape[1:])
        return MaskedColumn(shaped) if np.ma.isMA(shaped) else Column(shaped)
    return Column(object_array(np.split(values, np.cumsum(lengths))[:-1]))
