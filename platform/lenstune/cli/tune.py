"""`platform tune`, `platform compare-uda`, `platform compare` and `platform ensemble`."""

import shlex
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from lenstune.cli.options import (
    AssignmentsOption,
    HostsOption,
    InstrumentOption,
    NegativesOption,
    PresetOption,
)

if TYPE_CHECKING:
    from lenstune.workflows.search import Search

__all__ = ["compare", "compare_uda", "ensemble", "print_search", "tune"]

TrialsOption = Annotated[int | None, typer.Option(min=1, help="How many trials a search runs.")]
ExperimentOption = Annotated[
    str | None, typer.Option(metavar="NAME", help="The same name resumes it.")
]
TaskOption = Annotated[
    str | None, typer.Option(metavar="finder|substructure", help="By default, the space's own.")
]
BandsOption = Annotated[str | None, typer.Option(help="The finder's bands, such as g,r,i.")]
SourceOption = Annotated[
    Path | None, typer.Option(metavar="STAMPS", help="Labelled stamps, in place of mocks.")
]
TargetOption = Annotated[
    Path | None, typer.Option(metavar="STAMPS", help="Stamps to adapt to. They need no labels.")
]
RayOption = Annotated[
    bool | None,
    typer.Option(help="Run trials on Ray Tune, or in this process. By default, on Ray if it pays."),
]


def tune(
    space: Annotated[
        str,
        typer.Argument(
            help="finder, supervised, adapt, adda, adamatch, self-ensemble, source-only, "
            "any-method, accurate, or a YAML file."
        ),
    ],
    preset: PresetOption = "quick",
    trials: TrialsOption = None,
    experiment: ExperimentOption = None,
    assignments: AssignmentsOption = None,
    mocks: Annotated[
        Path | None, typer.Option(metavar="FILE", help="The mocks' priors, as fit-mocks writes.")
    ] = None,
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
    ray: RayOption = None,
) -> None:
    """Search learning rates and augmentations, and record every trial in MLflow."""
    options = _search_options(locals(), space)
    from lenstune.workflows.tune import tune

    print_search(search := tune(**options))
    if search.folder.ensemble_folder.is_dir():
        print(
            "Next: platform ensemble-score CATALOGUE --images PATH --output scores.fits "
            f"--experiment {shlex.quote(search.name)}"
        )


def compare_uda(
    methods: Annotated[
        str,
        typer.Option(help="Search spaces, with commas between. Source-only is always among them."),
    ] = "adda,adamatch,self-ensemble",
    networks: Annotated[
        str, typer.Option(help="By default plain,d2, and resnet18,enn at the paper preset.")
    ] = "",
    seeds: Annotated[int, typer.Option(min=1, help="How often each winner is trained again.")] = 3,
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
    ray: RayOption = None,
) -> None:
    """Search each method with each network, and train the winners again from fresh seeds."""
    options = _search_options(locals(), *methods.split(","))
    from lenstune.workflows.compare_uda import compare_uda

    print(f"Next: platform compare {shlex.quote(compare_uda(**options))} --output comparison")


def compare(
    experiments: Annotated[list[str], typer.Argument(help="Finished comparisons or searches.")],
    output: Annotated[Path, typer.Option(metavar="DIR", help="For the tables and figures.")],
) -> None:
    """Set methods and networks side by side, with their baselines."""
    from lenstune.workflows.compare import compare

    print(compare(experiments, output))
    print(f"Tables, figures and each stamp's predictions: {output}")


def ensemble(
    experiment: Annotated[
        list[str], typer.Option(metavar="NAME", help="A finished search. Can be repeated.")
    ],
    output: Annotated[Path, typer.Option(metavar="DIR", help="The folder to write.")],
    top: Annotated[
        int | None,
        typer.Option(
            min=1,
            metavar="K",
            help="The mean of the K best models. By default a finder's are chosen greedily.",
        ),
    ] = None,
    member: Annotated[
        list[str] | None,
        typer.Option(metavar="TRIAL", help="Take this model instead. Can be repeated."),
    ] = None,
) -> None:
    """Save the best models of searches as an ensemble, and register it in MLflow."""
    from lenstune.workflows.make_ensemble import make_ensemble

    made = make_ensemble(experiment, output, top=top, members=member or ())
    print(f"Ensemble of {', '.join(made.member_names)}: {output}")


def print_search(search: "Search") -> None:
    from lenstune.progress import as_text
    from lenstune.searches.display import verdict_table

    for trial in search.folder.trials():
        if reason := trial.error or trial.barred_because:
            print(f"{trial.name} {'failed' if trial.error else 'is barred'}: {reason}")
    print(as_text(verdict_table(search.outcome.verdicts)))
    print(f"Returned {search.returned()}: {search.folder.best_folder}", *search.remarks, sep="\n")
    if search.estimate is not None:
        print(f"Its twin puts its accuracy on the target at {search.estimate:.1%}.")


def _search_options(given: dict[str, Any], *spaces: str) -> dict[str, Any]:
    """The options as arguments. A faulty file is refused now, as importing torch takes seconds."""
    from lenstune.settings import parse_assignments, read_yaml

    options = {name: value for name, value in given.items() if value is not None}
    options["settings"] = parse_assignments(options.pop("assignments", []))
    for path in (Path(name.strip()) for name in (*spaces, options.get("instrument", ""))):
        if path.suffix and path.is_file():
            read_yaml(path)
    return options
