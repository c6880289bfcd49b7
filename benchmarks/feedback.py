"""Does one round of feedback halve the false positives on a fresh survey, at equal recall?

The first finder knows only LRGs, as in a first search. It scores a synthetic survey in which 40% of
the non-lenses are contaminants, and the truth grades its top candidates. The next finders learn
with the rejected ones as negatives, or with as many random non-lenses of that survey. All share
their hosts, arcs, seed and settings, and are judged on a second survey. Each is the first trial of
`platform tune finder`, shortened, and trained in this process.

As in Petrillo et al., the surveys' lenses lie on LRGs, and negatives are never given an arc. One
more finder puts arcs on the rejects too, as `platform tune finder` does unless told otherwise.
Intervals are of 95%, from resampling the second survey, threshold included. They leave out the
luck of training, which other values of `--seed` show.
"""

import argparse
import os
from pathlib import Path

import numpy as np
from astropy.table import Table

from lenstune.cluster.mocks import make_survey
from lenstune.cluster.runner import prepared
from lenstune.ensemble.ensemble import save_ensemble
from lenstune.metrics.intervals import resamples
from lenstune.mocks.finder.orders import finder_recipe
from lenstune.review.grading.store import GradeStore, Mark, store_beside
from lenstune.searches.planned import PlannedSearch
from lenstune.stamps.stamp_set import StampSet
from lenstune.tasks.inputs import Inputs
from lenstune.training import loop
from lenstune.workflows.cutouts import cutouts
from lenstune.workflows.grades import grades
from lenstune.workflows.score import score

SPACE = str(Path(__file__).with_name("plain_finder.yaml"))
RECALLS = (0.7, 0.8, 0.9)
FULL = {"hosts": 1500, "searched": 3000, "graded": 500, "fresh": 5000, "steps": 800, "arcs": 4000}
TINY = {"hosts": 400, "searched": 400, "graded": 130, "fresh": 100, "steps": 10, "arcs": 100}


def survey(folder, count, seed, lens_fraction):
    # The faintest arcs are those of the quick preset's training.
    changes = {"contaminants.lens": 0, "min_arc_snr": 25}
    recipe = finder_recipe("quick", "kids", ("r",)).changed(changes)
    make_survey(folder, recipe, count, seed, lens_fraction)
    return folder / "catalogue.fits", str(folder / "images")


def train_finder(output, changes, inputs):
    search = PlannedSearch.of(SPACE, "quick", None, changes, inputs)
    settings, task = (
        search.plan.trial_settings("first", search.plan.first[0]),
        prepared(search).problem(),
    )
    *_, last = loop.train(task, settings, loop.new_model(task, settings))
    save_ensemble(output, {"only": last.model})
    return output


def rejects(scores, count, output):
    """The truth grades the top of the list, and `platform grades` makes the negatives."""
    top = Table.read(scores)[:count]
    marks = [Mark(row["RA"], row["DEC"], "Yes" if row["is_lens"] else "No") for row in top]
    GradeStore.open(store_beside(scores), create=True).record("truth", "all", marks)
    grades(scores, scores.with_name("grades.fits"), negatives=output)
    return StampSet.open(output)


def false_positives(labels, scores, recall):
    threshold = np.quantile(scores[labels], 1 - recall, method="lower")
    return np.sum(scores[~labels] >= threshold)


def report(labels, scores):
    draws = [np.arange(len(labels)), *resamples(labels, draws=1000)]

    def told(values, digits):
        low, high = np.percentile(values[1:], [2.5, 97.5], method="nearest")
        return f"{values[0]:.{digits}f} ({low:.{digits}f}–{high:.{digits}f})"

    print(f"\nFalse positives among {np.sum(~labels):,} non-lenses, with {labels.sum():,} lenses:")
    print("| Recall | Negatives | False positives | Over None | Over Random |")
    print("|---" * 5 + "|")
    for recall in RECALLS:
        counts = {
            name: np.array([false_positives(labels[rows], score[rows], recall) for rows in draws])
            for name, score in scores.items()
        }
        for name, count in counts.items():
            with np.errstate(divide="ignore", invalid="ignore"):
                bases = counts["None"], counts["Random"]
                ratios = [told(np.where(count == base, 1, count / base), 2) for base in bases]
            print(f"| {recall:.0%} | {name} | {told(count, 0)} | {' | '.join(ratios)} |")


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path, help="a new one, for about 700 MB")
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--tiny", action="store_true", help="only to see that it runs")
    options = parser.parse_args()
    folder, seed, size = options.folder.resolve(), options.seed, TINY if options.tiny else FULL
    folder.mkdir(parents=True)
    os.environ |= {"LENSTUNE_HOME": str(folder / "home"), "LENSTUNE_WORKERS": "0"}

    galaxies = size["hosts"] + size["searched"]
    catalogue, images = survey(folder / "first", galaxies, 2 * seed + 1, 0.02)
    fresh = survey(folder / "fresh", size["fresh"], 2 * seed + 2, 0.1)
    # Hosts come from a part of the survey that is not searched, so none can become a negative.
    lrgs = f"ID < {size['hosts']} and kind == 'lrg' and is_lens == 0"
    hosts = cutouts(catalogue, images, folder / "hosts", where=lrgs)
    Table.read(catalogue)[size["hosts"] :].write(searched := folder / "searched.fits")

    def finder(name, *negatives, arcs_on_negatives=False):
        changes = {"steps": size["steps"], "evaluations": 1, "seed": seed}
        changes |= {"data.count": size["arcs"], "data.validation": 12}
        changes |= {} if arcs_on_negatives else {"mocks.contaminants.lens": 0}
        trained = train_finder(folder / f"finder-{name}", changes, Inputs((hosts,), negatives))
        table = score(trained, *fresh, folder / f"fresh-{name}.fits")
        table.sort("ID")
        return np.ma.filled(table["score"], 0)

    first = finder("first")
    score(folder / "finder-first", searched, images, folder / "scores.fits")
    rejected = rejects(folder / "scores.fits", size["graded"], folder / "rejects")
    random = cutouts(
        searched, images, folder / "random", where="is_lens == 0", sample=len(rejected), seed=seed
    )
    scores = {
        "None": first,
        "Rejects": finder("rejects", rejected),
        "Random": finder("random", random),
        "Rejects, with arcs on them too": finder("both", rejected, arcs_on_negatives=True),
    }

    kinds = Table.read(catalogue)["kind"]
    for name, stamps in {"Rejects": rejected, "Random": random}.items():
        share = np.mean(kinds[np.asarray(stamps.table["id"]).astype(int)] != "lrg")
        print(f"{name}: {len(stamps):,} negatives, {share:.0%} of them contaminants.")
    report(np.asarray(Table.read(fresh[0])["is_lens"]), scores)


if __name__ == "__main__":
    main()
