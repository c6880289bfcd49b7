"""The list's purity and completeness, the graders' agreement, and the mocks that they found."""

from collections.abc import Sequence
from decimal import ROUND_CEILING, Decimal
from itertools import combinations, count, pairwise, product

import numpy as np
from scipy.stats import mannwhitneyu

from lenstune.metrics.intervals import Estimate, proportion
from lenstune.review.grading.ballots import ABSENT, NO, RULES, Ballots, is_lens
from lenstune.review.grading.deck import subject_key
from lenstune.review.grading.marks import StoredMark
from lenstune.settings import Settings

__all__ = [
    "AboveThreshold",
    "Agreement",
    "MockRecovery",
    "agreements",
    "is_uneven",
    "mock_recovery",
    "selections",
    "whole_selections",
]

MAX_THRESHOLDS = 60
_DRAWS = 2000
# How often a list that was graded in a random order is taken for one that was not.
_FALSE_ALARMS = 0.001
_ARC_SNR = (0, 25, 50, 100, np.inf)


class AboveThreshold(Settings):
    """The `objects` with a score above `threshold`, of which `graded` have a verdict.

    `purity` is the share of lenses among those. `completeness` and `false_positive_rate` are their
    shares of all the graded lenses and non-lenses, so neither knows of lenses that nobody saw.
    `kept` of the objects were kept in the grid, and have no grade. `unsettled` of the graded
    ones could yet get the other verdict, once those who kept them have graded them.
    """

    threshold: float
    objects: int
    graded: int
    lenses: int
    false_positives: int
    purity: Estimate
    completeness: Estimate | None
    false_positive_rate: Estimate | None
    kept: int = 0
    unsettled: int = 0


def _share(hits: np.ndarray) -> Estimate | None:
    return proportion(hits) if len(hits) else None


def _share_with_kept(lens: np.ndarray, kept: int, unsettled: np.ndarray) -> Estimate:
    """The share of lenses, in an interval from none of the `kept` objects being one to all.

    What was kept in the grid and has no grade is the likelier lens, so it is no random gap.
    The verdicts that are marked as `unsettled` may go either way too.
    """
    least, most = (
        proportion(np.append(np.where(unsettled, each, lens), np.full(kept, each)))
        for each in (False, True)
    )
    return Estimate(float(lens.mean()), least.low, most.high)


def selections(
    score: np.ndarray,
    lens: np.ndarray,
    catalogue: np.ndarray,
    kept: Sequence[float] = (),
    unsettled: np.ndarray | bool = False,
) -> list[AboveThreshold]:
    """From the highest threshold down to one that takes in every graded object that has a score.

    `score` and `lens` are those of the graded objects, and `catalogue` has every object's score.
    `kept` has the scores of the objects that were kept in the grid, and have no grade.
    `unsettled` marks the graded ones whose verdicts their keepers could yet overturn.
    These are Figures 8 and 9 of Petrillo et al. (2019).
    """
    scored = np.isfinite(score)
    lens, score, unsettled = (each[scored] for each in np.broadcast_arrays(lens, score, unsettled))
    if not len(score):
        return []
    places = np.linspace(0, len(score) - 1, MAX_THRESHOLDS).round().astype(int)
    found = []
    for least in np.unique(np.sort(score)[places])[::-1].tolist():
        below = catalogue[catalogue < least].max(initial=0.0 if least > 0 else -1.0)
        threshold = _roundest(float(below), least)
        above, waiting = score > threshold, int(np.greater(kept, threshold).sum())
        found.append(
            AboveThreshold(
                threshold=threshold,
                objects=int((catalogue > threshold).sum()),
                graded=int(above.sum()),
                lenses=int(lens[above].sum()),
                false_positives=int((~lens[above]).sum()),
                purity=_share_with_kept(lens[above], waiting, unsettled[above]),
                completeness=_share(above[lens]),
                false_positive_rate=_share(above[~lens]),
                kept=waiting,
                unsettled=int(unsettled[above].sum()),
            )
        )
    return found


def is_uneven(seen: np.ndarray) -> bool:
    """Whether the objects at these places in a ranking are no random part of it, down to the last.

    They crowd to the top if another finder chose them, or if a finished list was made longer.
    Lenses do too, so the share of lenses among them would overstate the purity.
    """
    unseen = np.setdiff1d(np.arange(seen.max(initial=0)), seen)
    if not len(unseen):
        return False
    return bool(mannwhitneyu(seen, unseen, method="asymptotic").pvalue < _FALSE_ALARMS)


