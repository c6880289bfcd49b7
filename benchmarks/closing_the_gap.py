"""How much of the gap `platform tune adapt` closes, and how good its estimate and its choice are.

The gap is what the source model gains from as many steps on fresh, labelled target mocks. Every
model is tested in one orientation, on 10,000 stamps that the search never had. Searches are kept
in the workspace, so the command goes on where it stopped.
"""

import argparse
from collections import defaultdict
from dataclasses import replace
from functools import partial

from shifts import SHIFTS, Shifted, hits, mean_and_range, stored

from lenstune import tune
from lenstune.cluster.runner import prepared
from lenstune.networks.model import Model
from lenstune.searches.planned import PlannedSearch
from lenstune.searches.summary import method_title
from lenstune.training.loop import train

STAMPS = 10_000


def with_target_labels(search, shift, steps):
    """The source model, trained on as the twin's was."""
    folder = search.folder.path.parent.parent / "oracles" / search.name
    if not folder.is_dir():
        data = prepared(PlannedSearch.of("supervised"))
        problem = replace(data, fresh=partial(Shifted, shift, 0)).problem()
        settings = search.folder.card.plan.twins["model"].changed({"steps": steps})
        model = Model.load(search.folder.model_folder("source-model"))
        *_, last = train(problem, settings, model)
        last.model.save(folder)
    return Model.load(folder)


def measure(shift, seed):
    target, test = stored(shift, STAMPS, 100 + seed), stored(shift, STAMPS, 200)
    name = f"gap-{shift}-{seed}"
    search = tune("adapt", target=target, settings={"seed": seed}, experiment=name)
    trials = {trial.name: trial for trial in search.folder.trials() if trial.finished}
    models = {name: Model.load(search.folder.model_folder(name)) for name in trials}
    right = {name: hits(model.predict, test).mean() for name, model in models.items()}

    chosen, before = search.outcome.chosen, right["source-model"]
    steps = [models[name].card.origin["steps"] for name in (chosen, "source-model", "twin-model")]
    oracle = with_target_labels(search, shift, max(steps) - steps[1])
    upper = hits(oracle.predict, test).mean()
    figures = {method_title(trials[name]): value for name, value in right.items()}
    figures |= {"chosen": right[chosen], "target labels": upper}
    figures["gap closed, %"] = 100 * (right[chosen] - before) / (upper - before)
    figures["short of the best"] = max(right.values()) - right[chosen]
    figures["AUC of telling apart, %"] = 100 * search.twin.auc[0]
    if search.estimate is not None:
        returned = hits(search.best.predict, test).mean()
        figures["estimate less truth, 8 orientations"] = 100 * search.estimate - returned
    print(search.twin, f"{name} chose {method_title(trials[chosen])}.", sep="\n")
    print({key: round(float(value), 1) for key, value in figures.items()}, flush=True)
    return figures


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("shifts", nargs="+", choices=SHIFTS)
    parser.add_argument("--seeds", nargs="+", type=int, default=[0, 1, 2])
    arguments = parser.parse_args()
    for shift in arguments.shifts:
        runs = defaultdict(list)
        for seed in arguments.seeds:
            for key, value in measure(shift, seed).items():
                runs[key].append(value)
        print(f"\n{shift}", *(f"  {k}: {mean_and_range(v)}" for k, v in runs.items()), sep="\n")


if __name__ == "__main__":
    main()
