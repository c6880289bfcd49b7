"""Optuna's choice of the next trial."""

from collections.abc import Mapping, Sequence

import optuna
from optuna import distributions
from optuna.trial import TrialState, create_trial

from lenstune.searches.plan import SearchPlan, trial_name
from lenstune.searches.records import Trial
from lenstune.searches.space import Range

__all__ = ["propose"]


def propose(
    plan: SearchPlan, earlier: Sequence[Trial], worth: Mapping[str, float] | None = None
) -> Trial:
    """The trial that follows `earlier`. Where one has a `worth`, that replaces its objective.

    The study is rebuilt from the records each time. So a resumed search has no other state to
    restore, and a pruned trial counts as pruned, where Tune's own adapter would call it complete.
    """
    optuna.logging.set_verbosity(optuna.logging.ERROR)
    number = len(earlier)
    name = trial_name(number)
    sampler = optuna.samplers.TPESampler(
        n_startup_trials=min(10, max(3, plan.trials // 2)), seed=plan.seed_for(f"{name} values")
    )
    study = optuna.create_study(direction="maximize", sampler=sampler)
    ranges = {key: _distribution(span) for key, span in plan.search.items()}
    study.add_trials(
        create_trial(
            state=TrialState.COMPLETE if trial.state == "complete" else TrialState.PRUNED,
            value=(worth or {}).get(trial.name, trial.curve[-1].standing),
            intermediate_values={point.step: point.standing for point in trial.curve},
            params=trial.values,
            distributions=ranges,
        )
        for trial in earlier
        if trial.finished
    )
    if number < len(plan.first):
        study.enqueue_trial(plan.first[number])
    values = study.ask(ranges).params
    settings = plan.trial_settings(name, values)
    return Trial(
        name=name, role="trial", after_twin=bool(plan.twins), values=values, settings=settings
    )


def _distribution(span: Range) -> distributions.BaseDistribution:
    if span.low is None or span.high is None:
        return distributions.CategoricalDistribution(span.choices)
    if isinstance(span.low, int) and isinstance(span.high, int):
        return distributions.IntDistribution(span.low, span.high, span.log)
    return distributions.FloatDistribution(span.low, span.high, span.log)
