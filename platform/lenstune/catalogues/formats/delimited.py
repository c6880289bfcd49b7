"""Tables of delimited text, as archives export them and spreadsheets save them."""

import csv
import re
from collections import Counter
from collections.abc import Collection, Iterator, Sequence
from itertools import chain, islice
from typing import TextIO

from astropy.units import Unit

from lenstune.catalogues.columns import DEC_NAMES, ID_NAMES, RA_NAMES, plain_name
from lenstune.catalogues.formats.text_cells import has_decimal_commas, unguarded
from lenstune.catalogues.formats.text_rows import Header, RowReader, is_comment, split_lines
from lenstune.catalogues.formats.text_table import Field, StoredCells, TextTable
from lenstune.errors import UserError

__all__ = ["UNIT_COLUMN", "read_delimited"]

# Commas come late, as a file with another delimiter may use them in its decimals.
DELIMITERS = ("\t", ";", "|", ",", " ")
HEADER_WITHIN = 50
# CSV has no place for units, so `write_table` gives the unit of NAME in a column NAME.unit.
UNIT_COLUMN = ".unit"
# The most dashes that stand for a missing value.
_LONGEST_BLANK = 3


def read_delimited(
    file: TextIO, owner: str, expected: Collection[str], id_column: str
) -> TextTable:
    """`expected` adds to the usual column names, by which the header is told from a title."""
    lines = _first_lines(file)
    try:
        header = _find_header(lines, owner, expected)
        reader = RowReader(file, header, owner)
        unit_row, rows = _split_units(reader.rows(lines[header.line + 1 :]))
        cells = StoredCells(reader.blocks(rows), owner)
    except csv.Error as error:
        raise UserError(f"{owner} is not a readable table: {error}.") from error
    places = {
        name: place
        for place, name in enumerate(_distinct(list(map(unguarded, header.cells))))
        if header.cells[place] or _distinct_cells(cells, place)
    }
    units = {name: unit_row[place].strip() for name, place in places.items()} if unit_row else {}
    units |= _take_unit_columns(places, cells)
    fields = {
        name: Field(
            place,
            is_id=_is_id(name, id_column),
            unit=Unit(units[name], parse_strict="silent") if units.get(name) else None,
        )
        for name, place in places.items()
    }
    sample = [cells.sample[place] for place in places.values()]
    return TextTable(cells, fields, has_decimal_commas(sample, header.delimiter))


def _first_lines(file: TextIO) -> list[str]:
    """Enough to hold the header, and under it a row of units and a rule."""
    lines, wanted = [], 2 * HEADER_WITHIN
    while wanted and (line := file.readline()):
        lines.append(line)
        wanted -= _has_content(line)
    return lines


def _has_content(line: str) -> bool:
    return bool(re.search(r"\w", line)) and not is_comment(line)


def _is_id(name: str, id_column: str) -> bool:
    usual = plain_name(name) in (plain_name(id_column), *chain(*ID_NAMES))
    return usual or name.lower().endswith(("_id", "objid"))


def _distinct_cells(cells: StoredCells, place: int) -> list[str]:
    """Those of one column that are not empty."""
    return sorted(filter(None, cells.column(place).unique().to_pylist()))


def _take_unit_columns(places: dict[str, int], cells: StoredCells) -> dict[str, str]:
    """Remove the columns that only give another's unit. That of a vector serves all its parts."""
    stated: dict[str, str] = {}
    for name in [name for name in places if name.endswith(UNIT_COLUMN)]:
        measured = name.removesuffix(UNIT_COLUMN)
        parts = [other for other in places if re.fullmatch(rf"{re.escape(measured)}(_\d+)+", other)]
        if len(units := _distinct_cells(cells, places[name])) > 1:
            raise ValueError(f"{name} gives several units: {', '.join(units)}")
        if units and (described := [measured] if measured in places else parts):
            stated |= dict.fromkeys(described, *units)
            del places[name]
    return stated


def _find_header(lines: Sequence[str], owner: str, expected: Collection[str]) -> Header:
    """Of the first lines, the one with the most familiar column names, or else the widest."""
    usual = chain(*RA_NAMES, *DEC_NAMES, *ID_NAMES, ["label"])
    familiar = {*usual, *map(plain_name, expected)} - {""}
    numbers = [n for n, line in enumerate(lines) if _has_content(line)][:HEADER_WITHIN]
    if not numbers:
        raise UserError(f"{owner} is empty.")
    # TOPCAT and numpy.savetxt put the header in a comment, just above the rows.
    comments = [n for n in range(numbers[0]) if is_comment(lines[n]) and re.search(r"\w", lines[n])]
    ranked = []
    for delimiter in DELIMITERS:
        rows = {
            n: [cell.strip() for cell in next(split_lines([lines[n].lstrip("# ")], delimiter))]
            for n in (*numbers, *comments[-2:])
        }
        [(width, _)] = Counter(len(rows[n]) for n in reversed(numbers)).most_common(1)
        for n, cells in rows.items():
            fits = len(cells) == width
            known = sum(plain_name(cell) in familiar for cell in cells)
            if n in comments and not (fits and known):
                continue
            # A title can mention RA and Dec, but its words do not line up with the rows.
            known *= fits or (delimiter != " " and known > 1)
            full = fits and width > 1 and 2 * sum(map(bool, cells)) > width
            rank = (known, full and delimiter != " ", full, n not in comments, -n)
            ranked.append((rank, Header(n, delimiter, cells)))
    header = max(ranked, key=lambda entry: entry[0])[1]
    if any(re.fullmatch(r"[+-]?\d+[.,]\d+", cell) for cell in header.cells):
        raise UserError(f"{owner} has no line of column names. Add one, such as: ID,RA,DEC")
    return header


def _split_units(rows: Iterator[list[str]]) -> tuple[list[str], Iterator[list[str]]]:
    """VizieR puts a row of units and a row of dashes under the header."""
    first = list(islice(rows, 2))
    if first and _is_rule(first[0], above=None):
        return [], chain(first[1:], rows)
    if len(first) == 2 and _is_rule(first[1], above=first[0]):
        return first[0], rows
    words = " ".join(first[0]).lower() if first else ""
    if re.search(r"\bdeg(rees)?\b", words) and not re.search(r"\d", words):
        return first[0], chain(first[1:], rows)
    return [], chain(first, rows)


def _is_rule(row: Sequence[str], above: Sequence[str] | None) -> bool:
    """Mostly dashes. A user may have added a column of their own since the export."""
    cells = [cell.strip() for cell in row]
    dashed = [place for place, cell in enumerate(cells) if re.fullmatch(r"[-=]+", cell)]
    others = sum(map(bool, cells)) - len(dashed)
    if not dashed or others > (len(dashed) > 2):
        return False
    if any(len(cells[place]) > _LONGEST_BLANK for place in dashed):
        return True
    # Short dashes are also an object's missing values. Its row, and the one above, must stay.
    if above is None:
        return not others
    return not any(re.search(r"\d|^\s*-+\s*$", above[place]) for place in dashed)


def _distinct(names: Sequence[str]) -> Iterator[str]:
    seen: Counter[str] = Counter()
    for index, name in enumerate(names):
        seen[name] += 1
        if not name:
            yield f"column_{index + 1}"
        else:
            yield name if seen[name] == 1 else f"{name} ({seen[name]})"
