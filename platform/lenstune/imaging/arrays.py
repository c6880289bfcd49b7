"""Running the same lines on torch's tensors, to train, and on NumPy's arrays, to score.

Importing torch takes longer than scoring a small catalogue, so only a tensor causes that.
"""

from importlib import import_module
from typing import Any

import numpy as np

__all__ = ["Array", "beside", "detached", "library"]

# A NumPy array or a tensor. What is returned is of the kind that was given.
type Array = Any


def library(array: Array) -> Any:
    """NumPy or torch, which also takes NumPy's `axis` and `keepdims`."""
    return np if isinstance(array, np.ndarray) else import_module("torch")


def detached(array: Array) -> Array:
    return array if isinstance(array, np.ndarray) else array.detach()


def beside(values: np.ndarray, array: Array) -> Array:
    """The `values` in the kind and the type of `array`, and on its device."""
    if isinstance(array, np.ndarray):
        return values.astype(array.dtype)
    from lenstune.imaging.uploads import upload_like

    return upload_like(values.copy(), array)
