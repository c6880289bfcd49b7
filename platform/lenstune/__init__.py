"""Gravitational lens searches, from mocks to a ranked survey."""

from importlib import import_module
from typing import Any

__all__ = ["Ensemble", "StampSet"]

_HOMES = {"Ensemble": "lenstune.ensemble.ensemble", "StampSet": "lenstune.stamps.stamp_set"}


def __getattr__(name: str) -> Any:
    # Importing torch and astropy takes seconds, which `platform --help` must not pay.
    if name in _HOMES:
        return getattr(import_module(_HOMES[name]), name)
    raise AttributeError(f"module 'lenstune' has no attribute {name!r}")
