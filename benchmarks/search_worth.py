"""The steps that a search takes to match a random search, on replays of recorded curves.

`search_curves.py` records them. The replay runs lenstune's own sampler and pruning. Each proposal
becomes the nearest recorded trial that the search has not had yet, and the sampler is told that
trial's true values. The random search runs its trials in full, from the same records.
"""

import argparse
from pathlib import Path

import numpy as np
from search_curves import CURVES, finder_search, read_curves, unpacked

from lenstune.cluster.proposals import propose
from lenstune.searches.complements import worth_in_pairs
from lenstune.searches.queue import TrialQueue, run_here
from lenstune.searches.records import Point
from lenstune.settings import parse_assignments

RANDOM_TRIALS = 24
# The budgets that are compared, in whole trials.
BUDGETS = np.arange(1, RANDOM_TRIALS + 0.01, 0.1)


def values_of(row, plan):
    return {
        key: {str(each): each for each in span.choices}[row[key]]
        if span.choices
        else float(row[key])
        for key, span in plan.search.items()
    }


def distance(plan, one, other):
    """Each range is 1 long, and so is the way between two choices."""
    total = 0.0
    for key, span in plan.search.items():
        if span.choices:
            total += one[key] != other[key]
        else:
            a, b, low, high = (np.log if span.log else np.array)(
                [one[key], other[key], span.low, span.high]
            )
            total += abs(a - b) / (high - low)
    return total


def objectives(row):
    return [float(value) for key, value in row.items() if key.startswith("step ")]


class Replay:
    """`ends` has each complete trial's record, after the steps spent by then, in whole trials."""

    def __init__(self, plan, rows):
        self.plan, self.unused = plan, [(values_of(row, plan), row) for row in rows]
        self.trials, self.rows, self.ends, self.spent = {}, {}, [], 0.0
        self.in_pairs = worth_in_pairs(lambda name: unpacked(self.rows[name]["log odds"]))

    def run(self):
        while self.spent < RANDOM_TRIALS and any(not row["first"] for _, row in self.unused):
            earlier = list(self.trials.values())
            run_here(TrialQueue(self.work, 1, self.next, self.observe, self.plan.pruning, earlier))
        return self.ends

    def next(self):
        trial, number = (
            propose(self.plan, list(self.trials.values()), self.worth()),
            len(self.trials),
        )
        first = str(number) if number < len(self.plan.first) else ""
        fitting = [each for each in self.unused if each[1]["first"] == first]
        nearest = min(fitting, key=lambda each: distance(self.plan, trial.values, each[0]))
        self.unused.remove(nearest)
        values, self.rows[trial.name] = nearest
        return trial.model_copy(update={"values": values})

    def worth(self):
        names = [name for name, trial in self.trials.items() if trial.state == "complete"]
        return {} if len(self.trials) < len(self.plan.first) else self.in_pairs(names)

    def work(self, trial):
        recorded, settings, curve = objectives(self.rows[trial.name]), trial.settings, ()
        for done in range(1, settings.evaluations + 1):
            objective = recorded[done * len(recorded) // settings.evaluations - 1]
            step = done * settings.steps // settings.evaluations
            curve += (Point(step=step, figures={"objective": objective}),)
            yield curve

    def observe(self, trial):
        assert trial.state != "failed", trial.traceback
        self.trials[trial.name] = trial
        if trial.finished:
            self.spent += trial.curve[-1].step / trial.settings.steps
        if trial.state == "complete":
            self.ends.append((self.spent, self.rows[trial.name]))


def best_so_far(ends):
    """At each budget, the best objective, and that model's on the test mocks."""
    found = np.zeros((len(BUDGETS), 2))
    for spent, row in ends:
        better = (spent - 1e-6 <= BUDGETS) & (objectives(row)[-1] > found[:, 0])
        found[better] = objectives(row)[-1], float(row["test"])
    return found


def share_of_steps(searched, random):
    """Where the mean of the searches first reaches the mean of the random ones' final best."""
    reached = searched[..., 0].mean(axis=0) >= random[:, -1, 0].mean()
    return BUDGETS[reached.argmax()] / RANDOM_TRIALS if reached.any() else np.inf


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--seeds", type=int, default=40)
    parser.add_argument("--first-seed", type=int, default=200)
    parser.add_argument("--curves", type=Path, default=CURVES)
    parser.add_argument("--set", action="append", default=[], help="a setting of the search")
    options = parser.parse_args()
    rows, rng = read_curves(options.curves), np.random.default_rng(0)
    pool = [row for row in rows if not row["first"]]
    draws = (rng.choice(pool, RANDOM_TRIALS, replace=False) for _ in range(1000))
    random = np.array([best_so_far(enumerate(each, start=1)) for each in draws])
    best, test = random[:, -1].mean(axis=0)
    print(f"{RANDOM_TRIALS} of {len(pool)} random trials: the best is {best:.3f}, test {test:.3f}")

    plan = finder_search({"trials": RANDOM_TRIALS} | parse_assignments(options.set)).plan
    unguided = {"first": (), "pruning": plan.pruning.changed({"spare": 0})}
    variants = {
        "The search": {},
        "Optuna and ASHA, with no trial given or spared": unguided,
        "Optuna alone": unguided | {"pruning": plan.pruning.changed({"grace": 1})},
    }
    seeds, half = range(options.first_seed, options.first_seed + options.seeds), RANDOM_TRIALS / 2
    for name, changes in variants.items():
        plans = (plan.model_copy(update=changes | {"seed": seed}) for seed in seeds)
        found = np.array([best_so_far(Replay(each, rows).run()) for each in plans])
        shares = [share_of_steps(rng.choice(found, len(found)), random) for _ in range(500)]
        low, high = np.percentile(shares, [2.5, 97.5], method="nearest")
        best, test = found[:, np.abs(BUDGETS - half).argmin()].mean(axis=0)
        print(
            f"{name}: {share_of_steps(found, random):.2f} of the steps ({low:.2f}–{high:.2f}). "
            f"With half of them, the best is {best:.3f}, test {test:.3f}"
        )


if __name__ == "__main__":
    main()
