"""`platform report`."""

from pathlib import Path
from typing import Annotated

import typer

__all__ = ["report"]


def report(
    scores: Annotated[Path, typer.Argument(help="A table from `platform ensemble-score`.")],
    output: Annotated[Path, typer.Option(metavar="DIR", help="The folder for index.html.")],
    images: Annotated[
        str | None, typer.Option(metavar="PATH", help="Where the images are, if they have moved.")
    ] = None,
    top: Annotated[
        int, typer.Option(min=1, max=2000, metavar="N", help="How many candidates to show.")
    ] = 60,
) -> None:
    """Write a gallery of the best candidates, which opens with no server and no network."""
    from lenstune.workflows.report import write_report

    write_report(scores, output, images, top=top)
