"""Accuracy on 7,500 fresh `paper` mocks of the target domain, with no target label.

The test is made first, and read only after `platform tune accurate` has returned its model.
"""

import time

import numpy as np

from lenstune.cluster.mocks import cached_mocks
from lenstune.imaging.resampling import conform
from lenstune.metrics.classification import accuracy, macro_auc
from lenstune.metrics.intervals import bootstrap
from lenstune.mocks.substructure.recipe import SubstructureRecipe
from lenstune.mocks.substructure.rings import substructure_order
from lenstune.networks.model import Model
from lenstune.storage.workspace import Workspace
from lenstune.workflows.tune import tune

TEST, TEST_SEED, UNLABELLED, UNLABELLED_SEED = 7500, 2021, 10_000, 1


def main():
    began, recipe = time.monotonic(), SubstructureRecipe.preset("paper", "target")
    test = cached_mocks(substructure_order(recipe, TEST, TEST_SEED), Workspace.at())
    target = cached_mocks(substructure_order(recipe, UNLABELLED, UNLABELLED_SEED), Workspace.at())
    search = tune("accurate", experiment="accurate-paper", target=target)
    print(search.twin, f"It expects an accuracy of {search.estimate}.", sep="\n")

    returned, labels = search.best, np.asarray(test.table["label"])
    parts = (test.pixels[at : at + 500] for at in range(0, TEST, 500))
    pixels = np.concatenate([conform(part, test.grid, returned.grid, "test") for part in parts])

    def report(title, probabilities):
        right, auc = (bootstrap(metric, labels, probabilities) for metric in (accuracy, macro_auc))
        print(f"{title}: accuracy {right}, AUC {auc}", flush=True)

    report(f"Returned, {returned.member_names[0]}, 8 orientations", returned.predict(pixels))
    for trial in search.folder.trials():
        model = Model.load(search.folder.model_folder(trial.name))
        report(f"{trial.name}, {trial.settings.method}, 1 orientation", model.predict(pixels))
    print(f"In all, {(time.monotonic() - began) / 60:.1f} minutes.")


if __name__ == "__main__":
    main()
