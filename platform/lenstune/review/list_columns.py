"""Which of the columns that a user names belongs to which list of known lenses."""

from collections.abc import Container, Mapping, Sequence

from lenstune.catalogues.catalogue import CatalogueLike, Columns, catalogue_files
from lenstune.catalogues.columns import listing
from lenstune.catalogues.formats.reading import copy_table, read_table
from lenstune.catalogues.per_table import PerTable, split_by_table
from lenstune.errors import UserError

__all__ = ["NamedColumns", "columns_of_lists"]

# By role: `id`, `ra` or `dec`.
type NamedColumns = Mapping[str, PerTable]


def columns_of_lists(
    lists: Mapping[str, CatalogueLike], named: NamedColumns | Columns
) -> dict[str, Columns]:
    """A name serves the lists that have such a column. In the others it is found as usual."""
    chosen: dict[str, dict[str, str]] = {source: {} for source in lists}
    for role, given in dict(named).items():
        option = f"--{role}-column"
        own, shared = split_by_table(option, given, {source: source for source in lists})
        if shared and lists:
            own |= _sharing(lists, shared, option, settled=own)
        for source, name in own.items():
            chosen[source][role] = name
    return {source: Columns(**names) for source, names in chosen.items()}


def _sharing(
    lists: Mapping[str, CatalogueLike], names: Sequence[str], option: str, settled: Container[str]
) -> dict[str, str]:
    """The one of `names` that each list has, for the lists whose column is not `settled` yet."""
    headers = {source: _header(table, source, names) for source, table in lists.items()}
    having = {
        source: [name for name in names if _holds(header, name)]
        for source, header in headers.items()
    }
    for name in names:
        if not any(name in own for own in having.values()):
            causes = (
                f"{source} has no column {name}. It has: {listing(header)}."
                for source, header in headers.items()
            )
            raise UserError(f"{option}: {' '.join(causes)}")
    having = {source: own for source, own in having.items() if own and source not in settled}
    for source, own in having.items():
        if len(own) > 1:
            raise UserError(
                f"{source} has the columns {listing(own)}. Choose its own with "
                f"{option} '{source}={own[0]}'."
            )
    return {source: own[0] for source, own in having.items()}


def _header(table: CatalogueLike, source: str, expected: Sequence[str]) -> list[str]:
    files = catalogue_files(table)
    return (read_table(files[0], expected) if files else copy_table(table, source)).colnames


def _holds(header: Sequence[str], name: str) -> bool:
    return name.strip().lower() in map(str.lower, header)
