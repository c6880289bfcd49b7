"""Running trials on Ray Tune, with ASHA."""

import logging
import os
import traceback
from collections.abc import Sequence
from pathlib import Path
from tempfile import TemporaryDirectory
from time import monotonic
from types import SimpleNamespace
from typing import Any

from pydantic import TypeAdapter
from ray import cloudpickle, tune
from ray.tune.schedulers import ASHAScheduler
from ray.tune.search import Searcher

from lenstune.cluster.capacity import LOOK_EVERY, Capacity, find_trial_capacity, wait_for_capacity
from lenstune.cluster.gpus import keep_to_own_gpu, node_selector
from lenstune.searches.plan import Pruning
from lenstune.searches.queue import TrialQueue, cause_of
from lenstune.searches.records import Point, Trial
from lenstune.storage.workspace import WorkspaceLike

__all__ = ["asha", "report_for_asha", "run_on_ray"]

_CURVE = TypeAdapter(tuple[Point, ...])
# How often a trial whose worker has died goes on from its checkpoint.
_RETRIES = 2
_SWITCHES = {
    # Tune would take Ctrl-C for a request to end early, and return as if all were done.
    "TUNE_DISABLE_SIGINT_HANDLER": "1",
    "TUNE_DISABLE_AUTO_CALLBACK_LOGGERS": "1",
    "TUNE_DISABLE_STRICT_METRIC_CHECKING": "1",
    "TUNE_WARN_SLOW_EXPERIMENT_CHECKPOINT_SYNC_THRESHOLD_S": "3600",
    "RAY_AIR_NEW_OUTPUT": "0",
}


def run_on_ray(queue: TrialQueue, workspace: WorkspaceLike = None) -> None:
    """Each trial has a core, and any share of a GPU and feeders that are its due."""
    if queue.count == 0:
        return
    capacity = find_trial_capacity(workspace=workspace)
    os.environ.update(_SWITCHES)
    logging.getLogger("ray.tune").setLevel(logging.CRITICAL)
    driver = _Driver(queue, capacity)
    bundles = [{"CPU": 1, "GPU": capacity.share}, *[{"CPU": 1.0}] * capacity.feeders]
    selectors = [node_selector(capacity.share)] * len(bundles)
    resources = tune.PlacementGroupFactory(bundles, "STRICT_PACK", bundle_label_selector=selectors)
    # Tune must have somewhere for its snapshots, though a search never resumes from them.
    with TemporaryDirectory(prefix="lenstune-", ignore_cleanup_errors=True) as snapshots:
        try:
            tune.run(
                # By way of the object store, as the work may hold stamps that are in memory.
                tune.with_parameters(_trainable, pickled=cloudpickle.dumps(queue.work)),
                name="tune",
                num_samples=queue.count,
                search_alg=_Suggestions(driver),
                scheduler=asha(queue.pruning, queue.earlier) if queue.pruning else None,
                callbacks=[driver],
                resources_per_trial=resources,
                max_concurrent_trials=capacity.places,
                max_failures=_RETRIES,
                reuse_actors=True,
                storage_path=snapshots,
                trial_dirname_creator=lambda trial: trial.trial_id,
                raise_on_failed_trial=False,
                verbose=0,
                # In Jupyter, Tune's default would clear the cell of our progress and warnings.
                progress_reporter=tune.CLIReporter(),
            )
        except tune.TuneError as error:
            # Tune turns what a callback raises, such as a full disk, into the text of a traceback.
            raise driver.failure or error from None


def _trainable(config: dict[str, Any], pickled: bytes) -> None:
    keep_to_own_gpu()
    trial = Trial.model_validate_json(config["trial"])
    try:
        for curve in cloudpickle.loads(pickled)(trial):
            tune.report(
                report_for_asha(trial, curve[-1]) | {"curve": _CURVE.dump_json(curve).decode()}
            )
    except Exception as error:
        # Reported and not raised, so that the actor lives on and the cause arrives unwrapped.
        tune.report({"cause": cause_of(error), "traceback": traceback.format_exc()})


