"""The candidates among graded objects, from whatever holds their grades."""

from dataclasses import dataclass
from pathlib import Path
from typing import Self, TypeGuard

import numpy as np
from astropy.table import Table

from lenstune.catalogues.columns import as_text, listing
from lenstune.catalogues.formats.reading import copy_table, read_table
from lenstune.errors import UserError
from lenstune.review.grading.ballots import RULES, Rule
from lenstune.review.grading.graded_table import GradedTable
from lenstune.review.grading.merged import iau_name
from lenstune.review.grading.results import Grades, GradesCard
from lenstune.review.objects import NO_OBJECT, ScoredObjects
from lenstune.scoring.score_table import ScoresLike, ScoreTable, card_path
from lenstune.storage.places import locate
from lenstune.storage.workspace import Workspace

__all__ = ["Candidates", "GradesLike"]

type GradesLike = Grades | Table | str | Path

_VERDICTS = {f"lens_{rule}" for rule in RULES}
_NEEDED = ("name", "score", "rank", "n_yes", "n_maybe", "n_no")
_TRUTHS = {"true": True, "1": True, "1.0": True, "false": False, "0": False, "0.0": False}


@dataclass(frozen=True)
class Candidates:
    """`rows` are those of the merged grades, and `places` are theirs among the `objects`."""

    source: str
    rule: Rule
    rows: Table
    names: np.ndarray
    objects: ScoredObjects
    places: np.ndarray

    @classmethod
    def find(
        cls,
        grades: GradesLike,
        scores: ScoresLike | None,
        store: str | Path | None,
        rule: Rule | None,
        prefix: str | None,
        workspace: Workspace,
    ) -> Self:
        """The `rule` and the `prefix` that are None are those with which the grades were merged."""
        if _is_score_table(grades):
            if scores is not None:
                raise UserError("--scores is for merged grades, and these are scores already.")
            objects, card = ScoredObjects(grades), GradesCard()
            merged, source = GradedTable.open(objects, store, workspace).merged, str(objects)
        else:
            merged, source, card = _opened(grades)
            if store:
                raise UserError(f"{source} holds its grades already. Leave out --store.")
            objects = ScoredObjects(_scores_of(grades, card.scores) if scores is None else scores)
        rule = rule or card.rule or _implied_rule(merged)
        rows = _lenses(merged, rule, source)
        axes = [axis for axis in ("ra", "dec") if axis in rows.colnames]
        for axis in axes:
            rows[axis] = _numbers(rows, axis)
        if len(lost := np.flatnonzero((places := objects.of_rows(rows)) == NO_OBJECT)):
            raise UserError(
                f"{listing(as_text(rows['name'])[lost].tolist(), 3)} of {source}: not found in "
                f"{objects}. Give the table that was graded as --scores."
            )
        for axis in axes:
            rows[axis] = _unrounded(rows[axis].value, getattr(objects, axis)[places])
        return cls(source, rule, rows, _names(rows, prefix), objects, places)

    def __len__(self) -> int:
        return len(self.rows)

    @property
    def ra(self) -> np.ndarray:
        return self.numbers("ra")

    @property
    def dec(self) -> np.ndarray:
        return self.numbers("dec")

    def numbers(self, name: str) -> np.ndarray:
        """A column as floats, with NaN for its empty cells, or throughout if there is none."""
        return _numbers(self.rows, name)


def _is_score_table(grades: GradesLike) -> TypeGuard[ScoresLike]:
    """Its columns cannot tell: merged grades have them all, and may themselves have been scored."""
    if not isinstance(grades, str | Path):
        return isinstance(grades, ScoreTable)
    card = card_path(locate(grades))
    return card.is_file() and b'"ensemble_fingerprint"' in card.read_bytes()


def _opened(grades: GradesLike) -> tuple[Table, str, GradesCard]:
    """The table, what messages call it, and what is known of how it was merged."""
    if isinstance(grades, Grades):
        return grades.table, "the grades", GradesCard.of(grades.summary)
    if isinstance(grades, str | Path):
        path = locate(grades)
        table, source = read_table(path, _NEEDED, "name"), str(path)
    else:
        path, table, source = None, copy_table(grades, "the table"), "the table"
    if _VERDICTS.isdisjoint(table.colnames):
        raise UserError(
            f"{source} has no column lens_conservative, and no card of a score table. Give the "
            "table that `platform grades` wrote, or the score table that was graded."
        )
    return table, source, GradesCard.find(path) if path else GradesCard()


def _scores_of(grades: GradesLike, stated: str | None) -> Path:
    """Where the score table was, or near the grades if the two have moved together."""
    places = [locate(stated)] if stated else []
    if stated and isinstance(grades, str | Path):
        places += [folder / places[0].name for folder in locate(grades).absolute().parents[:2]]
    if found := next((file for file in places if file.is_file()), None):
        return found
    was = f" It was {stated}." if stated else ""
    raise UserError(f"The score table that was graded cannot be found.{was} Give it as --scores.")


def _implied_rule(merged: Table) -> Rule:
    """A list of nothing but inclusive candidates was chosen as one, and none is to be dropped."""
    chosen = all(_verdicts(merged, "inclusive")) and not all(_verdicts(merged, "conservative"))
    return "inclusive" if chosen else "conservative"


def _lenses(merged: Table, rule: Rule, source: str) -> Table:
    position = ("ra", "dec") * bool({"ra", "dec"} & set(merged.colnames))
    needed = (*_NEEDED, *position, f"lens_{rule}")
    if lost := [name for name in needed if name not in merged.colnames]:
        raise UserError(f"{source} has lost its column {lost[0]}. Run `platform grades` again.")
    if None in (verdicts := _verdicts(merged, rule)):
        row = verdicts.index(None) + 1
        raise UserError(f"{source}: lens_{rule} is neither True nor False in row {row}.")
    if not any(verdicts):
        others = sum(filter(None, _verdicts(merged, "inclusive")))
        raise UserError(
            f"By the {rule} rule, none of the {len(merged):,} graded objects is a lens. "
            + (f"With --rule=inclusive, {others:,} would be." if others else "Grade more.")
        )
    return merged[np.array(verdicts)]


def _verdicts(merged: Table, rule: Rule) -> list[bool | None]:
    """A CSV file holds them as words."""
    if (name := f"lens_{rule}") not in merged.colnames:
        return [None] * len(merged)
    return [_TRUTHS.get(cell.lower()) for cell in as_text(merged[name]).tolist()]


def _unrounded(given: np.ndarray, scored: np.ndarray) -> np.ndarray:
    """A spreadsheet saves only the decimals that it shows. A position that was moved is kept."""
    rounded = [np.isclose(given, scored.round(decimals), 0, 1e-11) for decimals in range(3, 10)]
    return np.where(np.any(rounded, axis=0), scored, given)


def _names(rows: Table, prefix: str | None) -> np.ndarray:
    given = zip(as_text(rows["name"]), _numbers(rows, "ra"), _numbers(rows, "dec"), strict=True)
    names = []
    for name, ra, dec in given:
        is_kept = np.isnan(ra + dec) or (name and prefix is None)
        names.append(name if is_kept else iau_name(ra, dec, prefix or ""))
    return np.array(names)


def _numbers(rows: Table, name: str) -> np.ndarray:
    if name not in rows.colnames:
        return np.full(len(rows), np.nan)
    try:
        return np.array([float(cell or "nan") for cell in as_text(rows[name]).tolist()])
    except ValueError as error:
        raise UserError(f"The grades' column {name} does not hold numbers: {error}.") from None
