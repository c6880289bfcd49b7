"""Text tables whose header describes their columns, as archives and journals serve them."""

import re
from itertools import takewhile
from pathlib import Path
from typing import TextIO

import numpy as np
from astropy.io import ascii as text_tables
from astropy.table import Table
from astropy.table.meta import YamlParseError, get_header_from_yaml

from lenstune.errors import UserError

__all__ = ["read_described"]

_LONGEST_HEADER = 2**20
_SEXTRACTOR = re.compile(r"#\s+1\s+\w+.*\n#\s+\d+\s+\w")
# Keywords, the names between bars, and then the types or a row. Markdown's rows have bars too.
_IPAC = re.compile(
    r"(?:\\.*\n|[ \t]*\n)*+\|.*\|[ \t]*\n(?:\|[ -]*[ildfrc][a-z]*[ -]*\|| +[^|\n]+\n)"
)
_BYTE_BY_BYTE = re.compile(r"^Byte-by-byte Description of file:(.*)", re.IGNORECASE | re.MULTILINE)


def read_described(file: TextIO, path: Path) -> Table | None:
    """ECSV, SExtractor, IPAC, or the fixed columns of the AAS journals and the CDS. Else None."""
    start = file.read(_LONGEST_HEADER)

    def lines() -> list[str]:
        return (start + file.read()).split("\n")

    if start.startswith("# %ECSV"):
        return _read_ecsv(lines())
    if _SEXTRACTOR.match(start):
        return Table.read(lines(), format="ascii.sextractor")
    if _IPAC.match(start):
        return _read_ipac(lines(), path)
    if _BYTE_BY_BYTE.search(start):
        return Table.read(_filled(lines()), format="ascii.mrt")
    if readme := _readme(path):
        reader = text_tables.get_reader(reader_cls=text_tables.Cds, readme=readme)
        reader.data.table_name = path.name
        return reader.read(_filled(lines()))
    return None


def _filled(lines: list[str]) -> list[str]:
    return [line for line in lines if line.strip()]


def _read_ecsv(lines: list[str]) -> Table:
    """Gaia's archive writes `null` where the standard has an empty cell."""
    comments = takewhile(lambda line: line.startswith("#"), lines[1:])
    try:
        header = get_header_from_yaml(line[2:] for line in comments if not line.startswith("##"))
        numeric = [
            column["name"]
            for column in header["datatype"]
            if column["datatype"] != "string" or column.get("subtype", "json") != "json"
        ]
    except (YamlParseError, KeyError) as error:
        raise ValueError("its ECSV header does not list the columns") from error
    nulls = [("null", "0", name) for name in numeric]
    return Table.read(lines, format="ascii.ecsv", fill_values=[("", "0"), *nulls])


def _read_ipac(lines: list[str], path: Path) -> Table:
    """Astropy would drop a sign or a digit that has slipped under one of the header's bars."""
    names = next(line.rstrip() for line in lines if line.startswith("|"))
    bars = np.flatnonzero(np.array(list(names)) == "|").tolist()
    for number, line in enumerate(lines, 1):
        outside = "".join(line[bar : bar + 1] for bar in bars) + line[len(names) :]
        if not line.startswith(("\\", "|")) and outside.strip():
            raise UserError(
                f"{path}, line {number}: the values do not lie between the bars of the IPAC "
                "header. Line them up, or save the table as CSV."
            )
    return Table.read(lines, format="ascii.ipac", fill_values=[("", "0"), ("null", "0")])


def _readme(path: Path) -> list[str] | None:
    """The CDS describes a catalogue's files in a ReadMe beside them."""
    name, readme = path.name.removesuffix(".gz"), path.with_name("ReadMe")
    if not (name.endswith(".dat") and readme.is_file()):
        return None
    text = readme.read_text(encoding="utf-8", errors="replace")
    described = " ".join(_BYTE_BY_BYTE.findall(text)).replace(",", " ").split()
    return text.splitlines() if any(map(Path(name).match, described)) else None
