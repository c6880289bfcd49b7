"""A score table as its user hands it over: its distinct objects, and how it has been changed."""

from functools import cached_property
from pathlib import Path

import numpy as np
from scipy.spatial import KDTree

from lenstune.catalogues.catalogue import read_catalogue
from lenstune.catalogues.columns import as_text
from lenstune.errors import UserError
from lenstune.scoring.score_table import ScoresLike, read_card
from lenstune.stamps.sphere import ARCSEC, SAME_OBJECT, friends_of_friends, unit_vectors
from lenstune.storage.places import locate
from lenstune.survey.statuses import OK

__all__ = ["NO_OBJECT", "ScoredObjects"]

NO_OBJECT = -1


class ScoredObjects:
    """Best first, and those with no score last. Rows within 2″ are one object: the best of them.

    `catalogue` is the whole table, `status` is of its rows, and `rows` has each object's place in
    it. A table that was never saved has no `path`.
    """

    def __init__(self, scores: ScoresLike) -> None:
        source = locate(scores) if isinstance(scores, str | Path) else scores
        self.card = card = read_card(source)
        self.path = source if isinstance(source, Path) else source.path
        if not card.images:
            raise UserError(
                f"These are the scores of the stamp set {card.catalogue}, and pictures are cut "
                "from survey images. Score a catalogue with --images, or look at the stamps with "
                "`lenstune.show`."
            )
        self.catalogue = rows = read_catalogue(source, card.columns, name="the score table")
        score, rank, self.status = self._read_results()

        placed = np.flatnonzero(np.isfinite(rows.ra))
        placed = placed[np.lexsort((rank[placed], -score[placed]))]
        groups = friends_of_friends(rows.ra[placed], rows.dec[placed], SAME_OBJECT)
        best = np.unique(groups, return_index=True)[1]
        self._tree = KDTree(unit_vectors(rows.ra[placed], rows.dec[placed]))
        self._object_of = np.append(np.searchsorted(np.sort(best), best[groups]), NO_OBJECT)

        self.rows = placed[np.sort(best)]
        self.ra, self.dec = rows.ra[self.rows], rows.dec[self.rows]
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

    def at(self, ra: np.ndarray | list[float], dec: np.ndarray | list[float]) -> np.ndarray:
        """The object of the nearest row within 2″ of each position, or `NO_OBJECT`."""
        points = unit_vectors(np.asarray(ra, float), np.asarray(dec, float))
        _, nearest = self._tree.query(points, distance_upper_bound=SAME_OBJECT * ARCSEC)
        return self._object_of[nearest]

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

    def _read_results(self) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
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
        if len(odd := np.flatnonzero(np.isfinite(score) & np.isnan(rank + self.catalogue.ra))):
            raise UserError(
                f"{self}: row {odd[0] + 1} has a score, but has lost its rank or its "
                "position. Score the catalogue again."
            )
        rank[removed := np.isnan(score) & ~unscored] = np.nan
        return score, rank, np.select([unscored, removed], [status, "score removed"], OK)
