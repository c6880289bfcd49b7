"""Which row of another tool's table belongs to each stamp."""

import re
from collections import defaultdict
from dataclasses import dataclass
from typing import Literal

import numpy as np
from scipy.spatial import KDTree

from lenstune.catalogues.catalogue import SAME_POSITION, Catalogue
from lenstune.catalogues.columns import as_text, listing
from lenstune.errors import UserError
from lenstune.stamps.sphere import ARCSEC, SAME_OBJECT, unit_vectors
from lenstune.stamps.stamp_set import StampSet
from lenstune.survey.importing.rows import stamp_name

__all__ = ["Match", "MatchBy", "match_rows"]

MatchBy = Literal["id", "position"]

# pandas writes whole numbers so once their column has had a gap.
_WHOLE = re.compile(r"(-?\d+)\.0")


@dataclass(frozen=True)
class Match:
    """`rows` has the table's rows for each stamp: none, one, or several that fit equally well."""

    by: MatchBy
    rows: list[list[int]]
    note: str = ""


def match_rows(table: Catalogue, stamps: StampSet, wanted: np.ndarray, by: MatchBy | None) -> Match:
    """By ID, unless no ID agrees or the positions belie them. Only the `wanted` stamps get rows."""
    ours, named = as_text(stamps.table["id"]), table.columns.id is not None
    placed = np.isfinite(table.ra).any() and np.isfinite(stamps.positions).any()
    causes, note = [], ""
    if by != "position" and named:
        theirs = as_text(table.table[table.columns.id])
        rows = _by_id(theirs, ours, wanted, stamps, table.name)
        apart = [] if by else _far_apart(table, stamps, rows)
        if any(rows) and not apart:
            if not by and not placed:
                _refuse_other_numbering(theirs, ours, table.name)
            return Match("id", rows)
        if apart:
            note = (
                f"{table.name} has {len(apart):,} of the stamps' IDs at other positions, such as "
                f"{ours[apart[0]]}, so its rows were matched by position."
            )
        causes.append(
            f"Its {table.columns.id} has {listing(list(theirs[:3]))}, and the stamps are "
            f"{listing(list(ours[wanted[:3]]))}."
        )
    elif by != "position":
        causes.append(f"It has no IDs among {listing(table.table.colnames)}.")
    if by != "id":
        if placed and any(rows := _by_position(table, stamps, wanted)):
            return Match("position", rows, note)
        causes.append(
            f"None is within {SAME_OBJECT:g}″ of a stamp."
            if placed
            else "It or the stamps have no positions."
        )
    raise UserError(
        f"No row of {table.name} matches a stamp. {' '.join(causes)} Name its columns with "
        "--id-column, or --ra-column and --dec-column."
    )


def _by_id(
    theirs: np.ndarray, ours: np.ndarray, wanted: np.ndarray, stamps: StampSet, name: str
) -> list[list[int]]:
    """An ID may be a file's name. Then as few of its folders count as it takes to find any."""
    rows: list[list[int]] = [[] for _ in ours]
    for parts in (0, 2, 1):
        table_rows, stamp_rows = _rows_by_key(theirs, parts), _rows_by_key(ours, parts)
        if shared := [key for key in stamp_rows if key and key in table_rows]:
            break
    used = set(wanted.tolist())
    for key in shared:
        for stamp in used.intersection(namesakes := stamp_rows[key]):
            if len(namesakes) > 1:
                raise UserError(
                    f"{stamps} has {len(namesakes)} stamps that {name} could mean by {key}. Give "
                    "each an ID of its own in both, or use --match=position."
                )
            rows[stamp] = table_rows[key]
    return rows


def _rows_by_key(ids: np.ndarray, parts: int) -> dict[str, list[int]]:
    rows = defaultdict(list)
    for row, text in enumerate(ids.tolist()):
        key = whole[1] if (whole := _WHOLE.fullmatch(text)) else stamp_name(text)
        rows["/".join(re.split(r"[/\\]", key)[-parts:])].append(row)
    return rows


def _far_apart(table: Catalogue, stamps: StampSet, rows: list[list[int]]) -> list[int]:
    """The stamps whose row is somewhere else on the sky."""
    pairs = [(stamp, row) for stamp, own in enumerate(rows) for row in own]
    ours, theirs = np.array(pairs, int).reshape(-1, 2).T
    gaps = unit_vectors(*stamps.positions[ours].T) - unit_vectors(
        table.ra[theirs], table.dec[theirs]
    )
    return np.unique(ours[np.linalg.norm(gaps, axis=1) > SAME_OBJECT * ARCSEC]).tolist()


def _refuse_other_numbering(theirs: np.ndarray, ours: np.ndarray, name: str) -> None:
    """Rows counted from 1 match all but one of the stamps counted from 0, and each wrongly."""
    keys = [_rows_by_key(ids, 0).keys() - {""} for ids in (ours, theirs)]
    if not all(key.isdecimal() for each in keys for key in each):
        return
    own, others = (sorted(map(int, each)) for each in keys)
    from_one = own[0] == 0 < others[0] and others[-1] == own[-1] + 1
    from_zero = (own[0], others[0]) == (1, 0) and others[-1] < own[-1]
    if from_one or from_zero:
        raise UserError(
            f"The stamps are numbered from {own[0]}, and the rows of {name} seem to be from "
            f"{1 - own[0]}. Renumber them, or if its IDs are right, use --match=id."
        )


def _by_position(table: Catalogue, stamps: StampSet, wanted: np.ndarray) -> list[list[int]]:
    """The nearest row, and any other that is as near."""
    known = np.flatnonzero(np.isfinite(table.ra))
    tree = KDTree(unit_vectors(table.ra[known], table.dec[known]))
    wanted = wanted[np.isfinite(stamps.positions[wanted]).all(axis=1)]
    places = unit_vectors(*stamps.positions[wanted].T)
    nearest = tree.query(places)[0]
    near = nearest <= SAME_OBJECT * ARCSEC
    found = tree.query_ball_point(places[near], nearest[near] + np.radians(SAME_POSITION))
    rows: list[list[int]] = [[] for _ in range(len(stamps))]
    for stamp, own in zip(wanted[near], found, strict=True):
        rows[stamp] = known[own].tolist()
    return rows
