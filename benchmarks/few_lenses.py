"""What `platform finetune` gains from 30 real lenses, beside a new network on the same 30.

Each draw takes them from the training pictures, with all the training red galaxies as non-lenses.
The new network has the first member's settings, and learns from those stamps alone.
"""

import argparse
import time
from collections import defaultdict

import numpy as np
from legacy_lenses import RATE, with_arcs
from legacy_pictures import like, pictures
from shifts import mean_and_range

import lenstune as lt
from lenstune.ensemble.calibration import log_odds
from lenstune.imaging.resampling import conform
from lenstune.methods.method import Shares
from lenstune.metrics.classification import threshold_at
from lenstune.training.loop import new_model, train
from lenstune.training.problem import Labelled
from lenstune.training.settings import TrainingSettings

LENSES, STEPS = 30, 600


class OnlyRealStamps:
    name, classes, encoding, shares = "finder", ("non-lens", "lens"), "linear", Shares.even(2)

    def __init__(self, grid, *sets):
        self.grid, self.pixels = grid, [conform(s.pixels[:], s.grid, grid, "") for s in sets]

    def batch(self, size, rng, strength, like_target):
        halves = [rng.choice(each, size // 2) for each in self.pixels]
        return Labelled(np.concatenate(halves), np.repeat([0, 1], size // 2))


def new_network(start, galaxies, lenses):
    settings = TrainingSettings.parse(start.members[0].card.origin["settings"], "The finder")
    problem = OnlyRealStamps(start.grid, galaxies, lenses)
    settings = settings.changed({"steps": STEPS, "evaluations": 1})
    (last,) = train(problem, settings, new_model(problem, settings))
    return lt.Ensemble.of({"new": last.model})


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("ensemble")
    parser.add_argument("--draws", nargs="+", type=int, default=[0, 1, 2])
    parser.add_argument("--split", choices=["train", "test"], default="train")
    arguments = parser.parse_args()
    start, figures = lt.Ensemble.load(arguments.ensemble), defaultdict(list)
    known, galaxies = pictures("train", "lens"), pictures("train", "red-galaxy")
    judged, red = (pictures(arguments.split, kind) for kind in ("lens", "red-galaxy"))
    injected = with_arcs(red)
    for draw in arguments.draws:
        rows = np.random.default_rng(draw).choice(len(known), LENSES, replace=False)
        lenses, began = like(known, known.pixels[rows], rows), time.monotonic()
        tuned = lt.finetune(start, lenses=lenses, negatives=galaxies).ensemble()
        figures["minutes"].append((time.monotonic() - began) / 60)
        finders = {"before": start, "fine-tuned": tuned}
        if arguments.split == "test":
            finders["a new network"] = new_network(start, galaxies, lenses)
        unseen = ~np.isin(np.arange(len(judged)), rows if arguments.split == "train" else [])
        for name, finder in finders.items():
            real, others, arcs = (log_odds(finder.predict(s)) for s in (judged, red, injected))
            threshold = threshold_at(others, RATE)
            figures[f"{name}: lenses, %"].append(100 * np.mean(real[unseen] > threshold))
            figures[f"{name}: injected arcs, %"].append(100 * np.mean(arcs > threshold))
    print(*(f"{name}: {mean_and_range(values)}" for name, values in figures.items()), sep="\n")


if __name__ == "__main__":
    main()
