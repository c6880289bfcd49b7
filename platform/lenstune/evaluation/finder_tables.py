"""The figures of several finders on the same stamps, and their differences."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from itertools import combinations
from typing import Any

import numpy as np
from pandas import DataFrame
from scipy.stats import rankdata

from lenstune.evaluation.ensemble_tables import area_row, figure_row, roc_rates, too_few_negatives
from lenstune.metrics import curves
from lenstune.metrics.classification import allowed_false_positives
from lenstune.metrics.paired import auc_difference, recall_difference

__all__ = ["FinderScores", "finder_tables"]

type Rows = Iterator[dict[str, Any]]


@dataclass(frozen=True)
class FinderScores:
    """One score a stamp, in the finder's own units. A stamp with NaN ranks last."""

    scores: np.ndarray
    lens_is_low: bool = False

    @property
    def ranks(self) -> np.ndarray:
        """From 1, for the least like a lens, or 0 for no score. Equal scores share a rank."""
        signed = -self.scores if self.lens_is_low else self.scores
        return np.nan_to_num(rankdata(signed, "dense", nan_policy="omit"))


@dataclass(frozen=True)
class _Ranked:
    finder: FinderScores
    ranks: np.ndarray
    ranking: curves.Ranking

    def found(self, place: int) -> np.ndarray:
        return self.ranks > self.ranking.threshold[0, place]


def finder_tables(
    finders: Mapping[str, FinderScores],
    is_lens: np.ndarray,
    groups: np.ndarray | None,
    rates: Sequence[float],
) -> dict[str, DataFrame]:
    """`figures`, `differences` and `roc`."""
    negatives = curves.count_hosts(~is_lens, groups)
    along, ranked = roc_rates(negatives, rates), {}
    for name, finder in finders.items():
        ranks = finder.ranks
        ranking = curves.ranking(is_lens, ranks, groups, np.append(rates, along))
        ranked[name] = _Ranked(finder, ranks, ranking)
    lacking = {rate: too_few_negatives(rate, negatives) for rate in rates}
    figures = [
        {"finder": name} | row
        for name, each in ranked.items()
        for row in _figures(each, is_lens, lacking)
    ]
    differences = [
        {"finder": one, "minus": other} | row
        for one, other in combinations(ranked, 2)
        for row in _differences(ranked[one], ranked[other], is_lens, lacking)
    ]
    roc = [
        (name, rate, *recall)
        for name, each in ranked.items()
        for rate, recall in zip(along, each.ranking.recall.T[len(rates) :], strict=True)
    ]
    return {
        "figures": DataFrame(figures),
        "differences": DataFrame(
            differences, columns=["finder", "minus", *figure_row("", np.zeros(3))]
        ),
        "roc": DataFrame(roc, columns=["finder", "false_positive_rate", "recall", "low", "high"]),
    }


def _figures(ranked: _Ranked, is_lens: np.ndarray, lacking: Mapping[float, str]) -> Rows:
    ranking = ranked.ranking
    for name, area in (("auc", ranking.auc), ("average_precision", ranking.average_precision)):
        yield area_row(name, area) | {"threshold": np.nan, "false_positives": np.nan}
    for place, (rate, cause) in enumerate(lacking.items()):
        if cause:
            yield figure_row("recall", np.full(3, np.nan), rate, cause)
            continue
        passed = np.sum(ranked.found(place) & ~is_lens)
        allowed = allowed_false_positives(int(np.sum(~is_lens)), rate)
        note = f"scores tie at the threshold, so {passed:,} non-lenses pass and not {allowed:,}"
        threshold = ranked.finder.scores[ranked.ranks == ranking.threshold[0, place]][0]
        row = figure_row("recall", ranking.recall[:, place], rate, note * bool(passed < allowed))
        yield row | {"threshold": threshold, "false_positives": passed}


def _differences(
    one: _Ranked, other: _Ranked, is_lens: np.ndarray, lacking: Mapping[float, str]
) -> Rows:
    yield area_row("auc", auc_difference(one.ranking, other.ranking))
    draws = one.ranking.recall_draws - other.ranking.recall_draws
    for place, (rate, cause) in enumerate(lacking.items()):
        gain = recall_difference(draws[:, place], *(r.found(place)[is_lens] for r in (one, other)))
        yield figure_row("recall", np.full(3, np.nan) if cause else gain, rate, cause)
