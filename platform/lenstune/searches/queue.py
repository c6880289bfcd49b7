"""Trials that wait to be run, and running them in this process as Ray Tune would."""

import traceback
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass

import numpy as np

from lenstune.errors import UserError
from lenstune.searches.plan import Pruning
from lenstune.searches.records import Point, Trial

__all__ = ["TrialQueue", "cause_of", "run_here"]


@dataclass(frozen=True)
class TrialQueue:
    """`count` trials, for each of which `work` yields the curve so far.

    `next_trial` is asked only when a trial can start, and `observe` gets each change of a trial.
    ASHA judges new trials against the `earlier` ones too.
    """

    work: Callable[[Trial], Iterator[tuple[Point, ...]]]
    count: int
    next_trial: Callable[[], Trial]
    observe: Callable[[Trial], None]
    pruning: Pruning | None = None
    earlier: Sequence[Trial] = ()


def run_here(queue: TrialQueue) -> None:
    finished = list(queue.earlier)
    for _ in range(queue.count):
        for trial in _changes(queue, queue.next_trial(), finished):
            queue.observe(trial)
        finished.append(trial)


def _changes(queue: TrialQueue, trial: Trial, earlier: Sequence[Trial]) -> Iterator[Trial]:
    yield trial.in_state("running")
    try:
        for curve in queue.work(trial):
            trial = trial.model_copy(update={"curve": curve})
            yield trial.in_state("running")
            if queue.pruning and _is_pruned(trial, queue.pruning, earlier):
                yield trial.in_state("pruned")
                return
    except Exception as error:
        yield trial.in_state("failed", cause_of(error), traceback.format_exc())
    else:
        yield trial.in_state("complete")


def _is_pruned(trial: Trial, pruning: Pruning, earlier: Sequence[Trial]) -> bool:
    """ASHA (Li et al. 2020): at each rung, only the best of the trials that reached it go on."""
    if trial.curve[-1].step == trial.settings.steps or pruning.spares(trial.name):
        return False
    for rung, point in _rungs(trial, pruning).items():
        others = [at[rung].standing for each in earlier if rung in (at := _rungs(each, pruning))]
        if point is trial.curve[-1] and others:
            return bool(point.standing < np.quantile(others, 1 - 1 / pruning.reduction))
    return False


def _rungs(trial: Trial, pruning: Pruning) -> dict[int, Point]:
    """The first evaluation on each rung that the trial reached."""
    reached: dict[int, Point] = {}
    for point in trial.curve:
        if pruning.grace <= (progress := point.step / trial.settings.steps) < 1:
            rung = np.log(progress / pruning.grace) / np.log(pruning.reduction)
            reached.setdefault(int(rung + 1e-9), point)
    return reached


def cause_of(error: Exception) -> str:
    """For the trial's record."""
    if isinstance(error, UserError):
        return error.args[0]
    return str(error) if isinstance(error, ArithmeticError | OSError) else repr(error)
