"""The figures, curves and completeness of an ensemble and its members, as tables."""

from collections import defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from itertools import pairwise, product
from typing import Any

import numpy as np
from pandas import DataFrame

from lenstune.metrics import curves
from lenstune.metrics.calibration import BINS
from lenstune.metrics.curves import Threshold, count_hosts, found_shares

__all__ = [
    "ALL",
    "ENSEMBLE",
    "FIXED_RATES",
    "MAP",
    "NON_LENSES",
    "PROPERTIES",
    "LabelledPredictions",
    "area_row",
    "completeness_table",
    "ensemble_tables",
    "figure_row",
    "roc_rates",
    "too_few_negatives",
]

ENSEMBLE = "ensemble"
FIXED_RATES = (0.001, 0.01, 0.05, 0.1)
PROPERTIES = {
    "einstein_radius": "Einstein radius (arcsec)",
    "contrast": "Contrast (arc peak / galaxy peak)",
    "arc_snr": "Arc S/N",
}
ALL, NON_LENSES, MAP = "all lenses", "non-lenses", "einstein_radius and contrast"

_ROC_POINTS = 60
_PROPERTY_BINS = 6
_SNR_EDGES = np.array([5, 10, 15, 20, 30, 50, 100, 200])

type Rows = list[dict[str, Any]]
type Bin = tuple[dict[str, float], np.ndarray]


@dataclass(frozen=True)
class LabelledPredictions:
    """`models` holds each one's probabilities. Each `sought` class is set against all others."""

    classes: tuple[str, ...]
    sought: Sequence[int]
    labels: np.ndarray
    groups: np.ndarray | None
    models: Mapping[str, np.ndarray]


def ensemble_tables(
    judged: LabelledPredictions, rates: Sequence[float] = FIXED_RATES
) -> dict[str, DataFrame]:
    """`figures`, `roc`, `precision-recall` and `reliability`."""
    tables: dict[str, Rows] = defaultdict(list)
    for model, probabilities in judged.models.items():
        for label in judged.sought:
            for name, rows in _of_class(judged, probabilities[:, label], label, rates).items():
                tables[name] += [{"model": model, "class": judged.classes[label]} | r for r in rows]
        figures, bins = _of_all_classes(judged, probabilities)
        tables["figures"] += [{"model": model, "class": ""} | row for row in figures]
        tables["reliability"] += [{"model": model} | row for row in bins]
    return {name: DataFrame(rows) for name, rows in tables.items()}


def roc_rates(negatives: int, quoted: Sequence[float]) -> np.ndarray:
    """Where a ROC curve is drawn: from the least rate that can be measured, and at those quoted."""
    least = min(curves.LEAST_FALSE_POSITIVES / negatives, 1)
    return np.union1d(np.geomspace(least, 1, _ROC_POINTS), [r for r in quoted if r >= least])


def too_few_negatives(rate: float, negatives: int) -> str:
    """Why a rate cannot be quoted, or nothing if it can."""
    needed = curves.negatives_needed(rate)
    cause = f"needs {needed:,} independent negatives, and there are {negatives:,}"
    return cause * (negatives < needed)


def _with_interval(name: str, estimate: np.ndarray) -> dict[str, float]:
    return dict(zip((name, "low", "high"), estimate.tolist(), strict=True))


def _of_class(
    judged: LabelledPredictions, scores: np.ndarray, label: int, rates: Sequence[float]
) -> dict[str, Rows]:
    positive = judged.labels == label
    negatives = count_hosts(~positive, judged.groups)
    along = roc_rates(negatives, rates)
    found = curves.ranking(positive, scores, judged.groups, np.append(rates, along))

    figures = [area_row("auc", found.auc), area_row("average_precision", found.average_precision)]
    for place, rate in enumerate(rates):
        cause = too_few_negatives(rate, negatives)
        for name, values in (("recall", found.recall), ("threshold", found.threshold)):
            estimate = np.full(3, np.nan) if cause else values[:, place]
            figures.append(figure_row(name, estimate, rate, cause))
    return {
        "figures": figures,
        "roc": [
            {"false_positive_rate": rate} | _with_interval("recall", recall)
            for rate, recall in zip(along, found.recall.T[len(rates) :], strict=True)
        ],
        "precision-recall": [
            {"recall": round(recall, 2)} | _with_interval("precision", precision)
            for recall, precision in zip(curves.RECALLS, found.precision.T, strict=True)
        ],
    }


