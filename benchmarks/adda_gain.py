"""ADDA's gain over a source-only model trained for as many steps: a plain CNN, with no zoom.

For each seed, one source model goes on for the same number of steps in two ways: with ADDA, at the
learning rate that the label-free score prefers, and with more labelled source mocks. Only then is
the target's test split read. Source models are kept in the workspace, so a second run reuses them.
"""

import argparse
from copy import deepcopy
from hashlib import sha256

import numpy as np
import torch

from lenstune.evaluation.held_out import held_out
from lenstune.metrics.classification import accuracy, macro_auc
from lenstune.mocks.substructure import SubstructureRecipe
from lenstune.networks.model import Model
from lenstune.searches.presets import adaptation_defaults, supervised_defaults
from lenstune.training.loop import new_model, train
from lenstune.training.substructure import SubstructureData
from lenstune.workflows.mocks import SIMULATOR_VERSION, cached_substructure
from lenstune.workspace import Workspace

RATES = (1e-5, 1e-4)
FURTHER_STEPS = 150
# ADDA also takes its batch statistics from the target. This shows how much that alone gives.
STATISTICS_ONLY = {"learning_rate": 1e-12, "steps": 40}


def trained(task, settings, start):
    *_, last = train(task, settings.changed({"evaluations": 1}), deepcopy(start))
    return last.model, last.figures


def contenders(task, seed, steps, noise):
    settings = supervised_defaults("substructure", "quick").changed(
        {"network": "plain", "steps": steps, "seed": seed, "augment.noise": noise}
    )
    key = sha256(f"{SIMULATOR_VERSION} {settings}".encode()).hexdigest()[:16]
    kept = Workspace.current().root / "benchmarks" / f"adda-source-{key}"
    if not kept.exists():
        trained(task, settings, new_model(task, settings))[0].save(kept)
    source = Model.load(kept)

    further = settings.changed(adaptation_defaults("quick"))
    further = further.changed({"steps": FURTHER_STEPS, "seed": seed + 1000})
    longer = further.changed({"learning_rate": 1e-4, "schedule": "one-cycle"})
    adda = further.changed({"method": "adda", "augment.noise": 0})
    adapted = {rate: trained(task, adda.changed({"learning_rate": rate}), source) for rate in RATES}
    scores = {rate: round(figures["objective"], 3) for rate, (_, figures) in adapted.items()}
    print(f"seed {seed}: label-free score by learning rate: {scores}")
    return {
        "source only": trained(task, longer, source)[0],
        "batch statistics only": trained(task, adda.changed(STATISTICS_ONLY), source)[0],
        "ADDA": max(adapted.values(), key=lambda pair: pair[1]["objective"])[0],
    }


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--seeds", type=int, nargs="+", default=[0, 1, 2])
    parser.add_argument("--steps", type=int, default=4000, help="of the source model")
    parser.add_argument("--noise", type=float, default=0, help="the paper has flips alone")
    options = parser.parse_args()
    torch.set_num_threads(1)

    recipe = SubstructureRecipe.preset("quick")
    source = cached_substructure(recipe, 4000, seed=101)
    target = cached_substructure(recipe.changed({"domain": "target"}), 20_000, seed=102)
    data = SubstructureData(recipe, source.path, target.path, validation=1500)
    task, gains = data.task(), []
    for seed in options.seeds:
        models, scores = contenders(task, seed, options.steps, options.noise), {}
        test = held_out(data, limit=3000).labelled["target"]
        for name, model in models.items():
            predicted = model.predict(test.pixels)
            scores[name] = 100 * accuracy(test.labels, predicted)
            auc = macro_auc(test.labels, predicted)
            print(f"seed {seed}: {name}: {scores[name]:.1f}%, AUC {auc:.3f}", flush=True)
        gains.append(scores["ADDA"] - scores["source only"])
    spread = np.std(gains, ddof=1) if len(gains) > 1 else np.nan
    print(f"Gain on {len(test.labels):,} target mocks: {np.mean(gains):.1f} ± {spread:.1f} points")


if __name__ == "__main__":
    main()
