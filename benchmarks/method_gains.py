"""What each of the paper's methods gains on the paper's shift, beside its control.

The source models have no zoom and no added noise. A control takes the same steps on the same views
with the target's loss off, so it still has the target's batch statistics. That is all that is left
of ADDA. Every model is tested on the same 10,000 stamps. Finished ones are kept in the workspace.
"""

import argparse
from collections import defaultdict
from dataclasses import replace
from functools import partial

from shifts import Shifted, hits, mean_and_range, stored

from lenstune.cluster.runner import prepared
from lenstune.networks.model import Model
from lenstune.searches.planned import PlannedSearch, open_inputs
from lenstune.storage.workspace import Workspace
from lenstune.training.loop import new_model, train

STAMPS = 10_000
SOURCE = {"steps": 3000, "evaluations": 1, "augment.noise": 0}
FURTHER = {"steps": 750, "curriculum": 1, "learning_rate": 2e-3}
ADAMATCH = {"method": "adamatch", "steps": 400, "batch_size": 16, "strong.rotation": 180}
SELF_ENSEMBLE = {
    "method": "self-ensemble",
    "strong": {"rotation": 180, "zoom": 1.25, "noise": 2.0},
    "confidence_threshold": 0.6,
    "consistency_weight": 10,
}
ROWS = {
    "target labels": {},
    "zoom": {"augment": {"zoom": 1.2, "shrink": 1.25}},
    "batch statistics": {"method": "batch-norm", "steps": 100},
    "ADDA": {"method": "adda", "learning_rate": 2e-4, "batch_size": 64},
    "AdaMatch": ADAMATCH,
    "AdaMatch's control": ADAMATCH | {"target_loss": False},
    "Self-Ensemble": SELF_ENSEMBLE,
    "Self-Ensemble's control": SELF_ENSEMBLE | {"target_loss": False},
}
CONTROLS = {
    "target labels": "unadapted",
    "ADDA": "batch statistics",
    "AdaMatch": "AdaMatch's control",
    "Self-Ensemble": "Self-Ensemble's control",
}


def accuracies(network, seed):
    inputs = open_inputs(target=stored("paper", STAMPS, 100 + seed))
    planned, test = PlannedSearch.of("adda", inputs=inputs), stored("paper", STAMPS, 200)
    data, folder = prepared(planned), Workspace.at().root / "method-gains" / f"{network}-{seed}"
    source = planned.task.defaults("quick").changed(SOURCE | {"network": network, "seed": seed})

    def tested(name, settings, data, start=None):
        if not (folder / name).is_dir():
            problem = data.problem()
            model = Model.load(folder / start) if start else new_model(problem, settings)
            (last,) = train(problem, settings, model)
            last.model.save(folder / name)
        return hits(Model.load(folder / name).predict, test).mean()

    found = {"unadapted": tested("unadapted", source, data)}
    for name, changes in ROWS.items():
        settings = source.changed(FURTHER | changes | {"seed": 1000 + seed})
        labelled = replace(data, fresh=partial(Shifted, "paper", 0))
        found[name] = tested(name, settings, labelled if "labels" in name else data, "unadapted")
    return found


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--networks", nargs="+", default=["plain", "d4"])
    parser.add_argument("--seeds", nargs="+", type=int, default=[0, 1, 2])
    arguments = parser.parse_args()
    for network in arguments.networks:
        rows = defaultdict(list)
        for seed in arguments.seeds:
            found = accuracies(network, seed)
            gap = found["target labels"] - found["unadapted"]
            for name, value in found.items():
                rows[name].append(value)
                rows[f"{name}: gap closed, %"].append(100 * (value - found["unadapted"]) / gap)
                if control := CONTROLS.get(name):
                    rows[f"{name}: gain over {control}"].append(value - found[control])
        print(
            network, *(f"  {k}: {mean_and_range(v)}" for k, v in rows.items()), sep="\n", flush=True
        )


if __name__ == "__main__":
    main()
