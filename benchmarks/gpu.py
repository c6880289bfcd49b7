"""Does this machine's GPU give the CPU's answers, and how fast does it train and score?

It needs no network, Ray or MLflow, and ends with status 1 if a check fails. With no GPU it runs on
the CPU, where the checks show only that a computation repeats.
"""

import argparse
import os
import sys
from dataclasses import replace
from functools import cache, partial

import gpu_checks
import gpu_rates
import torch

from lenstune.cluster.mocks import make_mocks
from lenstune.ensemble.ensemble import Ensemble
from lenstune.ensemble.locations import built_in_names
from lenstune.networks.architectures import ARCHITECTURES
from lenstune.networks.devices import default_device, device_name
from lenstune.searches.planned import PlannedSearch, open_inputs
from lenstune.training.settings import METHODS

TIMED = [
    ("finder", "quick"),
    ("adda", "quick"),
    ("adamatch", "quick"),
    ("finder", "paper"),
    ("supervised", "paper"),
    ("adamatch", "paper"),
]


@cache
def first_trial(space, preset):
    """A built-in search's problem, on few stored mocks, and the settings of its first trial."""
    inputs = open_inputs(instrument="legacy", bands="g,r,z") if space == "finder" else None
    sizes = {"data.count": 240, "data.validation": 36}
    search = PlannedSearch.of(space, preset, None, sizes, inputs)
    plan, data = search.plan, search.data(partial(make_mocks, None))
    values = plan.first[0] if plan.first else {}
    source = values.get("source", next(iter(plan.bases)))
    settings = plan.trial_settings("first", values | {"source": source})
    if space == "finder":
        data = replace(data, target=data.hosts[0])
    return data.problem(), settings


def check(networks, methods):
    """Lenses are rare in a finder's target, which takes each method down another path."""
    problems = [first_trial(space, "smoke")[0] for space in ("adda", "finder")]
    passed = []
    print("\n| Network | Probabilities | With TF32 | Training | In | Waits |")
    print("|---|---|---|---|---|---|")
    for network in networks:
        found = gpu_checks.of_network(problems, network, methods)
        passed.append(found.passes)
        print(
            f"| `{network}` | {found.scoring:.0e} | {found.rounded:.0e} | {found.training:.2%} "
            f"| `{found.worst_method}` | {found.waits} |" + " FAILED" * (not found.passes)
        )
    for name in built_in_names():
        difference = gpu_checks.of_ensemble(Ensemble.load(name))
        passed.append(difference <= gpu_checks.SCORING)
        print(f"| `{name}` | {difference:.0e} | | | | |" + " FAILED" * (not passed[-1]))
    return all(passed)


def time_training(timed, seconds):
    print("\n| Stamps a second | Network | Batch | Bare | Fed | Unfed | Bare scoring | Scoring |")
    print("|---|---|---|---|---|---|---|---|")
    for space, preset in timed:
        problem, settings = first_trial(space, preset)
        bare, fed, unfed = gpu_rates.training(problem, settings, seconds)
        forward, scoring = gpu_rates.scoring(problem, settings, seconds)
        print(
            f"| `{space}`, `{preset}` | `{settings.network}` | {settings.batch_size} | {bare:,.0f} "
            f"| {fed:,.0f} ({fed / bare:.0%}) | {unfed:,.0f} ({unfed / bare:.0%}) "
            f"| {forward:,.0f} | {scoring:,.0f} ({scoring / forward:.0%}) |"
        )


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--networks", nargs="*", choices=ARCHITECTURES, default=list(ARCHITECTURES))
    parser.add_argument("--methods", nargs="+", choices=METHODS, default=list(METHODS))
    parser.add_argument("--presets", nargs="*", choices=["quick", "paper"], help="to time")
    parser.add_argument("--seconds", type=float, default=2, help="of each timing")
    options = parser.parse_args()
    os.environ["LENSTUNE_WORKERS"] = "0"
    torch.set_num_threads(1)
    device = default_device()
    print(f"torch {torch.__version__} on {device_name(device)}, with one core")
    passed = check(options.networks, options.methods)
    # One step at a paper's size takes a core up to a minute.
    presets = ["quick", "paper"] if device.type == "cuda" else ["quick"]
    presets = presets if options.presets is None else options.presets
    time_training([each for each in TIMED if each[1] in presets], options.seconds)
    sys.exit(not passed)


if __name__ == "__main__":
    main()