def report_for_asha(trial: Trial, point: Point) -> dict[str, Any]:
    progress = point.step / trial.settings.steps
    return {"name": trial.name, "progress": progress, "standing": point.standing}


class _Asha(ASHAScheduler):
    """A trial that is spared still sets the bar for the others."""

    def __init__(self, pruning: Pruning) -> None:
        super().__init__(
            time_attr="progress",
            metric="standing",
            mode="max",
            max_t=1,
            # Or rounding would put a rung, such as 0.2 × 3, just after the evaluation meant for it.
            grace_period=pruning.grace * (1 - 1e-9),  # type: ignore[arg-type]
            reduction_factor=pruning.reduction,
        )
        self._pruning = pruning

    def on_trial_result(self, tune_controller: Any, trial: Any, result: dict[str, Any]) -> str:
        decision = super().on_trial_result(tune_controller, trial, result)
        return self.CONTINUE if self._pruning.spares(result.get("name", "")) else decision


def asha(pruning: Pruning, earlier: Sequence[Trial]) -> ASHAScheduler:
    scheduler = _Asha(pruning)
    for trial in earlier:
        stand_in: Any = SimpleNamespace(trial_id=trial.name)
        scheduler.on_trial_add(stand_in, stand_in)
        for point in trial.curve:
            scheduler.on_trial_result(stand_in, stand_in, report_for_asha(trial, point))
    return scheduler


class _Driver(tune.Callback):
    """Turns Tune's events into changes of our own records."""

    def __init__(self, queue: TrialQueue, capacity: Capacity) -> None:
        self._queue, self._capacity = queue, capacity
        self._trials: dict[str, Trial] = {}
        self._looked = monotonic()
        self.failure: Exception | None = None

    def on_step_end(self, iteration: int, trials: Any, **_: Any) -> None:
        if monotonic() > self._looked + LOOK_EVERY:
            wait_for_capacity(self._capacity.now)
            self._looked = monotonic()

    def begin(self, trial_id: str) -> Trial:
        self._change(trial_id, record := self._queue.next_trial().in_state("running"))
        return record

    def on_trial_result(
        self, iteration: int, trials: Any, trial: Any, result: Any, **_: Any
    ) -> None:
        record = self._trials[trial.trial_id]
        if "cause" in result:
            record = record.in_state("failed", result["cause"], result["traceback"])
        else:
            record = record.model_copy(update={"curve": _CURVE.validate_json(result["curve"])})
        self._change(trial.trial_id, record)

    def on_trial_complete(self, iteration: int, trials: Any, trial: Any, **_: Any) -> None:
        record = self._trials[trial.trial_id]
        if record.state == "running":
            whole = record.curve[-1].step == record.settings.steps
            self._change(trial.trial_id, record.in_state("complete" if whole else "pruned"))

    def on_trial_error(self, iteration: int, trials: Any, trial: Any, **_: Any) -> None:
        cause = f"its worker died {_RETRIES + 1} times, perhaps for lack of memory"
        record = self._trials[trial.trial_id].in_state("failed", cause, str(trial.get_error()))
        self._change(trial.trial_id, record)

    def _change(self, trial_id: str, record: Trial) -> None:
        self._trials[trial_id] = record
        try:
            self._queue.observe(record)
        except Exception as error:
            self.failure = self.failure or error
            raise


class _Suggestions(Searcher):
    def __init__(self, driver: _Driver) -> None:
        super().__init__(metric="standing", mode="max")
        self._driver = driver

    def suggest(self, trial_id: str) -> dict[str, Any]:
        return {"trial": self._driver.begin(trial_id).model_dump_json()}

    def on_trial_complete(self, trial_id: str, result: Any = None, error: bool = False) -> None:
        """The driver's records hold the results."""

    def save(self, checkpoint_path: str) -> None:
        """Tune moves this file into its snapshot, though a search never resumes from there."""
        Path(checkpoint_path).touch()