def whole_selections(
    score: np.ndarray,
    lens: np.ndarray,
    catalogue: np.ndarray,
    kept: Sequence[float] = (),
    unsettled: np.ndarray | bool = False,
) -> list[AboveThreshold]:
    """The `selections` that hold however the graded objects were chosen.

    Those are the ones in which every object was seen. Their shares of all the graded lenses and
    non-lenses hold only if that is so down to the last graded object.
    """
    values, counts = np.unique(catalogue[np.isfinite(catalogue)], return_counts=True)
    seen = np.sort(np.append(score, kept))
    unseen = values[counts > seen.searchsorted(values, "right") - seen.searchsorted(values)]
    above = score > unseen.max(initial=-np.inf)
    found = selections(np.where(above, score, np.nan), lens, catalogue, kept, unsettled)
    if above.sum() == np.isfinite(score).sum():
        return found
    unknown = {"completeness": None, "false_positive_rate": None}
    return [each.model_copy(update=unknown) for each in found]


def _roundest(low: float, high: float) -> float:
    """The shortest decimal from `low` up to but not `high`, which selects as it is printed."""
    shortened = (
        float(Decimal(repr(low)).scaleb(digits).to_integral_value(ROUND_CEILING).scaleb(-digits))
        for digits in count(1)
    )
    return next(value for value in shortened if value < high)


class Agreement(Settings):
    """Two graders on the `objects` that both saw, on the scale Yes, Maybe, No.

    `kappa` is Cohen's, and 0 is chance. It has no value if they gave one grade throughout.
    """

    graders: tuple[str, str]
    objects: int
    same: Estimate
    kappa: Estimate | None


def agreements(ballots: Ballots) -> list[Agreement]:
    found = []
    for one, other in combinations(range(len(ballots.graders)), 2):
        pair = ballots.votes[:, [one, other]]
        if len(pair := pair[(pair != ABSENT).all(axis=1)]):
            found.append(
                Agreement(
                    graders=(ballots.graders[one], ballots.graders[other]),
                    objects=len(pair),
                    same=proportion(pair[:, 0] == pair[:, 1]),
                    kappa=_kappa_with_interval(np.bincount(pair @ [3, 1], minlength=9)),
                )
            )
    return found


def _kappa_with_interval(counts: np.ndarray) -> Estimate | None:
    """The Bayesian bootstrap, with one more object spread over the nine pairs of votes.

    Without it, a pair that has not occurred could never occur, and two graders who agree on
    twenty objects would have an interval of no width.
    """
    if np.isnan(value := _kappa(counts[None])[0]):
        return None
    draws = np.random.default_rng(0).dirichlet(counts + 1 / len(counts), _DRAWS)
    low, high = np.nanpercentile(_kappa(draws), [2.5, 97.5])
    return Estimate(float(value), float(min(low, value)), float(max(high, value)))


def _kappa(counts: np.ndarray) -> np.ndarray:
    shares = counts.reshape(-1, 3, 3) / counts.sum(axis=1)[:, None, None]
    chance = (shares.sum(axis=1) * shares.sum(axis=2)).sum(axis=1)
    with np.errstate(invalid="ignore"):
        return (np.trace(shares, axis1=1, axis2=2) - chance) / (1 - chance)


class MockRecovery(Settings):
    """A grader finds a mock by calling it Maybe or better, and a rule by calling it a lens."""

    by: str
    mocks: int
    found: int
    share: Estimate


def mock_recovery(entries: Sequence[StoredMark]) -> list[MockRecovery]:
    if not entries:
        return []
    keys = [subject_key(entry.mark) for entry in entries]
    _, first, subjects = np.unique(keys, return_index=True, return_inverse=True)
    ballots = Ballots.collect(entries, subjects)
    snr = np.array(
        [mock.arc_snr for n in first[ballots.subjects] if (mock := entries[n].mark.mock)]
    )
    # For each judge: the verdicts on the graded mocks, how many others are kept, and the unsettled.
    hits = {}
    for name, votes, kept in zip(ballots.graders, ballots.votes.T, ballots.awaited.T, strict=True):
        verdicts = votes[votes != ABSENT] > NO
        hits[f"grader {name}"] = verdicts, int(kept.sum()), np.zeros_like(verdicts)
    spans = {"": np.ones(len(snr), bool)}
    for low, high in pairwise(_ARC_SNR):
        span = f"{low} to {high}" if high < np.inf else f"{low} or more"
        spans[f", arc S/N {span}"] = (low <= snr) & (snr < high)
    for rule, (span, within) in product(RULES, spans.items()):
        verdicts = is_lens(ballots.votes[within & ballots.graded], rule)
        unsettled = ballots.unsettled(rule)[within & ballots.graded]
        hits[f"{rule} rule{span}"] = verdicts, int(ballots.only_kept[within].sum()), unsettled
    return [
        MockRecovery(
            by=by,
            mocks=len(hit),
            found=int(hit.sum()),
            share=_share_with_kept(hit, kept, unsettled),
        )
        for by, (hit, kept, unsettled) in hits.items()
        if len(hit)
    ]
