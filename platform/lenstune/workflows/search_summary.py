"""The end of a search: choose a model, and only then look at the test splits."""

from datetime import UTC, datetime
from pathlib import Path

import pandas as pd

from lenstune.ensemble.ensemble import Ensemble
from lenstune.evaluation.held_out import Contender, held_out, judge
from lenstune.evaluation.plots import gallery, roc_curves
from lenstune.evaluation.tables import leaderboard, verdict_rows
from lenstune.networks.model import Model
from lenstune.searches.ledger import Ledger
from lenstune.searches.records import Outcome, Trial, source_trial_name
from lenstune.tracking.searches import SearchLog
from lenstune.training.finder import FinderData
from lenstune.training.substructure import SubstructureData
from lenstune.workflows.ensemble import DEFAULT_TOP, save_members

__all__ = ["best_folder", "summarise"]

RETURNED = "returned, 8 orientations"


def best_folder(ledger: Ledger) -> Path:
    return ledger.path / "best"


def summarise(ledger: Ledger, data: SubstructureData | FinderData, log: SearchLog) -> Outcome:
    ranked = ledger.ranked()
    chosen = ranked[0]
    best = save_members(ledger, [chosen.name], best_folder(ledger))

    tests = held_out(data, ledger.card.plan.data.test)
    contenders = [
        Contender(title, trial.name, Model.load(ledger.model_folder(trial.name)).predict)
        for title, trial in _before_and_after(ledger).items()
    ]
    contenders.append(Contender(RETURNED, chosen.name, best.predict))
    if ledger.card.plan.task == "finder" and len(top := ranked[:DEFAULT_TOP]) > 1:
        # What `ensemble-score --experiment` will use.
        names = tuple(trial.name for trial in top)
        members = tuple(Model.load(ledger.model_folder(name)) for name in names)
        scorer = Ensemble(best.card.model_copy(update={"members": names}), members)
        contenders.append(Contender("ensemble for scoring", f"best {len(top)}", scorer.predict))
    judgement = judge(contenders, tests)

    tables = {
        "leaderboard": pd.DataFrame(leaderboard(ledger.trials(), ranked)).convert_dtypes(),
        "test": pd.DataFrame(verdict_rows(judgement.verdicts)),
    }
    log.log_summary(
        chosen.name,
        figures={"objective": chosen.curve[-1].merit}
        | {
            f"test {verdict.test_set} {name}".replace(" ", "_"): estimate[0]
            for verdict in judgement.verdicts
            if verdict.model == RETURNED
            for name, estimate in verdict.figures.items()
        },
        tables={
            f"{name}.csv": t.to_csv(index=False, float_format="%.4g") for name, t in tables.items()
        },
        plots={
            "roc.png": roc_curves(tests.labelled, judgement.probabilities),
            "mocks.png": gallery(tests.labelled, best.classes, best.grid.bands),
        },
        folders={"best": best_folder(ledger)},
    )
    return Outcome(
        finished=datetime.now(UTC), chosen=chosen.name, run=log.run, verdicts=judgement.verdicts
    )


def _before_and_after(ledger: Ledger) -> dict[str, Trial]:
    """Each source model, and the trial from it with the best label-free score."""
    plan, models = ledger.card.plan, {}
    finished = {trial.name: trial for trial in ledger.trials() if trial.finished}
    for source in plan.sources:
        name = source_trial_name(source)
        if name in finished:
            models[f"source only, {source}"] = finished[name]
        if adapted := [trial for trial in finished.values() if trial.start == name]:
            best = max(
                adapted, key=lambda trial: (trial.state == "complete", trial.curve[-1].merit)
            )
            barred = " (barred)" * bool(best.curve[-1].objection)
            models[f"{plan.method}, {source}{barred}"] = best
    return models
