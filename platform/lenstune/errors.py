"""The error that a user can mend."""

from collections.abc import Iterable
from difflib import get_close_matches

__all__ = ["UserError", "suggestion"]


class UserError(Exception):
    """Names the file, the cause and the cure. Commands print it with no traceback."""


def suggestion(name: str, known: Iterable[str]) -> str:
    """A sentence that offers the nearest of the `known` names, or else lists them."""
    names = sorted(known)
    if close := get_close_matches(name, names, n=1):
        return f"Did you mean {close[0]}?"
    return f"Choose from: {', '.join(names)}." if names else "There are none yet."
