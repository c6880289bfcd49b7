"""What Ray, Optuna and MLflow add to a search. Run it under `taskset -c N`, on an idle core.

`minute` runs trials of about a minute, and then the same trainings and evaluations in a plain
loop. `many` runs 200 smoke trials, and times them by the quarter. Each starts from an empty
workspace. Mocks are made before the clock starts, and it stops when the last trial has ended.
"""

import argparse
import os
import time
from itertools import pairwise
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np

from lenstune.cluster.runner import prepared, run_search
from lenstune.searches.planned import PlannedSearch
from lenstune.storage.workspace import Workspace
from lenstune.training.loop import new_model, train

SPACE = str(Path(__file__).with_name("plain_finder.yaml"))


def searched(preset, changes):
    """The search's folder, its data, when each trial ended, and when the search did."""
    search = PlannedSearch.of(SPACE, preset, None, changes)
    data = prepared(search)
    began = time.time()
    folder = run_search(search, "overhead", Workspace.at(), ray=True)
    records = (folder.trial_folder(trial.name) / "trial.json" for trial in folder.trials())
    ends = np.sort([record.stat().st_mtime - began for record in records])
    return folder, data, ends, time.time() - began


def minute(steps):
    folder, data, ends, whole = searched("quick", {"steps": steps, "pruning.grace": 1})
    began, task = time.time(), data.problem()
    for trial in folder.trials():
        for checkpoint in train(task, trial.settings, new_model(task, trial.settings)):
            objective = task.assess(checkpoint.model).figures["objective"]
        assert np.isclose(objective, trial.curve[-1].figures["objective"], atol=0.02)
    plain, count = time.time() - began, len(ends)
    print(f"{count} trials: {plain:.0f} s in a plain loop, {ends[-1]:.0f} s in a search")
    print(f"  With start-up: {ends[-1] / plain - 1:+.1%}")
    print(f"  After the first trial: {np.diff(ends).mean() / (plain / count) - 1:+.1%}")
    print(f"  The ensemble, test figures and plots then took {whole - ends[-1]:.0f} s")


def many(trials):
    _, _, ends, whole = searched("smoke", {"trials": trials})
    quarters = pairwise(np.linspace(0, trials - 1, 5).astype(int))
    rates = ", ".join(f"{(ends[b] - ends[a]) / (b - a):.2f}" for a, b in quarters)
    print(f"The first of {trials} trials ended at {ends[0]:.0f} s. Then, in seconds each: {rates}")
    print(f"The ensemble, test figures and plots then took {whole - ends[-1]:.0f} s")


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("which", choices=["minute", "many"])
    parser.add_argument("--steps", type=int, default=800, help="of a minute's trial")
    parser.add_argument("--trials", type=int, default=200)
    options = parser.parse_args()
    with TemporaryDirectory() as home:
        os.environ["LENSTUNE_HOME"] = home
        minute(options.steps) if options.which == "minute" else many(options.trials)


if __name__ == "__main__":
    main()
