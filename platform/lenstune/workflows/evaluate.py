"""Judging an ensemble and its members, or several finders side by side, on labelled stamps."""

from collections.abc import Sequence
from pathlib import Path

import numpy as np

from lenstune.catalogues.per_table import PerTable
from lenstune.ensemble.ensemble import Ensemble
from lenstune.errors import UserError
from lenstune.evaluation.ensemble_evaluation import Evaluation
from lenstune.evaluation.ensemble_tables import FIXED_RATES
from lenstune.evaluation.fair_rows import SplitOrAll
from lenstune.evaluation.finder_comparison import FinderComparison
from lenstune.evaluation.other_scores import TableOptions
from lenstune.evaluation.rivals import Finders, is_one_ensemble, named_finders
from lenstune.stamps.stamp_set import StampSet, StampSetLike

__all__ = ["evaluate"]

DEFAULT_THRESHOLD = 0.5


def evaluate(
    ensemble: Finders,
    stamps: StampSetLike,
    output: str | Path | None = None,
    *,
    split: SplitOrAll = "test",
    threshold: float | None = None,
    false_positive_rate: float | Sequence[float] | None = None,
    score_column: PerTable = None,
    lens_is: PerTable = None,
    missing: PerTable = None,
    match: PerTable = None,
    id_column: PerTable = None,
    ra_column: PerTable = None,
    dec_column: PerTable = None,
    trained_column: PerTable = None,
) -> Evaluation | FinderComparison:
    """Judge finders on labelled stamps, less the galaxies that any of them has seen.

    Returns the `figures` with their 95% intervals and the `predictions`, as DataFrames, the `notes`
    on what they rest on, and `plots`. With an `output`, they are also written to that folder.

    ensemble: one ensemble, which is judged with its members. Or a list, or a dict by name, of
        finders and of tables of other tools' scores. Those also give `differences` and `latex`.
    split: the stamps to use. "all" is for a set that no search has seen.
    threshold: the score above which one finder alone calls a lens. By default, 0.5.
    false_positive_rate: the shares at which to give the recall. By default, 0.001 to 0.1.

    The rest are for tables. With several tables, give a dict by their names.
    lens_is: "high" or "low", for the end of the scores at which the lenses are.
    missing: "lowest" ranks the stamps with no score last. "drop" leaves them out for every finder.
    match: "id" or "position". By default the IDs, unless none agrees or the positions belie them.
    trained_column: true for the rows that the tool trained on, which no finder is then judged on.
    """
    options = {name: value for name, value in locals().items() if name in TableOptions.model_fields}
    given = FIXED_RATES if false_positive_rate is None else false_positive_rate
    rates = np.unique(given).tolist()
    if wrong := [rate for rate in rates if not 0 < rate < 1]:
        raise UserError(f"--false-positive-rate is a share between 0 and 1, not {wrong[0]:g}.")
    result: Evaluation | FinderComparison
    if is_one_ensemble(ensemble) and not any(options.values()):
        Evaluation.check_output(output)
        ensemble, stamps = Ensemble.load(ensemble), StampSet.open(stamps)
        if ensemble.finds_lenses:
            threshold = DEFAULT_THRESHOLD if threshold is None else threshold
            if not 0 <= threshold <= 1:
                raise UserError(f"--threshold is a score from 0 to 1, not {threshold:g}.")
        elif threshold is not None:
            name = ensemble.source or "this ensemble"
            raise UserError(f"--threshold is for finders, and {name} classifies {ensemble.task}.")
        result = Evaluation.measure(ensemble, stamps, split, threshold, rates)
    else:
        if threshold is not None:
            raise UserError(
                "--threshold is for one ensemble alone, as one score means different things to "
                "different finders. They are compared at each --false-positive-rate."
            )
        FinderComparison.check_output(output)
        finders = named_finders(ensemble, options)
        result = FinderComparison.measure(finders, StampSet.open(stamps), split, rates)
    return result if output is None else result.save(output)
