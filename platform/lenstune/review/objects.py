"""A score table as its user hands it over: its distinct objects, and how it has been changed."""

from collections.abc import Iterable, Sequence
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np
from astropy.table import Table
from numpy.typing import ArrayLike
from scipy.spatial import KDTree

from lenstune.catalogues.catalogue import read_catalogue
from lenstune.catalogues.columns import as_text
from lenstune.errors import UserError
from lenstune.scoring.score_table import ScoresLike, read_card, same_objects
from lenstune.stamps.checksums import CHECKSUM
from lenstune.stamps.sphere import ARCSEC, SAME_OBJECT, unit_vectors
from lenstune.storage.places import locate
from lenstune.survey.statuses import OK

if TYPE_CHECKING:
    from lenstune.review.grading.marks import Mark

__all__ = ["NO_OBJECT", "ScoredObjects", "row_positions"]

NO_OBJECT = -1


class ScoredObjects:
    """Best first, and those with no score last. Rows within 2″ are one object: the best of them.

    `catalogue` is the whole table, `status` is of its rows, and `rows` has each object's place in
    it. A table that was never saved has no `path`. A ready-cut stamp need not be `placed`: its
    `ra` and `dec` are then NaN, and it is known by its entry in `checksums`.
    """

    def __init__(self, scores: ScoresLike) -> None:
        source = locate(scores) if isinstance(scores, str | Path) else scores
        self.card = card = read_card(source)
        self.path = source if isinstance(source, Path) else source.path
        if not card.images and not card.stamps:
            raise UserError(
                f"These scores do not record the stamps of {card.catalogue}. Score them again."
            )
        self.stamps_in_memory = None if isinstance(source, Path) else source.stamps
        self.catalogue = rows = read_catalogue(
            source, card.columns, needs_positions=not card.stamps, name="the score table"
        )
        checksums = np.full(len(rows), "")
        if card.stamps:
            if CHECKSUM not in rows.table.colnames:
                raise UserError(f"{self} has lost its column {CHECKSUM}. Give the table with it.")
            checksums = as_text(rows.table[CHECKSUM])
        is_known = checksums != "" if card.stamps else np.isfinite(rows.ra)
        score, rank, self.status = self._read_results(is_known)

        known = np.flatnonzero(is_known)
        known = known[np.lexsort((rank[known], -score[known]))]
        groups = same_objects(rows.ra[known], rows.dec[known], checksums[known])
        best = np.unique(groups, return_index=True)[1]
        object_of = np.searchsorted(np.sort(best), best[groups])
        placed = np.isfinite(rows.ra[known])
        self._tree = KDTree(unit_vectors(rows.ra[known[placed]], rows.dec[known[placed]]))
        self._object_of = np.append(object_of[placed], NO_OBJECT)
        self._by_checksum = _owners(checksums[known], object_of) if card.stamps else {}
        self._unplaced = _owners(checksums[known[~placed]], object_of[~placed])

        self.rows = known[np.sort(best)]
        self.checksums = checksums[self.rows]
        self.ra, self.dec = rows.ra[self.rows], rows.dec[self.rows]
        self.placed = np.isfinite(self.ra)
        self.score, self.rank = score[self.rows], rank[self.rows]
        self.scored = int(np.isfinite(self.score).sum())
        self.training_host = self.numbers("training_host")[self.rows] == 1
        name = rows.columns.id if card.columns.id else None
        self.ids = as_text(rows.table[name])[self.rows] if name else np.full(len(self.rows), "")

    def __str__(self) -> str:
        return self.catalogue.name

    @property
    def origin(self) -> str:
        """For a card or a manifest."""
        return str(self.path.absolute()) if self.path else f"the scores of {self.card.title}"

    def at(
        self, ra: ArrayLike, dec: ArrayLike, checksums: Iterable[str] | None = None
    ) -> np.ndarray:
        """The object with each stamp, or else of the nearest row within 2″, or else `NO_OBJECT`."""
        points = unit_vectors(np.asarray(ra, float), np.asarray(dec, float))
        placed, found = np.isfinite(points).all(axis=-1), np.full(points.shape[:-1], NO_OBJECT)
        _, nearest = self._tree.query(points[placed], distance_upper_bound=SAME_OBJECT * ARCSEC)
        found[placed] = self._object_of[nearest]
        if checksums is None:
            return found
        for n, checksum in enumerate(checksums):
            if (owner := self._by_checksum.get(checksum, NO_OBJECT)) != NO_OBJECT:
                found[n] = owner
            elif not placed[n]:
                found[n] = self._unplaced.get(checksum, NO_OBJECT)
        return found

    def of_rows(self, table: Table) -> np.ndarray:
        """The objects of a table of merged grades, or of some of its columns."""
        checksums = as_text(table[CHECKSUM]) if CHECKSUM in table.colnames else None
        return self.at(*row_positions(table), checksums)

    def of_marks(self, marks: Sequence["Mark"]) -> np.ndarray:
        ra, dec = np.array([(mark.ra, mark.dec) for mark in marks], float).reshape(-1, 2).T
        return self.at(ra, dec, [mark.stamp for mark in marks])

    def numbers(self, name: str) -> np.ndarray:
        """A whole column as floats, with NaN for its empty cells, or throughout if it is gone."""
        if name not in self.catalogue.table.colnames:
            return np.full(len(self.catalogue), np.nan)
        # A CSV file holds flags as words, and a column with no values at all as text.
        words = {"": "nan", "true": "1", "false": "0"}
        cells = np.strings.lower(as_text(self.catalogue.table[name])).tolist()
        try:
            return np.array([words.get(cell, cell) for cell in cells], float)
        except ValueError as error:
            raise UserError(f"{self}: {name} does not hold numbers: {error}.") from None

    @cached_property
    def flags(self) -> np.ndarray:
        """Each object's, as words. A table from before there were flags may have a survey's own."""
        table = self.catalogue.table
        if self.card.flags is None or "flags" not in table.colnames:
            return np.full(len(self.rows), "")
        return as_text(table["flags"])[self.rows]

    def caveats(self) -> tuple[str, ...]:
        """What has been done to the table since it was scored, as far as it bears on a figure."""
        found, now, then = [], len(self.catalogue), sum(self.card.counts.values())
        if now != then:
            found.append(
                f"The table had {then:,} rows when it was scored, and every count and share is of "
                f"the {now:,} that it has now. If these were chosen by score, too few objects pass "
                "a low threshold, and too large a share of the lenses does: use the whole table."
            )
        if (np.diff(self.rank) < 0).any():
            found.append(
                "The scores or the ranks have been changed. The order and the figures follow the "
                "column score as it is now, and the ranks do not."
            )
        if "training_host" not in self.catalogue.table.colnames and not self.card.cross_fitted:
            found.append(
                "The column training_host is gone, so nothing marks the galaxies that the finder "
                "was trained on. They flatter its purity."
            )
        return tuple(found)

    def _read_results(self, is_known: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """Each row's score, rank and status."""
        table = self.catalogue.table
        if lost := [column for column in self.card.NEEDED if column not in table.colnames]:
            raise UserError(f"{self} has lost its column {lost[0]}. Give the table with it.")
        score, rank, status = self.numbers("score"), self.numbers("rank"), as_text(table["status"])
        # Whatever a user has filled these rows' empty cells with is no score.
        unscored = np.isin(status, [*self.card.counts.keys() - {OK}])
        score[unscored] = rank[unscored] = np.nan
        if len(odd := np.flatnonzero((score < 0) | (score > 1))):
            raise UserError(
                f"{self}: row {odd[0] + 1} has the score {score[odd[0]]:g}, and scores run from 0 "
                "to 1. Put a measure of your own in another column."
            )
        if len(odd := np.flatnonzero(np.isfinite(score) & (np.isnan(rank) | ~is_known))):
            raise UserError(
                f"{self}: row {odd[0] + 1} has a score, but has lost its rank or its "
                f"{CHECKSUM if self.card.stamps else 'position'}. Score the catalogue again."
            )
        rank[removed := np.isnan(score) & ~unscored] = np.nan
        return score, rank, np.select([unscored, removed], [status, "score removed"], OK)


def row_positions(table: Table) -> tuple[np.ndarray, np.ndarray]:
    """Its columns `ra` and `dec`, with NaN for what it lacks."""
    if "ra" not in table.colnames:
        return np.full(len(table), np.nan), np.full(len(table), np.nan)
    ra, dec = (np.ma.filled(np.ma.asarray(table[name], float), np.nan) for name in ("ra", "dec"))
    return np.asarray(ra), np.asarray(dec)


def _owners(checksums: np.ndarray, objects: np.ndarray) -> dict[str, int]:
    """One stamp that is listed at several positions tells none of them from the others."""
    owners: dict[str, int] = {}
    for checksum, place in zip(checksums.tolist(), objects.tolist(), strict=True):
        if owners.setdefault(checksum, place) != place:
            owners[checksum] = NO_OBJECT
    return owners
