"""Options that are given for one of several tables, as in `--ra-column north.csv=X_WORLD`."""

from collections.abc import Mapping, Sequence
from pathlib import PurePath

from lenstune.catalogues.columns import listing
from lenstune.errors import UserError, suggestion

__all__ = ["PerTable", "split_by_table"]

# Any number of VALUE or TABLE=VALUE, or a value by each table's name.
type PerTable = str | Sequence[str] | Mapping[str, str] | None


def split_by_table(
    option: str, given: PerTable, paths: Mapping[str, str]
) -> tuple[dict[str, str], list[str]]:
    """The value for each table that is named, and the distinct values that name no table.

    `paths` has each table's file by its name. A table goes by its name, its path, or the end of
    its path, with or without the suffix.
    """
    if isinstance(given, Mapping):
        pairs = list(given.items())
    else:
        texts = [given] if isinstance(given, str) else given or ()
        pairs = [_label_and_value(text, paths) for text in texts]
    chosen: dict[str, str] = {}
    for label, value in (pair for pair in pairs if pair[0]):
        if not (meant := _tables_called(label, paths)):
            raise UserError(f"{option}: no table is called {label}. {suggestion(label, paths)}")
        if len(meant) > 1:
            raise UserError(f"{option}: {label} fits {listing(meant)}. Give one of those in full.")
        if chosen.setdefault(meant[0], value) != value:
            raise UserError(
                f"{option}: {meant[0]} is given both {chosen[meant[0]]} and {value}. Keep one."
            )
    return chosen, list(dict.fromkeys(value for label, value in pairs if not label))


def _label_and_value(text: str, paths: Mapping[str, str]) -> tuple[str, str]:
    """A path or a column's name may hold an equals sign too."""
    splits = [(text[:place], text[place + 1 :]) for place, sign in enumerate(text) if sign == "="]
    named = [pair for pair in splits if _tables_called(pair[0], paths)]
    return (named or splits or [("", text)])[-1]


def _tables_called(label: str, paths: Mapping[str, str]) -> list[str]:
    if label in paths:
        return [label]
    wanted = PurePath(label).parts
    files = {name: PurePath(path) for name, path in paths.items() if path}
    return [name for name, file in files.items() if file.parts == wanted] or [
        name
        for name, file in files.items()
        if wanted in (file.parts[-len(wanted) :], (*file.parent.parts, file.stem)[-len(wanted) :])
    ]
