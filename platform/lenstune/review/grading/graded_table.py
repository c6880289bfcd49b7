"""A score table with everyone's grades of it."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Self

import numpy as np
from astropy.table import Table

from lenstune.errors import UserError, log, suggestion
from lenstune.review.grading.ballots import NO, VOTES, Ballots
from lenstune.review.grading.marks import StoredMark, grader_key
from lenstune.review.grading.merged import merged_table
from lenstune.review.grading.qt_csv import read_qt
from lenstune.review.grading.store import GradeStore, store_path
from lenstune.review.objects import NO_OBJECT, ScoredObjects
from lenstune.storage.workspace import Workspace

__all__ = ["GradedTable", "find_store"]


@dataclass(frozen=True)
class GradedTable:
    """`merged` has a row for each of the `ballots`, and `mocks` are the grades of mock lenses.

    `elsewhere` has the positions of possible lenses that have no row in the score table.
    """

    merged: Table
    ballots: Ballots
    mocks: list[StoredMark]
    elsewhere: np.ndarray

    @classmethod
    def open(cls, objects: ScoredObjects, store: str | Path | None, workspace: Workspace) -> Self:
        return cls.read(objects, find_store(objects, store, workspace))

    @classmethod
    def read(
        cls,
        objects: ScoredObjects,
        store: Path,
        qt: Sequence[tuple[str, Path]] = (),
        without: Sequence[str] = (),
        prefix: str = "",
    ) -> Self:
        """`qt` has more graders' files, by name, and `without` names graders to leave out."""
        ballots, mocks, elsewhere = _gather(objects, store, qt, without)
        return cls(merged_table(objects, ballots, prefix), ballots, mocks, elsewhere)


def find_store(
    objects: ScoredObjects, given: str | Path | None, workspace: Workspace, needed: bool = True
) -> Path:
    """One that is `given` or `needed` must exist."""
    store = store_path(objects, given, workspace)
    if (given or needed) and not store.exists():
        unsaved = (
            f" Grades of unsaved tables are in {workspace.grades}." * workspace.grades.exists()
        )
        raise UserError(
            f"There are no grades at {store}. Grade with `platform inspect`, or, if the score "
            f"table has been moved, point to its grades.sqlite with --store.{unsaved}"
        )
    return store


def _gather(
    objects: ScoredObjects, store: Path, qt: Sequence[tuple[str, Path]], without: Sequence[str]
) -> tuple[Ballots, list[StoredMark], np.ndarray]:
    """The grades of the table's objects, those of mocks, and where possible lenses lie off it."""
    real, mocks = [], []
    if store.exists():
        grades = GradeStore.open(store)
        real, mocks = grades.real_grades(), grades.mock_grades()
    for grader, file in qt:
        real += read_qt(file, grader, objects)
    names = {grader_key(entry.grader): entry.grader for entry in (*real, *mocks)}
    for name in without:
        if names.pop(grader_key(name), None) is None:
            raise UserError(f"--without {name}: no such grader. {suggestion(name, names.values())}")

    def located(entries: list[StoredMark]) -> tuple[list[StoredMark], np.ndarray]:
        kept = [entry for entry in entries if grader_key(entry.grader) in names]
        return kept, objects.of_marks([entry.mark for entry in kept])

    (real, subjects), (mocks, hosts) = located(real), located(mocks)
    graded = np.array([bool(entry.mark.grade) for entry in real], bool)
    if not graded.any():
        raise UserError(f"{store} holds no grade of a real candidate. Run `platform inspect`.")
    if (lost := subjects[graded] == NO_OBJECT).all():
        near = "of a stamp" if objects.card.stamps else "within 2″ of a row"
        raise UserError(
            f"None of the {len(lost):,} grades is {near} of {objects}. "
            "Check the table, --store and --qt."
        )
    if strays := np.count_nonzero(lost):
        kind = "stamps" if objects.card.stamps else "positions"
        log.warning(
            "warning: %d grades are of %s not in %s, and are left out.", strays, kind, objects
        )
    here = [entry for entry, host in zip(mocks, hosts, strict=True) if host != NO_OBJECT]
    others = [entry.mark for entry, n in zip(real, subjects, strict=True) if n == NO_OBJECT]
    possible = [(m.ra, m.dec) for m in others if m.kept or VOTES.get(m.grade or "", NO) > NO]
    return Ballots.collect(real, subjects), here, np.array(possible, float).reshape(-1, 2)
