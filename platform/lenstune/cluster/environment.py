"""Changing this process for a moment, where Ray has no option for what is needed."""

import os
import sys
from collections.abc import Iterator
from contextlib import contextmanager

__all__ = ["ONE_THREAD", "muted_stderr", "variable"]

ONE_THREAD = {f"{name}_NUM_THREADS": "1" for name in ("OMP", "OPENBLAS", "MKL", "NUMBA")}


@contextmanager
def variable(name: str, value: str) -> Iterator[None]:
    """Set one environment variable. Restoring them all would race with Ray's C++ threads."""
    earlier = os.environ.get(name)
    os.environ[name] = value
    try:
        yield
    finally:
        if earlier is None:
            del os.environ[name]
        else:
            os.environ[name] = earlier


@contextmanager
def muted_stderr() -> Iterator[None]:
    """Discard what is written to file descriptor 2, where Ray's C++ core announces itself."""
    sys.stderr.flush()
    terminal, nowhere = os.dup(2), os.open(os.devnull, os.O_WRONLY)
    try:
        os.dup2(nowhere, 2)
        yield
    finally:
        os.dup2(terminal, 2)
        os.close(terminal)
        os.close(nowhere)
