"""The whole pipeline on a synthetic survey."""

from dataclasses import dataclass
from importlib.metadata import version
from pathlib import Path
from typing import Any, Literal

import numpy as np

from lenstune.ensemble.ensemble import CONTENTS
from lenstune.errors import UserError, log
from lenstune.metrics.classification import macro_auc
from lenstune.metrics.intervals import Estimate, bootstrap
from lenstune.mocks.finder.survey_tiles import SyntheticSurvey
from lenstune.review.report.folder import check_output
from lenstune.scoring.score_table import ScoreCard, ScoreTable
from lenstune.storage.outputs import check_replaceable
from lenstune.storage.places import locate
from lenstune.storage.workspace import WorkspaceLike
from lenstune.workflows.report import report
from lenstune.workflows.score import score
from lenstune.workflows.search import Search
from lenstune.workflows.simulate import simulate
from lenstune.workflows.tune import tune

__all__ = ["Demo", "demo"]

INSTRUMENT, BANDS = "kids", ("g", "r", "i")
LENS_FRACTION = 0.1
SURVEY_SEED = 1

_GALAXIES = {"smoke": 60, "quick": 1500}
_SEARCH: dict[str, dict[str, Any]] = {
    "smoke": {},
    "quick": {
        "trials": 2,
        "steps": 1300,
        "data.count": 6000,
        "data.test": 600,
        # Its survey has no groups or artefacts, and its widest arcs fill these stamps.
        "mocks.like_the_sky": False,
        "preprocessing.field": 1.0,
        "mocks.min_arc_snr": 20,
    },
}


@dataclass(frozen=True, repr=False)
class Demo:
    """The `auc` is that of the `scores`, and `page` is their report's."""

    search: Search
    scores: ScoreTable
    auc: Estimate
    page: Path

    def __repr__(self) -> str:
        is_lens = np.asarray(self.scores["is_lens"], int)
        lenses = is_lens.sum()
        return (
            f"AUC {self.auc} on {len(is_lens):,} galaxies. The top {lenses} hold "
            f"{is_lens[:lenses].sum()} of the {lenses} lenses. Open {self.page}"
        )


def demo(
    output: str | Path = "lenstune-demo",
    *,
    preset: Literal["smoke", "quick"] = "quick",
    workspace: WorkspaceLike = None,
) -> Demo:
    """Train a finder on mocks, and score a synthetic survey that shares no galaxy or arc with them.

    The folder `output` gets the survey, the ensemble, the scores and the report. Returns the
    `search`, the `scores`, their `auc`, and the path of the report's `page`. The `preset` "smoke"
    only checks the installation.
    """
    if preset not in _SEARCH:
        raise UserError(f"--preset is smoke or quick, not {preset}.")
    output = locate(output)
    check_replaceable(output / "survey", SyntheticSurvey.CONTENTS)
    check_replaceable(output / "ensemble", CONTENTS)
    check_output(output / "report")
    ScoreCard.check_replaceable(output / "scores.fits")
    output.mkdir(parents=True, exist_ok=True)
    sky: dict[str, Any] = {"instrument": INSTRUMENT, "bands": BANDS, "preset": preset}
    sky["workspace"] = workspace

    log.info("1/3 Tuning a lens finder on mocks.")
    # Another version's search has other settings, and so could not be resumed under one name.
    name = f"demo-{preset}-{version('lenstune')}"
    search = tune("finder", experiment=name, settings=_SEARCH[preset], **sky)
    search.ensemble().save(output / "ensemble")

    log.info(f"\n2/3 Simulating a survey of {_GALAXIES[preset]:,} galaxies.")
    made = {"seed": SURVEY_SEED, "lens_fraction": LENS_FRACTION}
    survey = simulate("survey", _GALAXIES[preset], output / "survey", **made, **sky)

    log.info("\n3/3 Scoring it.")
    files = survey.catalogue, survey.images, output / "scores.fits"
    scores = score(output / "ensemble", *files, workspace=workspace)
    # A galaxy with no score counts as ranked last.
    ranking = np.nan_to_num(np.ma.filled(scores["score"], 0))
    labels = np.asarray(scores["is_lens"], int)
    auc = bootstrap(macro_auc, labels, np.stack([-ranking, ranking], axis=1))
    return Demo(search, scores, auc, report(output / "scores.fits", output / "report").page)
