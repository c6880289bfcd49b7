"""What a finder makes of real lenses and real galaxies from the Legacy Surveys.

The threshold is the score that 5% of the red galaxies pass. With `--split train`, the finder's
folds score the galaxies that it trained on. `--split test` is for frozen finders only.
"""

import argparse
from functools import partial

import numpy as np
from legacy_pictures import KINDS, SCALE, like, pictures
from sklearn.model_selection import StratifiedKFold

import lenstune as lt
from lenstune.ensemble.calibration import log_odds
from lenstune.evaluation.arc_blind import arc_blind_probabilities, arc_blind_traits
from lenstune.metrics.classification import macro_auc, recall_at_false_positive_rate, threshold_at
from lenstune.metrics.intervals import bootstrap, proportion
from lenstune.mocks.finder.arcs import ArcMocks
from lenstune.mocks.finder.composition import add_light
from lenstune.mocks.finder.distant import moved_away
from lenstune.mocks.finder.host_pool import Hosts
from lenstune.mocks.finder.orders import finder_recipe
from lenstune.mocks.finder.sky_noise import sky_noise
from lenstune.mocks.priors import Stream

RATE, SEEING = 0.05, np.array([1.3, 1.2, 1.1])
RECALL = partial(recall_at_false_positive_rate, rate=RATE)


def report(title, lenses, galaxies, south):
    """From the probabilities of both sets. `south` marks their rows, one set after the other."""
    labels, both = np.repeat([1, 0], [len(lenses), len(galaxies)]), np.vstack([lenses, galaxies])
    for region, rows in (("all", slice(None)), ("south", south)):
        auc, recall = (bootstrap(each, labels[rows], both[rows]) for each in (macro_auc, RECALL))
        print(f"{title}, {region}: AUC {auc}, recall {recall}")


def without_arcs(split):
    """The baseline's probabilities for the lenses and then the red galaxies."""

    def labelled(split):
        sets = [pictures(split, kind).pixels[:] for kind in KINDS[:2]]
        labels = np.repeat([1, 0], list(map(len, sets)))
        return arc_blind_traits(np.concatenate(sets)[..., 16:-16, 16:-16], SCALE), labels

    traits, labels = labelled("train")
    if split == "test":
        return arc_blind_probabilities(traits, labels, labelled("test")[0])
    found = np.empty((len(labels), 2))
    for seen, unseen in StratifiedKFold(5).split(traits, labels):
        found[unseen] = arc_blind_probabilities(traits[seen], labels[seen], traits[unseen])
    return found


def with_arcs(galaxies):
    """Two arcs for each, from the plain priors, of which those above an S/N of 20 are kept."""
    recipe = finder_recipe("quick", "legacy", galaxies.grid.bands)
    recipe = recipe.changed({"grid": galaxies.grid.model_dump(), "neighbours.density": 0})
    mocks, rng = ArcMocks(recipe, 0, Stream.SURVEY_ARCS), np.random.default_rng(0)
    rows = np.tile(np.arange(len(galaxies)), 2)
    pixels, ones = galaxies.pixels[rows], np.ones(len(rows), bool)
    hosts = Hosts(pixels, SEEING * ones[:, None], sky_noise(pixels, SCALE).clip(min=1e-6))
    arcs, colours, _ = zip(*map(mocks.one, range(len(rows))), strict=True)
    colours = np.concatenate(colours)
    kept = (
        add_light(recipe, hosts, ones, np.concatenate(arcs), colours, colours, rng)["arc_snr"] > 20
    )
    return like(galaxies, pixels[kept], rows[kept])


def further(galaxies):
    """At 3 to 6 times their distance, which gives them the lenses' size and brightness."""
    rng, grid = np.random.default_rng(0), galaxies.grid
    moved = [
        moved_away(stamp, grid, grid, rng.uniform(3, 6), SEEING, sky_noise(stamp, SCALE), rng)
        for stamp in galaxies.pixels[:]
    ]
    return like(galaxies, np.array(moved))


def spoilt(stamps):
    """Each artefact is drawn here afresh, and not by the code that made the training stamps."""
    rng, pixels = np.random.default_rng(0), stamps.pixels[:]
    noise = sky_noise(pixels, SCALE)[..., None, None]
    axis = (np.arange(stamps.grid.size) - (stamps.grid.size - 1) / 2) * SCALE
    angle = rng.uniform(0, 2 * np.pi, (len(pixels), 1, 1, 1))
    x, y = axis * np.cos(angle) + axis[:, None] * np.sin(angle), np.hypot(axis, axis[:, None])
    band = np.eye(3)[rng.integers(3, size=len(pixels))][..., None, None]
    line = np.exp(-0.5 * ((x - rng.uniform(0, 8, angle.shape)) / 0.6) ** 2)
    added = {"a 10σ trail": 10 * noise * band * line, "a 5σ gradient": 5 * noise * x / axis[-1]}
    for distance in (3, 5):
        star = (1 + (y**2 - 2 * x * distance + distance**2) / 1.3**2) ** -3.5
        flux = 10 ** (0.4 * (22.5 - np.array([19.7, 19, 18.6])))[:, None, None]
        added[f"a star of r = 19 at {distance}″"] = flux * star / star.sum((2, 3), keepdims=True)
    return {name: like(stamps, np.float32(pixels + light)) for name, light in added.items()}


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("ensemble")
    parser.add_argument("--split", choices=["train", "test"], default="train")
    arguments = parser.parse_args()
    finder = lt.Ensemble.load(arguments.ensemble)
    lenses, red, bright = (pictures(arguments.split, kind) for kind in KINDS)
    south = np.concatenate([each.table["north"] == 0 for each in (lenses, red)])

    found, others = finder.predict(lenses), finder.predict(red)
    report("The finder", found, others, south)
    report("No arc in view", *np.split(without_arcs(arguments.split), [len(lenses)]), south)
    if arguments.split == "test":
        members = (finder.predict_members(each) for each in (lenses, red))
        for name, *own in zip(finder.member_names, *members, strict=True):
            report(name, *own, south)

    def passing(stamps):
        return proportion(log_odds(finder.predict(stamps)) > threshold)

    threshold = threshold_at(log_odds(others), RATE)
    print(f"The threshold is a score of {threshold_at(others[:, 1], RATE):.3f}. Above it:")
    print(f"  bright galaxies: {passing(bright)}, and moved away: {passing(further(bright))}")
    print(f"  arcs injected on the red galaxies: {passing(with_arcs(red))}")
    for (name, own), theirs in zip(spoilt(lenses).items(), spoilt(red).values(), strict=True):
        print(f"  with {name}: lenses {passing(own)}, red galaxies {passing(theirs)}")


if __name__ == "__main__":
    main()
