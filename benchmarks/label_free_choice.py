"""How far the model that each label-free score chooses falls short of the best one.

It runs the any-method search on each shift, with no pruning, from one pair of source models. Each
score then chooses among all the models, and among random halves of them.
"""

import argparse
from typing import get_args

import numpy as np
from shifts import SHIFTS, hits, stored

from lenstune import tune
from lenstune.metrics.label_free import agreement
from lenstune.networks.model import Model
from lenstune.tasks.label_free import LabelFreeScore

SETTINGS = {"pruning.grace": 1, "evaluations": 1, "data.test": 300, "trials": 12}
TEST = 3000


def scores(folder, trials, name):
    """As the search would rank these candidates, with collapsed ones last."""
    voters = [trial for trial in trials if not trial.barred_because] or trials
    if name == "agreement":
        values = agreement([folder.target_predictions(trial.name) for trial in voters])
    else:
        values = [trial.curve[-1].figures[name] for trial in voters]
    return dict(zip((trial.name for trial in voters), values, strict=True))


def shortfall(folder, trials, truth, name):
    ranked = scores(folder, trials, name)
    return max(truth[trial.name] for trial in trials) - truth[max(ranked, key=ranked.get)]


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("shifts", nargs="+", choices=SHIFTS)
    start, rng = None, np.random.default_rng(0)
    for shift in parser.parse_args().shifts:
        given = {"target": stored(shift, 10_000, 100), "start": start, "settings": SETTINGS}
        search = tune("any-method", experiment=f"label-free-{shift}", **given)
        start, folder, test = start or search, search.folder, stored(shift, TEST, 200)
        trials = [trial for trial in folder.trials() if trial.finished]
        models = {trial.name: Model.load(folder.model_folder(trial.name)) for trial in trials}
        truth = {name: hits(model.predict, test).mean() for name, model in models.items()}
        for trial in trials:
            print(f"  {trial.source:16} {trial.settings.method:14} {truth[trial.name]:.1f}%")

        print(f"{shift}: points short of the best, among all the models and among halves")
        halves = [[trials[k] for k in rng.permutation(len(trials))[::2]] for _ in range(100)]
        for name in get_args(LabelFreeScore):
            short = [shortfall(folder, each, truth, name) for each in (trials, *halves)]
            print(f"  {name:26} {short[0]:4.1f} {np.mean(short[1:]):4.1f}", flush=True)
        print(f"  {'at random':26} {max(truth.values()) - np.mean([*truth.values()]):4.1f}")


if __name__ == "__main__":
    main()
