"""`platform tune`."""

from pathlib import Path
from typing import Annotated, Any, Literal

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

TrialsOption = Annotated[int | None, typer.Option(min=1, help="How many trials a search runs.")]
ExperimentOption = Annotated[
    str | None, typer.Option(metavar="NAME", help="The same name resumes it.")
]
TaskOption = Annotated[
    Literal["finder", "substructure"] | None, typer.Option(help="By default, the space's own.")
]
BandsOption = Annotated[str | None, typer.Option(help="The finder's bands, such as g,r,i.")]
SourceOption = Annotated[
    Path | None, typer.Option(metavar="STAMPS", help="Labelled stamps, in place of mocks.")
]
TargetOption = Annotated[
    Path | None, typer.Option(metavar="STAMPS", help="Stamps to adapt to. They need no labels.")
]


def tune(
    space: Annotated[
        str,
        typer.Argument(
            help="finder, supervised, adda, adamatch, self-ensemble, source-only, any-method, "
            "accurate, or a YAML file."
        ),
    ],
    preset: PresetOption = "quick",
    trials: TrialsOption = None,
    experiment: ExperimentOption = None,
    assignments: AssignmentsOption = None,
    task: TaskOption = None,
    instrument: InstrumentOption = None,
    bands: BandsOption = None,
    hosts: HostsOption = None,
    negatives: NegativesOption = None,
    source: SourceOption = None,
    target: TargetOption = None,
    start: Annotated[
        str | None,
        typer.Option(metavar="NAME|DIR", help="Go on from a search's or an ensemble's models."),
    ] = None,
) -> None:
    """Search learning rates and augmentations, and record every trial in MLflow."""
    changes = changes_from(assignments, trials)
    check_yaml(space, instrument)
    from lenstune.workflows import tune as workflow
    from lenstune.workflows.search_data import Inputs

    workflow.tune(
        space,
        preset=preset,
        task=task,
        experiment=experiment,
        changes=changes,
        inputs=Inputs.open(hosts, negatives, target, instrument, split_bands(bands), source, start),
    )


def check_yaml(*names: str | None) -> None:
    """Refuse a faulty file now, as importing torch takes seconds and gigabytes of address space."""
    from lenstune.settings import read_yaml

    for path in map(Path, filter(None, names)):
        if path.suffix and path.is_file():
            read_yaml(path)


def changes_from(assignments: list[str] | None, trials: int | None) -> dict[str, Any]:
    from lenstune.settings import parse_assignments

    return parse_assignments(assignments or []) | ({"trials": trials} if trials else {})
