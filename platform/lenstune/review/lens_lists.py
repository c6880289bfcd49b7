"""Lists of known lenses: the `lenscat` package's, or the user's own."""

from collections.abc import Sequence
from dataclasses import dataclass
from importlib.metadata import distributions
from pathlib import Path

import numpy as np

from lenstune.catalogues.catalogue import (
    Catalogue,
    CatalogueLike,
    Columns,
    catalogue_files,
    read_catalogue,
)
from lenstune.catalogues.columns import listing, text_column
from lenstune.errors import UserError, log
from lenstune.review.list_columns import NamedColumns, columns_of_lists

__all__ = [
    "LENSCAT",
    "KnownLists",
    "LensList",
    "ListedLens",
    "list_names",
    "list_sources",
    "read_lens_lists",
]

type KnownLists = CatalogueLike | Sequence[CatalogueLike] | None

LENSCAT = "lenscat"
_NO_VALUE = {"", "-", "nan", "none"}
# lenscat holds these catalogues of clusters and X-ray sources whole, as probable galaxy lenses.
# Their objects are often LRGs, which would be marked as known when no arc was ever seen there.
_NOT_LENS_SEARCHES = (
    *("Lopes et al. (2004)", "Gonzalez et al. (2001)", "Gioia et al. (1990)"),
    *("Gladders et al. (2005)", "Olsen et al. (2006)", "Menanteau et al. (2010)"),
    *("Ebeling et al. (1998)", "Ebeling et al. (2000)", "Popesso et al. (2004)"),
    *(r"B\"ohringer et al. (2000)", r"B\"ohringer et al. (2004)"),
    *("van Breukelen et al. (2006)", "Pierre et al. (2006)"),
)


@dataclass(frozen=True)
class ListedLens:
    ra: float
    dec: float
    names: tuple[str, ...]
    grade: str
    references: tuple[str, ...]


@dataclass(frozen=True)
class LensList:
    """`entries` leaves out those with no position, and those that are not lenses.

    No two lists have one `title`. `columns` are those that gave a user's own list its positions.
    """

    title: str
    entries: list[ListedLens]
    columns: tuple[str, ...] = ()


def read_lens_lists(
    sources: Sequence[CatalogueLike], columns: NamedColumns | Columns | None = None
) -> list[LensList]:
    """Each source is a table, its file or `lenscat`. With none, lenscat is used if installed."""
    package = next(iter(distributions(name=LENSCAT)), None)
    sources, lists = sources or [LENSCAT] * (package is not None), []
    named = _distinct(sources)
    own = {name: source for name, source in named.items() if name != LENSCAT}
    own_columns = columns_of_lists(own, columns or {})
    for name, source in named.items():
        if name != LENSCAT:
            lists.append(_own_list(source, name, _title(name, list(own)), own_columns[name]))
        elif package is None:
            raise UserError(
                "lenscat is not installed. Install it with `pip install lenscat`, or give your "
                "own list with --known."
            )
        else:
            # Only its file is read: importing the package loads ligo.skymap, which takes seconds.
            file = Path(str(package.locate_file("lenscat/data/catalog.csv")))
            lists.append(_lenscat(read_catalogue(file), f"lenscat {package.version}"))
    return lists


def list_sources(known: KnownLists) -> list[CatalogueLike]:
    if known is None:
        return []
    return list(known) if isinstance(known, list | tuple) else [known]


def list_names(sources: Sequence[CatalogueLike]) -> list[str]:
    return [
        str(source) if isinstance(source, str | Path) else f"your table {number}"
        for number, source in enumerate(sources, 1)
    ]


def _distinct(sources: Sequence[CatalogueLike]) -> dict[str, CatalogueLike]:
    """By name. A file that is given twice is one list, however its path is written."""
    found: dict[object, tuple[str, CatalogueLike]] = {}
    for name, source in zip(list_names(sources), sources, strict=True):
        files = [] if name == LENSCAT else catalogue_files(source)
        found.setdefault(tuple(file.resolve() for file in files) or name, (name, source))
    return dict(found.values())


def _title(source: str, sources: Sequence[str]) -> str:
    """The file's name, with as many of its folders as tell it from the other lists."""
    parts, others = Path(source).parts, [Path(each).parts for each in sources if each != source]
    for count in range(1, len(parts)):
        if all(other[-count:] != parts[-count:] for other in others):
            return str(Path(*parts[-count:]))
    return source


def _own_list(table: CatalogueLike, source: str, title: str, columns: Columns) -> LensList:
    rows = read_catalogue(table, columns, name=source)
    named = text_column(rows.table, "name", "lensname") if columns.id is None else [""] * len(rows)
    names = [(name or str(other),) for name, other in zip(named, rows.ids, strict=True)]
    if unplaced := [names[row][0] for row in np.flatnonzero(np.isnan(rows.ra))]:
        log.warning(
            "warning: %s: %d lenses have no position, and are left out: %s.",
            *(source, len(unplaced), listing(unplaced, 3)),
        )
    references = [(each or title,) for each in text_column(rows.table, "ref", "reference")]
    positions = str(rows.columns.ra), str(rows.columns.dec)
    return LensList(title, _listed(rows, names, references), positions)


def _lenscat(rows: Catalogue, title: str) -> LensList:
    """It joins several papers' cells with bars, and some papers' names are only row numbers."""
    names = [
        tuple(sorted(_parts(cell), key=lambda name: not any(map(str.isalpha, name))))
        or ("unnamed",)
        for cell in text_column(rows.table, "name")
    ]
    listed = _listed(rows, names, [_parts(cell) for cell in text_column(rows.table, "ref")])
    return LensList(title, [entry for entry in listed if not _is_only_a_cluster(entry)])


def _is_only_a_cluster(entry: ListedLens) -> bool:
    sources = [reference.startswith(_NOT_LENS_SEARCHES) for reference in entry.references]
    return bool(sources) and all(sources) and entry.grade != "confident"


def _listed(
    rows: Catalogue, names: Sequence[tuple[str, ...]], references: Sequence[tuple[str, ...]]
) -> list[ListedLens]:
    grades = text_column(rows.table, "grading", "grade")
    cells = zip(rows.ra.tolist(), rows.dec.tolist(), names, grades, references, strict=True)
    return [ListedLens(*row) for row in cells if np.isfinite(row[0])]


def _parts(cell: str) -> tuple[str, ...]:
    parts = (part.strip() for part in cell.split("|"))
    return tuple(dict.fromkeys(part for part in parts if part.lower() not in _NO_VALUE))
