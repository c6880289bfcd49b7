"""The LRGs of a whole catalogue, with an account of what each cut did."""

from collections import Counter
from collections.abc import Callable
from functools import partial
from importlib.metadata import version
from pathlib import Path
from typing import Any, ClassVar, Self

import numpy as np
from astropy.table import Table

from lenstune.catalogues.catalogue import (
    Catalogue,
    CatalogueLike,
    Columns,
    catalogue_files,
    catalogue_origin,
    join_parts,
    read_parts,
)
from lenstune.catalogues.columns import make_room
from lenstune.catalogues.formats.writing import check_writable
from lenstune.catalogues.lrgs.cuts import CutResults, LrgCuts, select
from lenstune.catalogues.lrgs.plot import ColourPlot
from lenstune.catalogues.measurements import Measurements
from lenstune.catalogues.table_cards import CardedTable, TableCard
from lenstune.errors import log, spelled
from lenstune.imaging.paper import Plot, plot_files
from lenstune.stamps.sphere import SAME_OBJECT, friends_of_friends
from lenstune.storage.files import refuse_overwriting

__all__ = ["LrgTable", "SelectionCard", "plot_paths", "select_rows"]

_SKIPPED = "Skipped"


class SelectionCard(TableCard):
    """`removed` counts the rows that each cut took in turn, and `notes` name the columns used."""

    KIND: ClassVar[str] = "an earlier LRG selection"

    catalogue: str
    cuts: LrgCuts
    rows: int
    removed: dict[str, int]
    notes: tuple[str, ...]
    lenstune_version: str

    def describes(self, table: Table) -> bool:
        kept = self.rows - sum(self.removed.values())
        return len(table) == kept and table.colnames[-1] == "object_group"

    def beside(self, table: Table, path: Path) -> Self:
        if not (lost := self.rows - sum(self.removed.values()) - len(table)):
            return self
        return self.model_copy(update={"removed": self.removed | {"left out afterwards": lost}})


class LrgTable(CardedTable):
    """The rows that passed, with the `lrg_` columns on which they were cut."""

    CARRIED = ("card", "_points")

    card: SelectionCard
    _points: Any = None

    def summary(self, skipped: bool = True) -> str:
        """The columns that were used, the `skipped` cuts, and what each other cut removed."""
        card = self._known_card()
        notes = [spelled(n) for n in card.notes if skipped or not n.startswith(_SKIPPED)]
        width, left = max(map(len, card.removed)), card.rows
        lines = [*notes, "", f"{'Cut':<{width}} {'Removed':>11} {'Left':>11}"]
        for cut, count in card.removed.items():
            left -= count
            lines.append(f"{spelled(cut):<{width}} {count:>11,} {left:>11,}")
        return "\n".join(lines)

    def plot(self) -> Plot:
        """The colours of the rows that were kept and removed, with the cuts."""
        title = Path(self._known_card().catalogue).name
        return self._points.figure(title)

    def _companions(self, path: Path) -> dict[Path, Callable[[Path], None]]:
        plot = self.plot()
        return {file: partial(plot.savefig, format=file.suffix[1:]) for file in plot_paths(path)}


def plot_paths(table: Path) -> list[Path]:
    return [table.with_name(name) for name in plot_files(table.name)]


def select_rows(
    catalogue: CatalogueLike, cuts: LrgCuts, columns: Columns, output: Path | None
) -> LrgTable:
    """One file is read at a time. An `output` that could not be saved is refused at the start."""
    if output:
        refuse_overwriting(output, catalogue_files(catalogue))
        SelectionCard.check_replaceable(output, *plot_paths(output))
    plot, tally = ColourPlot(cuts), _Tally()
    parts: list[Catalogue] = []
    for part in read_parts(catalogue, columns, needs_positions=False, in_memory=False):
        found = select(Measurements(part.table, part.name), cuts)
        tally.add(found)
        plot.add(found.values["r"], found.values["g_r"], found.values["r_i"], found.kept)
        parts.append(_kept_rows(part, found))
        if output and len(parts) == 1:
            check_writable(parts[0].table, output)
        # Or this file would still be held while the next is read.
        del part, found
    kept = join_parts(parts)
    make_room(kept.table, ["object_group"])
    kept.table["object_group"] = friends_of_friends(kept.ra, kept.dec, SAME_OBJECT) + 1
    card = SelectionCard(
        catalogue=catalogue_origin(catalogue),
        cuts=cuts,
        rows=tally.rows,
        removed=tally.removed,
        notes=tuple(tally.notes()),
        lenstune_version=version("lenstune"),
    )
    if skipped := [note for note in card.notes if note.startswith(_SKIPPED)]:
        log.warning("%s", "\n".join(skipped))
    if not len(kept):
        log.warning("warning: no row passes the cuts. Check the columns used, or ease a cut.")
    lrgs = LrgTable(kept.table, card=card, copy=False)
    lrgs._points = plot
    return lrgs


class _Tally:
    """What the cuts did, summed over the files."""

    def __init__(self) -> None:
        self.rows, self._files, self._unsized = 0, 0, 0
        self.removed: Counter[str] = Counter()
        self._notes: Counter[str] = Counter()
        self._seeings: list[float] = []

    def add(self, found: CutResults) -> None:
        self.rows += len(found.kept)
        self._files += 1
        self._unsized += found.unsized
        self.removed.update(found.removed)
        self._notes.update(found.notes)
        seeing = found.values.get("seeing", np.zeros(0))
        if len(known := seeing[np.isfinite(seeing)]):
            self._seeings += [known.min(), known.max()]

    def notes(self) -> list[str]:
        notes = [
            note + (f" (in {count} of {self._files} files)" if count < self._files else "")
            for note, count in self._notes.items()
        ]
        if self._seeings:
            extremes = dict.fromkeys(f"{end(self._seeings):.2f}″" for end in (min, max))
            notes.append(f"The seeing is {' to '.join(extremes)}.")
        if self._unsized:
            notes.append(
                f"Skipped the size cut for {self._unsized:,} kept rows with no seeing, as on a "
                "tile with too few stars of one size. See --seeing and --seeing-column."
            )
        return notes


def _kept_rows(part: Catalogue, found: CutResults) -> Catalogue:
    kept = part.only(found.kept)
    added = {f"lrg_{name}": values[found.kept] for name, values in found.values.items()}
    make_room(kept.table, added)
    kept.table.add_columns(list(added.values()), names=list(added))
    return kept
