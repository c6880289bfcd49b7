"""The error that a user can mend, in the words of the command line or of Python."""

import errno
import logging
import re
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from difflib import get_close_matches

__all__ = [
    "UserError",
    "command_line",
    "in_python",
    "is_out_of_memory",
    "log",
    "spelled",
    "suggestion",
]

# torch and Ray take seconds to import, so their errors are known by their names and words.
_NO_MEMORY = re.compile(
    "OutOfMemoryError|ObjectStoreFullError|out of memory|can't allocate memory|not enough memory"
    "|bad_alloc|ALLOC_FAILED|failed to map segment"
)


# A quoted command, or an option with any value that is joined to it.
_COMMAND = r"`platform ([a-z-]+(?: start| stop| status)?)((?: [a-z]+)?)`|`[^`]*`"
_OPTION = r"(?<![^\s(])--([a-z][a-z-]*)(?:=([\w-]+))?"
# Other commands and options have the same names in Python, with _ for -.
_IN_PYTHON = {
    "ensemble-score": "score",
    "ensemble": "make_ensemble",
    "mocks": "simulate",
    "workspace": "list_workspace",
    "cluster start": "start_cluster",
    "cluster stop": "stop_cluster",
    "cluster status": "cluster_status",
    "--set": "settings",
    "--member": "members",
}

_on_command_line = False


class UserError(Exception):
    """A fault that you can mend, in the input, the settings or a file.

    Its message names the file, the cause and the cure. Commands print it with no traceback.
    """

    def __str__(self) -> str:
        # Messages are written for the command line.
        return spelled(super().__str__())


@contextmanager
def command_line() -> Iterator[None]:
    """While a command runs, messages name its options."""
    global _on_command_line
    before, _on_command_line = _on_command_line, True
    try:
        yield
    finally:
        _on_command_line = before


def _spell(record: logging.LogRecord) -> bool:
    record.msg, record.args = spelled(record.getMessage()), ()
    return True


# For what cannot wait until the work ends. Python shows its warnings, and commands all of it.
log = logging.getLogger("lenstune")
log.addFilter(_spell)


def spelled(message: str) -> str:
    """A message that was written for the command line, as its reader should see it."""
    return message if _on_command_line else in_python(message)


def in_python(message: str) -> str:
    """`--mask-bits` becomes `mask_bits`, and `platform ensemble-score` becomes `lenstune.score`."""

    def translated(found: re.Match[str]) -> str:
        command, word, option, value = found.groups()
        if option:
            name = _IN_PYTHON.get(f"--{option}", option.replace("-", "_"))
            return f'`{name}="{value}"`' if value else f"`{name}`"
        if not command:
            return found[0]
        call = f'("{word.strip()}")' if word else ""
        return f"`lenstune.{_IN_PYTHON.get(command, command.replace('-', '_'))}{call}`"

    return re.sub(f"{_COMMAND}|{_OPTION}", translated, message)


def is_out_of_memory(error: BaseException) -> bool:
    """Whether it, or the error that it wraps, says so in the way of any library."""
    if isinstance(error, MemoryError):
        return True
    if isinstance(error, OSError) and error.errno:
        return error.errno == errno.ENOMEM
    if _NO_MEMORY.search(f"{type(error).__name__}: {error}"):
        return True
    return error.__cause__ is not None and is_out_of_memory(error.__cause__)


def suggestion(name: str, known: Iterable[str]) -> str:
    """A sentence that offers the nearest of the `known` names, or else lists them."""
    names = sorted(known)
    if close := get_close_matches(name, names, n=1):
        return f"Did you mean {close[0]}?"
    return f"Choose from: {', '.join(names)}." if names else "There are none yet."
