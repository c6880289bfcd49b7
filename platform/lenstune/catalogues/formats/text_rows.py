"""Splitting the lines under a header into cells, a block of lines at a time."""

import csv
import io
import re
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from itertools import chain
from typing import TextIO

import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.csv

from lenstune.errors import UserError

__all__ = ["Header", "RowReader", "is_comment", "split_lines"]

BLOCK_CHARACTERS = 2**24

_MAY_BE_COMMENT = re.compile(r'\n[" ]*#')


@dataclass(frozen=True)
class Header:
    """`line` counts from 0."""

    line: int
    delimiter: str
    cells: list[str]


def split_lines(lines: Iterable[str], delimiter: str) -> Iterator[list[str]]:
    if delimiter == " ":
        lines = (line.replace("\t", " ").strip() + "\n" for line in lines)
    return csv.reader(lines, delimiter=delimiter, skipinitialspace=True)


def is_comment(line: str) -> bool:
    return line.lstrip('" ').startswith("#") and not line.upper().startswith("#N/A")


class RowReader:
    """Passes over comments, empty rows and repeated headers, and refuses a row of the wrong width.

    Python's reader decides all that, row by row. Arrow's is many times faster, and takes each block
    that holds nothing but plain rows.
    """

    def __init__(self, file: TextIO, header: Header, owner: str) -> None:
        self._file, self._header, self._owner = file, header, owner
        self._number, self._line = header.line + 1, ""
        self._within_row = False
        edge = rf"[^{re.escape(header.delimiter)}\n]"
        self._quoted_cell = re.compile(rf'"(?<!{edge}")[^"\n]*"(?!{edge})')

    def rows(self, lines: Iterable[str]) -> Iterator[list[str]]:
        """The rows that start in `lines`, which are the latest to have been read from the file."""
        names = self._header.cells
        width, needed = len(names), max(place + 1 for place, name in enumerate(names) if name)
        for cells in split_lines(self._uncommented(lines), self._header.delimiter):
            self._within_row = False
            if not "".join(cells).strip() or self._repeats_header(cells):
                continue
            if len(cells) < needed or "".join(cells[width:]).strip():
                raise UserError(
                    f"{self._owner}, line {self._number}: {len(cells)} values under {width} column "
                    f"names, in {self._line.strip()[:60]!r}. Mend the line, or delete it."
                )
            yield cells[:width] + [""] * (width - len(cells))

    def blocks(self, first_rows: Iterable[Sequence[str]]) -> Iterator[pa.Table]:
        """The stripped cells of `first_rows`, and then of the rest of the file."""
        yield self._cells_of(first_rows)
        while block := self._file.read(BLOCK_CHARACTERS) + self._file.readline():
            if (cells := self._plain_cells(block)) is None:
                cells = self._cells_of(self.rows(io.StringIO(block)))
            else:
                self._number += block.count("\n")
            yield cells

    def _repeats_header(self, cells: list[str]) -> bool:
        # Where files have been joined end to end, each may start with a byte order mark.
        first, *others = self._header.cells
        if cells[0].strip('\ufeff"').strip() != first:
            return False
        return [cell.strip() for cell in cells[1:]] == others

    def _uncommented(self, lines: Iterable[str]) -> Iterator[str]:
        start = self._number
        for line in chain(lines, self._rest_of_row()):
            self._number, self._line = self._number + 1, line
            if not self._within_row:
                start = self._number
                self._within_row = not is_comment(line) or self._starts_with_id(line)
            if self._within_row:
                yield line
        if self._within_row:
            raise UserError(
                f"{self._owner}, line {start}: a quotation mark is never closed, so the rest of "
                "the file would be one value. Close it, or delete it."
            )

    def _rest_of_row(self) -> Iterator[str]:
        """A quoted cell may have line breaks, and so run past the end of a block."""
        while self._within_row and (line := self._file.readline()):
            yield line

    def _starts_with_id(self, line: str) -> bool:
        """An ID such as #4 starts a row, not a comment."""
        if not re.match(r'"?#\S', line):
            return False
        return len(next(split_lines([line], self._header.delimiter))) == len(self._header.cells)

    def _plain_cells(self, block: str) -> pa.Table | None:
        """None unless Arrow is sure to read the block as `rows` would."""
        delimiter, block = self._header.delimiter, f"\n{block}"
        if delimiter == " " or ("#" in block and _MAY_BE_COMMENT.search(block)):
            return None
        if '"' in block and '"' in self._quoted_cell.sub("", block):
            return None
        try:
            cells = self._parsed(block, delimiter)
        except pa.ArrowInvalid:
            return None
        # An empty row, or another header, shows in its first cell.
        doubtful = rf"^(\x{{feff}}.*|\Q{self._header.cells[0]}\E|)$"
        return None if pc.any(pc.match_substring_regex(cells[0], doubtful)).as_py() else cells

    def _cells_of(self, rows: Iterable[Sequence[str]]) -> pa.Table:
        # Given Python's own strings, Arrow would import pandas.
        (text := io.StringIO()).write("\n")
        csv.writer(text, quoting=csv.QUOTE_ALL, lineterminator="\n").writerows(rows)
        return self._parsed(text.getvalue(), ",")

    def _parsed(self, text: str, delimiter: str) -> pa.Table:
        """`text` starts with a line break, as Arrow refuses an empty file."""
        names, data = [str(place) for place in range(len(self._header.cells))], text.encode()
        cells = pyarrow.csv.read_csv(
            pa.BufferReader(data),
            pyarrow.csv.ReadOptions(column_names=names, block_size=len(data), use_threads=False),
            pyarrow.csv.ParseOptions(delimiter=delimiter, newlines_in_values=True),
            pyarrow.csv.ConvertOptions(column_types=dict.fromkeys(names, pa.string())),
        )
        return pa.Table.from_arrays(list(map(pc.utf8_trim_whitespace, cells.columns)), names)