def _of_all_classes(judged: LabelledPredictions, probabilities: np.ndarray) -> tuple[Rows, Rows]:
    found = curves.reliability(judged.labels, probabilities, judged.groups)
    right = curves.share(probabilities.argmax(axis=1) == judged.labels, judged.groups)
    bins = [
        {"from": n / BINS, "to": (n + 1) / BINS, "stamps": found.counts[n]}
        | {"probability": found.stated[n]}
        | _with_interval("observed", found.observed[:, n])
        for n in np.flatnonzero(found.counts)
    ]
    return [figure_row("accuracy", right), figure_row("calibration_error", found.error)], bins


def figure_row(
    name: str, estimate: np.ndarray, rate: float = np.nan, note: str = ""
) -> dict[str, Any]:
    row = {"figure": name, "false_positive_rate": rate}
    return row | _with_interval("value", estimate) | {"note": note}


def area_row(name: str, estimate: np.ndarray) -> dict[str, Any]:
    note = "no interval: every resample gives this value" * bool(np.isnan(estimate[1]))
    return figure_row(name, estimate, note=note)


def completeness_table(
    is_lens: np.ndarray,
    models: Mapping[str, np.ndarray],
    groups: np.ndarray | None,
    properties: Mapping[str, np.ndarray],
    threshold: Threshold,
) -> DataFrame:
    """For each model's scores, a row for each bin that holds a stamp.

    `against` says what was binned. The share `found` of `NON_LENSES` is the false-positive rate.
    """
    along = {name: _bins(name, values, is_lens) for name, values in properties.items()}
    bins: list[tuple[str, dict[str, float], np.ndarray]] = [(ALL, {}, is_lens)]
    bins += [(NON_LENSES, {}, ~is_lens)]
    bins += [(name, ends, inside) for name, each in along.items() for ends, inside in each]
    pairs = product(along.get("einstein_radius", []), along.get("contrast", []))
    bins += [(MAP, one[0] | other[0], one[1] & other[1]) for one, other in pairs]
    bins = [each for each in bins if each[2].any()]
    blank = {f"{name}_{end}": np.nan for name in along for end in ("from", "to")}

    rows, masks = [], np.array([inside for _, _, inside in bins])
    for model, scores in models.items():
        shares = found_shares(is_lens, scores, groups, threshold, masks)
        rows += [
            {"model": model, "threshold": threshold.among(scores[~is_lens]), "against": against}
            | blank
            | ends
            | {"stamps": inside.sum(), "hosts": count_hosts(inside, groups)}
            | _with_interval("found", share)
            for (against, ends, inside), share in zip(bins, shares.T, strict=True)
        ]
    return DataFrame(rows)


def _bins(name: str, values: np.ndarray, is_lens: np.ndarray) -> list[Bin]:
    """A bin holds its lower edge, and the last its upper edge too."""
    if not (known := is_lens & np.isfinite(values)).any():
        return []
    least, most = values[known].min(), values[known].max()
    spaced = np.geomspace if name == "einstein_radius" and least > 0 else np.linspace
    inner = np.unique(
        [float(f"{edge:.2g}") for edge in spaced(least, most, _PROPERTY_BINS + 1)[1:-1]]
    )
    inner = _SNR_EDGES if name == "arc_snr" else inner
    inner = inner[(least < inner) & (inner < most)]
    places = np.digitize(values, inner)
    return [
        ({f"{name}_from": low, f"{name}_to": high}, known & (places == place))
        for place, (low, high) in enumerate(pairwise([least, *inner, most]))
    ]
