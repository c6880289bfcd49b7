"""Is a lens that a finder trained on as a non-lens found as often as any other?

python benchmarks/hidden_lenses.py FOLDER. For each seed it makes a synthetic survey, trains on a
sample of it, lenses and all, and scores the whole survey with cross-fitting and without.
"""

import argparse
import os
from pathlib import Path

import numpy as np
from scipy.stats import binomtest

from lenstune.cluster.mocks import make_survey
from lenstune.mocks.finder.orders import finder_recipe
from lenstune.workflows.cutouts import cutouts
from lenstune.workflows.score import score
from lenstune.workflows.tune import tune

SPACE = str(Path(__file__).with_name("plain_finder.yaml"))
GALAXIES, HOSTS, LENS_FRACTION, RATES = 3000, 400, 0.1, (0.05, 0.01)


def found(folder, seed):
    """For each rate and each group of galaxies: which of them pass the threshold."""
    survey = folder / "survey"
    make_survey(survey, finder_recipe("quick", "kids", ("r",)), GALAXIES, seed, LENS_FRACTION)
    files = survey / "catalogue.fits", str(survey / "images")
    hosts = cutouts(*files, folder / "hosts", sample=HOSTS)
    changes = {"trials": 1, "seed": seed}
    search = tune(SPACE, experiment=folder.name, settings=changes, hosts=hosts)
    finder, tables = search.ensemble(), []
    for number, ensemble in enumerate([finder, finder.with_folds([]), *finder.folds]):
        ensemble.save(folder / "ensemble")
        table = score(folder / "ensemble", *files, folder / f"{number}.fits")
        tables.append(table[np.argsort(table["ID"])])
    fitted, plain, *folds = (np.ma.filled(table["score"], 0) for table in tables)
    lens, host = (np.asarray(tables[0][key], bool) for key in ("is_lens", "training_host"))
    by_folds = np.choose(np.arange(len(lens)) % len(folds), folds)
    groups = {
        "lenses among the hosts, not cross-fitted": plain[lens & host],
        "lenses among the hosts": fitted[lens & host],
        "other lenses": fitted[lens & ~host],
        "other lenses, scored by a fold": by_folds[lens & ~host],
        "non-lenses among the hosts": fitted[~lens & host],
    }
    for rate in RATES:
        threshold = np.quantile(fitted[~lens & ~host], 1 - rate)
        for name, scores in groups.items():
            yield f"At {rate:.0%} false positives, {name}", scores > threshold


def share(passed):
    low, high = binomtest(passed.sum(), len(passed)).proportion_ci(method="wilson")
    return f"{passed.mean():.1%} ({low:.1%}–{high:.1%}) of {len(passed):,}"


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path)
    parser.add_argument("--seeds", type=int, default=5)
    options = parser.parse_args()
    os.environ |= {"LENSTUNE_HOME": str(options.folder / "home"), "LENSTUNE_WORKERS": "0"}
    runs = [dict(found(options.folder / f"seed-{n}", n)) for n in range(1, options.seeds + 1)]
    for name in runs[0]:
        print(f"{name}: {share(np.concatenate([run[name] for run in runs]))}")


if __name__ == "__main__":
    main()
