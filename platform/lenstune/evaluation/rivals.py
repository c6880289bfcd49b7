"""The finders that a user sets side by side: their names, and the options of each table."""

from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import TypeGuard

from lenstune.catalogues.catalogue import CatalogueLike
from lenstune.catalogues.columns import listing
from lenstune.catalogues.formats.reading import TABLE_SUFFIXES
from lenstune.catalogues.per_table import PerTable, split_by_table
from lenstune.ensemble.ensemble import Ensemble
from lenstune.errors import UserError
from lenstune.evaluation.other_scores import TableOptions
from lenstune.storage.places import locate

__all__ = ["FinderLike", "Finders", "ScoresInTable", "is_one_ensemble", "named_finders"]

type FinderLike = Ensemble | CatalogueLike
type Finders = FinderLike | Sequence[FinderLike] | Mapping[str, FinderLike]

# Only these may be given once for all tables. Any other could suit one and be wrong for the next.
_FOR_ALL_TABLES = ("missing", "match")


@dataclass(frozen=True, eq=False)
class ScoresInTable:
    source: CatalogueLike
    options: TableOptions


def is_one_ensemble(finders: Finders) -> TypeGuard[Ensemble | str | Path]:
    """As opposed to a table, a list, or a finder that was given a name."""
    if isinstance(finders, str | Path):
        return _with_name(finders)[0] is None and not _is_table(finders)
    return isinstance(finders, Ensemble)


def named_finders(
    finders: Finders, options: Mapping[str, PerTable]
) -> dict[str, Ensemble | ScoresInTable]:
    """In the user's order. `options` has the fields of `TableOptions`."""
    given: list[tuple[str | None, FinderLike]]
    if isinstance(finders, Mapping):
        given = [(str(name), finder) for name, finder in finders.items()]
    else:
        given = [*map(_with_name, finders if isinstance(finders, list | tuple) else [finders])]
    if not given:
        raise UserError("Name at least one finder, or a table of scores.")
    opened = [finder if _is_table(finder) else _finder(finder) for _, finder in given]
    names = _names([name for name, _ in given], opened)
    tables = {n: f for n, f in zip(names, opened, strict=True) if not isinstance(f, Ensemble)}
    chosen: dict[str, dict[str, str]] = {name: {} for name in tables}
    for key, values in options.items():
        for name, value in _by_table(key, values, tables).items():
            chosen[name][key] = value
    return {
        name: finder
        if isinstance(finder, Ensemble)
        else ScoresInTable(finder, TableOptions.parse(chosen[name], f"The options of {name}"))
        for name, finder in zip(names, opened, strict=True)
    }


def _with_name(finder: FinderLike) -> tuple[str | None, FinderLike]:
    """NAME=PATH, unless the whole is a path."""
    if isinstance(finder, str) and "=" in finder.strip("=") and not locate(finder).exists():
        name, _, path = finder.partition("=")
        return name.strip() or None, path
    return None, finder


def _is_table(finder: FinderLike) -> bool:
    if not isinstance(finder, str | Path):
        return not isinstance(finder, Ensemble)
    path = locate(finder)
    return path.is_file() or (path.suffix.lower() in TABLE_SUFFIXES and not path.is_dir())


def _finder(source: FinderLike) -> Ensemble:
    if not (ensemble := Ensemble.load(source)).finds_lenses:
        raise UserError(
            f"{ensemble.source or 'An ensemble'} classifies {ensemble.task}, and only lens finders "
            "are set side by side. Evaluate it alone, or see `platform compare`."
        )
    return ensemble


def _names(given: Sequence[str | None], finders: Sequence[FinderLike]) -> list[str]:
    """By default a file's or a folder's own name, with as much of its path as tells it apart."""
    paths = [_path(finder, number) for number, finder in enumerate(finders, start=1)]
    names = [name or path.name for name, path in zip(given, paths, strict=True)]
    for parts in range(2, 5):
        counts = Counter(names)
        names = [
            "/".join(path.parts[-parts:]) if counts[name] > 1 and not own else name
            for name, own, path in zip(names, given, paths, strict=True)
        ]
    if (commonest := Counter(names).most_common(1)[0])[1] > 1:
        raise UserError(f"Two finders are called {commonest[0]}. Give each a name, as NAME=PATH.")
    return names


def _path(finder: FinderLike, number: int) -> Path:
    if isinstance(finder, str | Path):
        return Path(str(finder)).with_suffix("")
    if not isinstance(finder, Ensemble):
        return Path(f"table {number}")
    path = Path(str(finder.source or f"finder {number}"))
    # Every search calls its own folder so.
    return path.parent if path.name == "ensemble" else path


def _by_table(key: str, given: PerTable, tables: Mapping[str, CatalogueLike]) -> dict[str, str]:
    option = f"--{key.replace('_', '-')}"
    if given and not tables:
        raise UserError(f"{option} is for a table of scores, and none was given.")
    files = {name: _file(table) for name, table in tables.items()}
    chosen, shared = split_by_table(option, given, files)
    if not shared:
        return chosen
    if len(tables) > 1 and (len(shared) > 1 or key not in _FOR_ALL_TABLES):
        raise UserError(
            f"{option}: say which of {listing(list(tables))} is meant, as in "
            f"{next(iter(tables))}={shared[0]}."
        )
    if len(shared) > 1:
        raise UserError(f"{option} is given both {shared[0]} and {shared[1]}. Keep one.")
    return dict.fromkeys(tables, shared[0]) | chosen


def _file(table: CatalogueLike) -> str:
    return str(table) if isinstance(table, str | Path) else ""
