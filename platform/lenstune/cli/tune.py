"""`platform tune`."""

from pathlib import Path
from typing import Annotated, Literal

import typer

from lenstune.cli.options import (
    AssignmentsOption,
    HostsOption,
    InstrumentOption,
    NegativesOption,
    PresetOption,
    split_bands,
)

__all__ = ["tune"]


def tune(
    space: Annotated[str, typer.Argument(help="finder, supervised, adda, or a YAML file.")],
    preset: PresetOption = "quick",
    trials: Annotated[int | None, typer.Option(min=1, help="How many trials to run.")] = None,
    experiment: Annotated[
        str | None, typer.Option(metavar="NAME", help="The same name resumes a search.")
    ] = None,
    assignments: AssignmentsOption = None,
    task: Annotated[
        Literal["finder", "substructure"] | None, typer.Option(help="By default, the space's own.")
    ] = None,
    instrument: InstrumentOption = None,
    bands: Annotated[str | None, typer.Option(help="The finder's bands, such as g,r,i.")] = None,
    hosts: HostsOption = None,
    negatives: NegativesOption = None,
    target: Annotated[
        Path | None, typer.Option(metavar="STAMPS", help="Unlabelled stamps to adapt to.")
    ] = None,
) -> None:
    """Search learning rates and augmentations, and record every trial in MLflow."""
    from lenstune.settings import parse_assignments
    from lenstune.workflows import tune as workflow
    from lenstune.workflows.search_data import Inputs

    workflow.tune(
        space,
        preset=preset,
        task=task,
        experiment=experiment,
        changes=parse_assignments(assignments or []) | ({"trials": trials} if trials else {}),
        inputs=Inputs.open(hosts, negatives, target, instrument, split_bands(bands)),
    )
