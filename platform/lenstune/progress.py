"""Showing how long work goes: in a terminal or in Jupyter, and nowhere else."""

import sys
import time
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager
from typing import Any

from rich import box
from rich.console import Console, Group, RenderableType
from rich.jupyter import JupyterMixin
from rich.live import Live
from rich.progress import Progress
from rich.table import Table

__all__ = ["as_text", "is_watched", "live", "titled_table", "track"]

_SECONDS_BETWEEN_DRAWINGS = 0.5
_LOG_WIDTH = 180


def is_watched() -> bool:
    """Whether progress is shown. In a job's log or a pipe it is not."""
    return Console().is_jupyter or sys.stderr.isatty()


@contextmanager
def live(draw: Callable[[], RenderableType], stays: bool = False) -> Iterator[Callable[[], None]]:
    """Show what `draw` gives, and yield a function to call when that has changed."""
    if not is_watched():
        yield lambda: None
    elif Console().is_jupyter:
        yield from _in_notebook(draw, stays)
    else:
        console = Console(stderr=True, markup=False, highlight=False, emoji=False)
        with Live(get_renderable=draw, console=console, transient=not stays, refresh_per_second=2):
            yield lambda: None


def track[Item](items: Iterable[Item], description: str, total: int) -> Iterator[Item]:
    bar = Progress()
    task = bar.add_task(description, total=total)
    with live(bar.get_renderable) as changed:
        for item in items:
            yield item
            bar.advance(task)
            changed()


def titled_table(title: str, headings: Sequence[str]) -> Table:
    return Table(*headings, title=title, title_justify="left", box=box.SIMPLE_HEAD)


def as_text(table: RenderableType) -> str:
    """Users' names in it are never read as markup."""
    width = None if sys.stdout.isatty() else _LOG_WIDTH
    plain: dict[str, Any] = {"markup": False, "highlight": False, "emoji": False}
    console = Console(width=width, force_jupyter=False, force_terminal=width is None, **plain)
    with console.capture() as captured:
        console.print(table)
    return captured.get().rstrip("\n")


def _in_notebook(draw: Callable[[], RenderableType], stays: bool) -> Iterator[Callable[[], None]]:
    """Rich's own display needs ipywidgets, which a saved notebook does not keep."""
    from IPython.display import display

    def picture() -> dict[str, str]:
        return JupyterMixin._repr_mimebundle_(Group(draw()), (), ())

    shown, drawn = display(picture(), raw=True, display_id=True), 0.0

    def changed() -> None:
        nonlocal drawn
        if time.monotonic() > drawn + _SECONDS_BETWEEN_DRAWINGS:
            shown.update(picture(), raw=True)
            drawn = time.monotonic()

    try:
        yield changed
    finally:
        shown.update(picture() if stays else {"text/plain": ""}, raw=True)
