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
_ANGLE = r"(?i)\b(deg(rees?)?|rad(ians?)?|hour(s|angle)?|arc(min|sec)|[hd]:?m:?s)\b|°"


def read_delimited(
    file: TextIO, owner: str, expected: Collection[str], id_column: str
) -> TextTable:
    """`expected` adds to the usual column names, by which the header is told from a title."""
    lines = _first_lines(file)
    try:
        header = _find_header(lines, owner, expected)
        reader = RowReader(file, header, owner)
        ids = {0, *(place for place, name in enumerate(header.cells) if _is_id(name, id_column))}
        unit_row, rows = _split_units(reader.rows(lines[header.line + 1 :]), ids)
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


def _split_units(
    rows: Iterator[list[str]], ids: Collection[int]
) -> tuple[list[str], Iterator[list[str]]]:
    """VizieR puts a row of units and a row of dashes under the header.

    Dashes are also an object's missing values, so `ids` are the columns that may name one.
    """
    first = list(islice(rows, 2))
    if first and _beside_dashes(first[0]) == set():
        return [], chain(first[1:], rows)
    if len(first) == 2 and _are_ruled_units(first[0], first[1], ids):
        return first[0], rows
    words = " ".join(first[0]).lower() if first else ""
    if re.search(r"\bdeg(rees)?\b", words) and not re.search(r"\d", words):
        return first[0], chain(first[1:], rows)
    return [], chain(first, rows)


def _are_ruled_units(units: Sequence[str], rule: Sequence[str], ids: Collection[int]) -> bool:
    others = _beside_dashes(rule)
    if others is None or any(re.fullmatch(r"[\s+−:.,-]*\d[\d\s:.,]*", cell) for cell in units):
        return False
    if any(re.search(_ANGLE, cell) for cell in units):
        # A user may have added a column of their own since the export.
        return len(others) <= 1 and others.isdisjoint(ids)
    return not others and not any(re.search(r"\w", units[place]) for place in ids)


def _beside_dashes(row: Sequence[str]) -> set[int] | None:
    """The cells that hold something else, or None if no cell is of dashes."""
    filled = {place for place, cell in enumerate(row) if cell.strip()}
    dashed = {place for place in filled if re.fullmatch(r"[-=]+", row[place].strip())}
    return filled - dashed if dashed else None


def _distinct(names: Sequence[str]) -> Iterator[str]:
    seen: Counter[str] = Counter()
    for index, name in enumerate(names):
        seen[name] += 1
        if not name:
            yield f"column_{index + 1}"
        else:
            yield name if seen[name] == 1 else f"{name} ({seen[name]})"
