"""Adapting a finder to a target with 0.5% lenses: the gap, and how much of it each search closes.

The finder learns from KiDS mocks, and the target is a sample of Legacy mocks, which are shallower
and less sharp. The gap is what as many steps on labelled Legacy mocks gain, in recall at 1% false
positives. The control takes them on KiDS mocks. The test is a fresh set of Legacy mocks.
"""

import argparse
from collections import defaultdict
from copy import deepcopy
from pathlib import Path

import numpy as np
from shifts import mean_and_range
from sklearn.metrics import roc_curve

from lenstune.cluster.runner import prepared
from lenstune.metrics.intervals import resamples
from lenstune.mocks.finder.lenses import FinderMocks
from lenstune.mocks.finder.orders import finder_recipe
from lenstune.mocks.finder.recipe import FinderRecipe
from lenstune.searches.planned import PlannedSearch, open_inputs
from lenstune.stamps.manifest import Manifest
from lenstune.stamps.writing import Stamps, write_stamp_set
from lenstune.storage.workspace import Workspace
from lenstune.training.loop import train
from lenstune.workflows.tune import tune

SPACE = str(Path(__file__).with_name("plain_finder.yaml"))
GALAXIES, LENSES, TEST = 4000, 20, 10_000
DATA = {"data.count": 4000, "data.test": 600}
SEARCHES = {"adapt": {}} | {
    method: {"trials": 2, "steps": 150, "evaluations": 1}
    for method in ("adda", "adamatch", "self-ensemble")
}


def recall(labels, scores):
    false, true, _ = roc_curve(labels, scores)
    return 100 * true[false <= 0.01].max()


def unlabelled(recipe, seed):
    # Odd mocks are lenses.
    indices = [2 * k + (k % (GALAXIES // LENSES) == 0) for k in range(GALAXIES)]
    made = FinderMocks(recipe, seed=100 + seed)(indices)
    stamps = [Stamps(made.pixels, made.table["id", "split", "seeing_r"])]
    manifest = Manifest(grid=recipe.grid, instrument=recipe.instrument, recipe={})
    return write_stamp_set(Workspace.at().root / f"rare-{seed}", manifest, stamps, GALAXIES)


def trained_on(instrument, start, settings):
    """On labelled mocks of that survey, whose arcs are as faint as the test's and the twin's."""
    inputs = open_inputs(instrument=instrument, bands="r")
    changes = DATA | {"mocks.min_arc_snr": FinderRecipe.model_fields["min_arc_snr"].default}
    problem = prepared(PlannedSearch.of(SPACE, changes=changes, inputs=inputs)).problem()
    *_, last = train(problem, settings, deepcopy(start.members[0]))
    return last.model


def measure(seed):
    given = DATA | {"seed": seed}
    first = tune(SPACE, experiment=f"rare-{seed}", trials=1, settings=given | {"evaluations": 1})
    start = first.ensemble()
    recipe = finder_recipe("quick", "legacy", ("r",)).changed({"grid": start.grid.model_dump()})
    inputs = {"target": unlabelled(recipe, seed), "start": start}
    searches = {
        name: tune(name, experiment=f"rare-{name}-{seed}", settings=given | changes, **inputs)
        for name, changes in SEARCHES.items()
    }
    (twin,) = searches["adapt"].folder.card.plan.twins.values()
    returned = searches["adapt"].best.members[0].card.origin["steps"]
    further = twin.changed(
        {"steps": max(twin.steps, returned - start.members[0].card.origin["steps"])}
    )
    models = {name: search.best for name, search in searches.items()}
    models["more steps on KiDS"] = trained_on("kids", start, further)
    models["target labels"] = trained_on("legacy", start, further)

    test = FinderMocks(recipe, seed=200)(range(TEST))
    labels, before = np.asarray(test.table["label"]), start.predict(test.pixels)[:, 1]
    found = {"unadapted": recall(labels, before)}
    for name, model in models.items():
        after = model.predict(test.pixels)[:, 1]
        found[name] = recall(labels, after)
        gains = [
            recall(labels[k], after[k]) - recall(labels[k], before[k]) for k in resamples(labels)
        ]
        low, high = np.percentile(gains, [2.5, 97.5])
        print(f"Seed {seed}, {name}: {found[name]:.1f}%, a change of {low:+.1f} to {high:+.1f}")
    print(*(f"{name} returned {search.returned()}" for name, search in searches.items()), sep="\n")
    gap = found["target labels"] - found["unadapted"]
    return found | {"gap closed by adapt, %": 100 * (found["adapt"] - found["unadapted"]) / gap}


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--seeds", nargs="+", type=int, default=[0, 1, 2])
    runs = defaultdict(list)
    for seed in parser.parse_args().seeds:
        for name, value in measure(seed).items():
            runs[name].append(value)
    print(*(f"{name}: {mean_and_range(values)}" for name, values in runs.items()), sep="\n")


if __name__ == "__main__":
    main()
