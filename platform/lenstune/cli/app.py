"""The `platform` command."""

import gc
import sys
from typing import Annotated

import typer

import lenstune
from lenstune.cli import cluster, mocks
from lenstune.cli.demo import demo
from lenstune.cli.ensemble_score import ensemble_score
from lenstune.cli.evaluate import evaluate, selection_function
from lenstune.cli.export import export
from lenstune.cli.fetch import fetch
from lenstune.cli.finetune import finetune
from lenstune.cli.grading import grades, inspect, similar
from lenstune.cli.provenance import provenance
from lenstune.cli.report import report
from lenstune.cli.running import new_app, run
from lenstune.cli.select_lrgs import select_lrgs
from lenstune.cli.stamps import cutouts, import_stamps
from lenstune.cli.tune import compare, compare_uda, ensemble, tune
from lenstune.cli.workspace import workspace

__all__ = ["main"]

app = new_app("Search surveys for gravitational lenses.")
for command in (
    *(demo, select_lrgs, fetch, cutouts, import_stamps, mocks.fit_mocks),
    *(tune, finetune, compare_uda, compare, ensemble, evaluate, selection_function),
    *(ensemble_score, report, inspect, similar, grades, export),
    *(provenance, workspace),
):
    app.command()(command)
app.add_typer(mocks.app, name="mocks")
app.add_typer(cluster.app, name="cluster")


def _print_version(asked: bool) -> None:
    if asked:
        print(f"lenstune {lenstune.__version__}")
        raise typer.Exit


@app.callback()
def _options(
    version: Annotated[
        bool, typer.Option("--version", callback=_print_version, help="Show the version and exit.")
    ] = False,
) -> None:
    pass


def main() -> None:
    try:
        run(app)
    finally:
        # Python's last search for garbage is a tenth of a short command. But Triton, which comes
        # with torch, would report what was skipped as a leak.
        if "torch" not in sys.modules:
            gc.freeze()
