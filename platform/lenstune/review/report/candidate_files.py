"""The gallery's candidates as tables and DS9 regions: all of them, and those in no list."""

import csv
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np
from astropy.table import MaskedColumn, Table

from lenstune.catalogues.formats.writing import write_table
from lenstune.review.report.gallery import Candidate
from lenstune.review.score_text import score_text

__all__ = ["CANDIDATE_FILES", "candidate_table", "quoted", "write_candidate_files"]

ALL, NEW = "candidates", "new_candidates"
CANDIDATE_FILES = tuple(name + suffix for name in (ALL, NEW) for suffix in (".csv", ".reg"))
RADIUS = 6  # of a region in arcsec, which leaves the arcs clear
REGION_HEADER = "# Region file format: DS9 version 4.1\nicrs\n"


def candidate_table(entries: Sequence[Candidate], compared: bool) -> Table:
    """`known` is empty unless the candidate has a position, and was `compared` with a list."""
    ra, dec = np.transpose([(each.ra, each.dec) for each in entries])
    unplaced = np.isnan(ra)
    return Table(
        {
            "id": [each.id for each in entries],
            "ra": MaskedColumn(ra, mask=unplaced, unit="deg"),
            "dec": MaskedColumn(dec, mask=unplaced, unit="deg"),
            "score": [each.score for each in entries],
            "rank": [each.rank for each in entries],
            "known": MaskedColumn(
                [each.known is not None for each in entries], mask=unplaced | (not compared)
            ),
        }
    )


def write_candidate_files(
    entries: Sequence[Candidate], table: Table, folder: Path
) -> dict[str, Any]:
    """Returns their text, by candidate, from which the page saves any choice of them."""
    regions = np.array([_regions(each) for each in entries], object)
    choices = {ALL: np.ones(len(table), bool)}
    if not table["known"].mask.all():
        choices[NEW] = ~np.array(table["known"].filled(True))
    for name, rows in choices.items():
        write_table(table[rows], Path(f"{name}.csv"), folder / f"{name}.csv")
        if any(regions):
            text = REGION_HEADER + "".join(regions[rows])
            (folder / f"{name}.reg").write_text(text, encoding="utf-8")
    with (folder / f"{ALL}.csv").open(encoding="utf-8", newline="") as file:
        return {"csv": list(csv.reader(file)), "reg": [REGION_HEADER, *regions]}


def quoted(text: str) -> str:
    """DS9 has no escapes, only three kinds of quotes, so take a kind that `text` lacks.

    Text that has all three gets round brackets for its braces.
    """
    text = "".join(character if character.isprintable() else " " for character in text)
    for quotes in ("{}", '""', "''"):
        if not set(quotes) & set(text):
            return quotes[0] + text + quotes[1]
    return quoted(text.replace("{", "(").replace("}", ")"))


def _regions(each: Candidate) -> str:
    if not each.placed:
        return ""
    label = " ".join(filter(None, [f"{each.rank}:", each.id, f"({score_text(each.score, 2)})"]))
    colour, tag = ("cyan", "known") if each.known else ("yellow", "candidate")
    circle = f"circle({each.ra:.7f},{each.dec:.7f},"
    lines = f'{circle}{RADIUS}") # color={colour} tag={{{tag}}} text={quoted(label)}\n'
    if each.ring:
        lines += f'{circle}{each.ring.radius:.3f}") # color=green dash=1 tag={{einstein}}\n'
    return lines
