"""What the grades say, as a stored card, as a table and in words."""

from collections.abc import Iterator, Sequence
from typing import ClassVar, Self

import numpy as np
from astropy.table import Table
from pydantic import Field

from lenstune.metrics.intervals import Estimate
from lenstune.review.grading.ballots import ABSENT, RULES, Ballots, Rule, is_lens
from lenstune.review.grading.marks import StoredMark
from lenstune.review.grading.merged import plain_names
from lenstune.review.grading.statistics import (
    AboveThreshold,
    Agreement,
    MockRecovery,
    agreements,
    is_uneven,
    mock_recovery,
    selections,
    whole_selections,
)
from lenstune.review.objects import ScoredObjects
from lenstune.settings import Card

__all__ = ["GradeSummary"]

_LINES = 5
_COUNTS = ("threshold", "objects", "graded", "lenses", "false_positives", "kept", "unsettled")
_SHARES = ("purity", "completeness", "false_positive_rate")


class GradeSummary(Card):
    """`graders` has the number of objects that each graded. Intervals are of 95%.

    `kept` counts the objects that someone kept in the grid and has yet to grade. `plain_names` has
    each grader's name as it is in the names of columns and files.
    `cross_fitted` is the score card's, and `caveats` say how the table had been changed.
    If any objects were `steered` to their graders, or the graded ones are `uneven` in rank, they
    are no fair sample. `thresholds` then has only what holds however they were chosen.
    """

    KIND: ClassVar[str] = "a summary of grades"

    scores: str
    rule: Rule
    graders: dict[str, int]
    graded: int
    graded_by_all: int
    training_hosts: int
    rejected: int
    lenses: dict[Rule, int]
    agreement: list[Agreement]
    mocks: list[MockRecovery]
    thresholds: dict[Rule, list[AboveThreshold]]
    kept: int = 0
    plain_names: dict[str, str] = Field(default_factory=dict)
    cross_fitted: bool | None = None
    caveats: tuple[str, ...] = ()
    steered: int = 0
    uneven: bool = False

    @classmethod
    def of(
        cls, objects: ScoredObjects, rule: Rule, ballots: Ballots, mocks: Sequence[StoredMark]
    ) -> Self:
        graded, score = ballots.graded, objects.score[ballots.subjects]
        seen, waiting = ballots.votes != ABSENT, score[ballots.only_kept].tolist()
        verdicts = {each: is_lens(ballots.votes[graded], each) for each in RULES}
        unsettled = {each: ballots.unsettled(each)[graded] for each in RULES}
        uneven = is_uneven(ballots.subjects[(graded | ballots.only_kept) & np.isfinite(score)])
        curve = whole_selections if ballots.steered or uneven else selections
        return cls(
            scores=objects.origin,
            rule=rule,
            graders=dict(zip(ballots.graders, seen.sum(axis=0).tolist(), strict=True)),
            graded=int(graded.sum()),
            graded_by_all=int(seen.all(axis=1).sum()),
            training_hosts=int(objects.training_host[ballots.subjects[graded]].sum()),
            cross_fitted=objects.card.cross_fitted,
            caveats=objects.caveats(),
            rejected=int(ballots.rejected.sum()),
            lenses={each: int(lens.sum()) for each, lens in verdicts.items()},
            agreement=agreements(ballots),
            mocks=mock_recovery(mocks),
            thresholds={
                each: curve(score[graded], lens, objects.score, waiting, unsettled[each])
                for each, lens in verdicts.items()
            },
            steered=ballots.steered,
            uneven=uneven,
            kept=int(np.count_nonzero(ballots.keepers)),
            plain_names=dict(zip(ballots.graders, plain_names(ballots.graders), strict=True)),
        )

    def threshold_table(self) -> Table:
        rows = []
        for rule, curve in self.thresholds.items():
            for selection in curve:
                row = {"rule": rule} | {name: getattr(selection, name) for name in _COUNTS}
                for name in _SHARES:
                    share = getattr(selection, name) or Estimate(np.nan, np.nan, np.nan)
                    row |= {name: share.value, f"{name}_low": share.low, f"{name}_high": share.high}
                rows.append(row)
        return Table(rows)

    def lines(self) -> Iterator[str]:
        graders = ", ".join(f"{name} ({count:,})" for name, count in self.graders.items())
        yield f"{self.graded:,} objects graded, by {graders}."
        if spelt := [f"{a} is {b}" for a, b in self.plain_names.items() if not a.isascii()]:
            yield f"In the names of columns and files, {', '.join(spelt)}."
        if partly := self.graded - self.graded_by_all:
            yield f"{partly:,} were not graded by everyone, and are judged by those who saw them."
        yield (
            f"Lenses: {self.lenses['conservative']:,} by the conservative rule, and "
            f"{self.lenses['inclusive']:,} by the inclusive. Rejected by all: {self.rejected:,}."
        )
        if self.kept:
            yield f"Kept in the grid and still to be graded, and so not rejected: {self.kept:,}."
        if self.agreement:
            yield "\nAgreement on Yes, Maybe or No, with 95% intervals:"
        for pair in self.agreement:
            # Kappa can be negative, and a dash would run into its sign.
            kappa = str(pair.kappa or "undefined").replace("–", " to ")
            yield (
                f"  {' and '.join(pair.graders)}, on {pair.objects:,}: the same for {pair.same}, "
                f"Cohen's kappa {kappa}"
            )
        yield from self._purity_lines()
        yield from self.caveats
        if self.mocks:
            yield "\nMock lenses found, which count in nothing else:"
        for found in self.mocks:
            if found.by.startswith(("grader", self.rule)):
                yield f"  {found.by}: {found.found:,} of {found.mocks:,}, {found.share}"

    def _purity_lines(self) -> Iterator[str]:
        curve = self.thresholds[self.rule]
        whole = curve and (curve[-1].completeness or curve[-1].false_positive_rate)
        if partial := (self.steered or self.uneven) and not whole:
            cause = "Some ranks of this table are graded more fully than others"
            if self.steered:
                cause = (
                    f"{self.steered:,} of the objects came up through learning, or as the like of "
                    "another"
                )
            yield (
                f"\n{cause}, so the graded ones are no\nfair sample. There is no completeness, and "
                "a purity only as far down as every object is graded."
            )
        elif not curve:
            yield "\nNone of the graded objects has a score, so there is no purity."
        if not curve:
            return
        yield f"\nWithin the graded sample, by the {self.rule} rule, with 95% intervals:"
        layout = "  {:>11}  {:>8}  {:>7}  {:>6}  {:<19}  {}"
        yield layout.format("Score above", "Objects", "Graded", "Lenses", "Purity", "Completeness")
        for place in np.unique(np.ceil(np.arange(1, _LINES + 1) * len(curve) / _LINES)):
            each = curve[int(place) - 1]
            counts = (f"{count:,}" for count in (each.objects, each.graded, each.lenses))
            shares = str(each.purity), str(each.completeness or ("–" if partial else "no lens"))
            yield layout.format(each.threshold, *counts, *shares)
        if kept := curve[-1].kept:
            yield f"The purity's intervals allow for any of the {kept:,} kept ones being lenses."
        if unsettled := curve[-1].unsettled:
            yield (
                f"The grades that are awaited could overturn {unsettled:,} of the verdicts, and "
                "the purity's intervals allow for that."
            )
        if curve[-1].graded + kept < curve[-1].objects:
            yield (
                "Not every object above these thresholds is graded. The purity holds for them all "
                "only if\nthe graded ones are a random part, as when a shuffled list is unfinished."
            )
        if self.training_hosts and not self.cross_fitted:
            known = self.cross_fitted is not None
            cause = "As it was not fully" if known else "Unless it was"
            yield (
                f"The finder was trained on {self.training_hosts:,} of the graded objects. "
                f"{cause} cross-fitted, that flatters its purity."
            )
