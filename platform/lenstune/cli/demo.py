"""`platform demo`."""

from pathlib import Path
from typing import Annotated, Literal

import typer

__all__ = ["demo"]


def demo(
    output: Annotated[Path, typer.Option(metavar="DIR", help="The folder to write.")] = Path(
        "lenstune-demo"
    ),
    preset: Annotated[
        Literal["smoke", "quick"], typer.Option(help="smoke only checks the installation.")
    ] = "quick",
) -> None:
    """Run the whole pipeline on a synthetic survey."""
    from lenstune.workflows.demo import run_demo

    run_demo(output, preset)
