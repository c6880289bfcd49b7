"""`platform grades`."""

from pathlib import Path
from typing import Annotated, Literal

import typer

from lenstune.cli.grading_options import (
    BandsOption,
    MovedImagesOption,
    ScoresArgument,
    SizeOption,
    StoreOption,
)
from lenstune.cli.options import split_bands
from lenstune.cli.survey_options import ZeroPointOption
from lenstune.storage.places import locate

__all__ = ["grades"]


def grades(
    scores: ScoresArgument,
    output: Annotated[
        Path, typer.Option(metavar="FILE", help="The merged grades. Figures go beside it.")
    ],
    negatives: Annotated[
        Path | None, typer.Option(metavar="DIR", help="Write the rejected ones as a stamp set.")
    ] = None,
    labelled: Annotated[
        Path | None, typer.Option(metavar="DIR", help="Write all graded ones as a labelled set.")
    ] = None,
    rule: Annotated[
        Literal["conservative", "inclusive"],
        typer.Option(help="What makes a candidate, and the label lens."),
    ] = "conservative",
    prefix: Annotated[
        str, typer.Option(metavar="ACRONYM", help="Goes before the J of each name.")
    ] = "",
    qt: Annotated[
        list[str] | None,
        typer.Option(
            metavar="GRADER=FILE", help="Count a Qt-stamp-visualizer CSV too. Can be repeated."
        ),
    ] = None,
    without: Annotated[
        list[str] | None, typer.Option(metavar="GRADER", help="Leave out. Can be repeated.")
    ] = None,
    gallery: Annotated[
        bool, typer.Option(help="Draw the candidates, which needs the images.")
    ] = True,
    store: StoreOption = None,
    images: MovedImagesOption = None,
    bands: BandsOption = None,
    size: SizeOption = None,
    zero_point: ZeroPointOption = None,
) -> None:
    """Merge everyone's grades into candidates, with their purity and the graders' agreement."""
    from lenstune.workflows.graded_stamps import StampOptions
    from lenstune.workflows.grades import merge_grades

    merge_grades(
        scores,
        output,
        StampOptions(images, split_bands(bands), zero_point, size),
        store=store,
        qt=[_grader_and_file(given) for given in qt or ()],
        without=without or (),
        rule=rule,
        prefix=prefix,
        gallery=gallery,
        negatives=negatives,
        labelled=labelled,
    )


def _grader_and_file(given: str) -> tuple[str, Path]:
    """A name is needed: files' own names could give one person two votes, or two people one."""
    grader, _, file = given.partition("=")
    if not grader.strip() or not file:
        raise typer.BadParameter(
            f"say whose grades, as in --qt grader-1={given}", param_hint="--qt"
        )
    return grader.strip(), locate(file).expanduser()
