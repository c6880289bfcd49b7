"""The threads of Ray's workers and the noise of its core, for which Ray has no options."""

import os
import sys
from collections.abc import Iterator
from contextlib import contextmanager

__all__ = ["ONE_THREAD", "muted_stderr"]

ONE_THREAD = {f"{name}_NUM_THREADS": "1" for name in ("OMP", "OPENBLAS", "MKL", "NUMBA")}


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
