"""Running a command so that a user's mistake gets one message and no traceback."""

import gc
import logging
import signal
import sys
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from functools import partial, update_wrapper, wraps
from inspect import signature
from pathlib import Path
from textwrap import shorten
from typing import Any

import typer

from lenstune.errors import UserError, command_line, is_out_of_memory, log
from lenstune.storage.places import locate

__all__ = ["new_app", "quick_imports", "run", "run_job"]


class _App(typer.Typer):
    """Typer makes a local `Path` of every file's name. This gives commands those on S3 too."""

    def command(self, *names: Any, **options: Any) -> Any:
        register = super().command(*names, **options)

        def located(function: Callable[..., Any]) -> Any:
            @wraps(function)
            def call(**arguments: Any) -> Any:
                with command_line(), _printed_log():
                    return function(**{name: _located(v) for name, v in arguments.items()})

            return register(call)

        return located


class _Printer(logging.Handler):
    def emit(self, record: logging.LogRecord) -> None:
        # A notebook has no closing summary, so workflows log what it would miss.
        if getattr(record, "in_summary", False):
            return
        print(record.getMessage(), file=sys.stderr if record.levelno > logging.INFO else sys.stdout)


@contextmanager
def _printed_log() -> Iterator[None]:
    level, printer = log.level, _Printer()
    log.setLevel(logging.INFO)
    log.addHandler(printer)
    try:
        yield
    finally:
        log.removeHandler(printer)
        log.setLevel(level)


def _located(value: Any) -> Any:
    if isinstance(value, list):
        return list(map(_located, value))
    return locate(value) if isinstance(value, Path) else value


def new_app(description: str | None = None) -> typer.Typer:
    return _App(help=description, add_completion=False, pretty_exceptions_enable=False)


@command_line()
def run(app: typer.Typer, arguments: Sequence[str] | None = None) -> None:
    # Unwinding removes half-written outputs, which the default action of SIGTERM would leave.
    signal.signal(signal.SIGTERM, lambda number, _: sys.exit(128 + number))
    # Searching the modules of torch, Ray and MLflow for garbage adds a tenth to their imports.
    gc.set_threshold(10_000)
    try:
        app(arguments)
    except Exception as error:
        if not isinstance(error, UserError) and is_out_of_memory(error):
            print(f"error: {_memory_message(error)}", file=sys.stderr)
        elif isinstance(error, UserError | OSError):
            print(f"error: {error}", file=sys.stderr)
        else:
            raise
        sys.exit(1)


@contextmanager
def quick_imports() -> Iterator[None]:
    """Modules are never garbage, and searching them for it slows a short command by a twentieth."""
    # Triton, which comes with torch, would report what was skipped as a leak.
    if "torch" in sys.modules:
        yield
        return
    gc.disable()
    try:
        yield
        gc.freeze()
    finally:
        gc.enable()


def _memory_message(error: BaseException) -> str:
    while error.__cause__ and is_out_of_memory(error.__cause__):
        error = error.__cause__
    # Ray's errors begin with the worker's traceback.
    lines = str(error).strip().splitlines() or [type(error).__name__]
    cause = next((line for line in reversed(lines) if "Error: " in line), lines[0])
    return (
        f"there is too little memory ({shorten(cause, 200)}). Free some, ask for fewer or smaller "
        "stamps, or lower LENSTUNE_WORKERS, and run the command again."
    )


def run_job(command: Callable[..., None], *arguments: str) -> None:
    """Run one command as a whole program, for `ray job submit`, with its first arguments given."""
    app = new_app()
    given = partial(command, *arguments)
    remaining = signature(given)
    update_wrapper(given, command).__signature__ = remaining  # type: ignore[attr-defined]
    app.command()(given)
    run(app)
