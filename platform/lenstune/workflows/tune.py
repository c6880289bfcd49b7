"""Running a search, or resuming it."""

import shlex
from collections.abc import Callable, Mapping
from functools import partial
from pathlib import Path
from typing import Any
from uuid import uuid4

from lenstune.cluster import local
from lenstune.errors import UserError
from lenstune.networks.model import TaskName
from lenstune.searches.ledger import Ledger
from lenstune.searches.planning import Request
from lenstune.searches.records import Outcome, SearchCard, Trial, source_trial_name
from lenstune.searches.space import load_space
from lenstune.searches.trial import run_trial
from lenstune.settings import Preset
from lenstune.training.task import Task
from lenstune.workflows.mocks import SIMULATOR_VERSION
from lenstune.workflows.search_data import Inputs, prepare_data
from lenstune.workflows.search_display import Progress, show_verdicts
from lenstune.workspace import Workspace

__all__ = ["tune"]


def tune(
    space: str,
    *,
    preset: Preset = "quick",
    task: TaskName | None = None,
    experiment: str | None = None,
    changes: Mapping[str, Any] | None = None,
    inputs: Inputs | None = None,
) -> Ledger:
    """Run the trials that the experiment still lacks, then test and report its best model."""
    loaded, inputs = load_space(space), inputs or Inputs()
    request = Request(loaded, space, task or loaded.task, preset, changes or {})
    recipe = inputs.recipe(request)
    simulator = {"simulator": (f"version {SIMULATOR_VERSION}",)}
    plan = request.plan(recipe, inputs.fingerprints() | simulator)
    if experiment is None:
        experiment = "-".join(dict.fromkeys([Path(space).stem.lower(), plan.task, preset]))
    workspace = Workspace.current()
    ledger = Ledger.named(workspace, experiment)
    positions = inputs.training_positions()
    card = SearchCard(name=experiment, id=uuid4().hex, plan=plan, training_positions=positions)

    with ledger.running(card):
        # Ray and MLflow take seconds to import, which a mistake above should not wait for.
        from lenstune.tracking.searches import SearchLog
        from lenstune.tracking.store import check_store
        from lenstune.workflows.search_summary import best_folder, summarise

        check_store(workspace)
        grid, kept = recipe.grid, sum(trial.finished for trial in ledger.trials())
        print(
            f"Search {experiment}: {plan.method} for the {plan.task} task, on {grid.size} px of "
            f"{grid.pixel_scale:.3g}″ in {','.join(grid.bands)}."
            + f" Resuming, with {kept} finished models kept."
            * bool(kept)
        )
        for note in inputs.assumptions(recipe):
            print(note)
        log, status = SearchLog(workspace, ledger), "FAILED"
        try:
            log.open()
            if ui := local.status(workspace)["mlflow"].url:
                print(f"In MLflow: {log.page(ui)}")
            outcome = ledger.outcome()
            if outcome is None or kept < plan.trials + len(plan.sources):
                data = prepare_data(plan, recipe, inputs)
                _run_missing(ledger, data.task, log.log_trial)
                outcome = summarise(ledger, data, log)
                ledger.conclude(outcome)
            status = "FINISHED"
        except (KeyboardInterrupt, SystemExit):
            status = "KILLED"
            raise
        finally:
            log.close(status)
    _report(ledger, outcome, best_folder(ledger))
    return ledger


def _run_missing(
    ledger: Ledger, make_task: Callable[[], Task], log: Callable[[Trial], None]
) -> None:
    """First the source models, once each; then the trials. What failed before is tried again."""
    from lenstune.cluster.search import run_trials
    from lenstune.cluster.search_proposals import propose

    plan = ledger.card.plan
    trials = {trial.name: trial for trial in ledger.trials()}
    for source, settings in plan.sources.items():
        name = source_trial_name(source)
        trials.setdefault(name, Trial(name=name, role="source", values={}, settings=settings))

    def of_role(role: str) -> list[Trial]:
        return [trial for trial in trials.values() if trial.role == role]

    def observe(trial: Trial) -> None:
        trials[trial.name] = trial
        ledger.record(trial)
        log(trial)
        progress.update(trial)

    work = partial(run_trial, make_task, ledger)
    run = partial(run_trials, work, observe=observe, storage=ledger.path)
    with Progress(ledger.card, ledger.trials()) as progress:
        sources = [trial for trial in of_role("source") if not trial.finished]
        run(len(sources), lambda: sources.pop(0))
        if failed := [trial for trial in of_role("source") if not trial.finished]:
            raise UserError(f"A source model failed. {_cause(ledger, failed[0])}")

        unfinished = [trial for trial in of_role("trial") if not trial.finished]
        finished = [trial for trial in of_role("trial") if trial.finished]
        run(
            plan.trials - len(finished),
            lambda: unfinished.pop(0) if unfinished else propose(plan, of_role("trial")),
            pruning=plan.pruning,
            earlier=finished,
        )
    if not any(trial.finished for trial in of_role("trial")):
        raise UserError(f"All {plan.trials} trials failed. {_cause(ledger, of_role('trial')[0])}")
    if not ledger.ranked():
        failed = [trial for trial in of_role("trial") if not trial.finished]
        raise UserError(f"Every trial was pruned or failed. {_cause(ledger, failed[0])}")


def _cause(ledger: Ledger, trial: Trial) -> str:
    details = ledger.trial_folder(trial.name)
    return f"The first cause, in {trial.name}: {trial.error}\nDetails: {details}"


def _report(ledger: Ledger, outcome: Outcome, best: Path) -> None:
    plan, trials = ledger.card.plan, {trial.name: trial for trial in ledger.trials()}
    for trial in trials.values():
        if reason := trial.error or (trial.curve and trial.curve[-1].objection):
            print(f"{trial.name} {'failed' if trial.error else 'is barred'}: {reason}")
    show_verdicts(outcome.verdicts)
    basis = "label-free score" if plan.sources else "validation objective"
    merit = trials[outcome.chosen].curve[-1].merit
    print(f"Returned {outcome.chosen}, which has the best {basis} ({merit:.3f}): {best}")
    if plan.task == "finder":
        print(
            "Next: platform ensemble-score CATALOGUE --images PATH --output scores.fits "
            f"--experiment {shlex.quote(ledger.card.name)}"
        )
