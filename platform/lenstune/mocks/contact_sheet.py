"""A picture of some of a set's stamps, to look at before training on them."""

from pathlib import Path

import numpy as np
import pyarrow.parquet as pq

from lenstune.imaging.composite import picture
from lenstune.imaging.contact_sheet import SHEET_PICTURES, write_sheet
from lenstune.stamps.manifest import TABLE
from lenstune.stamps.stamp_set import StampSet

__all__ = ["write_contact_sheet"]


def write_contact_sheet(stamps: StampSet, path: Path) -> None:
    """The first stamps of each class, in rows of their own."""
    with pq.ParquetFile(stamps.path / TABLE) as file:
        table = next(file.iter_batches(SHEET_PICTURES, row_groups=[0])).to_pydict()
    rows = np.arange(len(table["id"]))
    if stamps.classes:
        rows = np.argsort(table["label"], kind="stable")
    captions = []
    for row in rows:
        words = [stamps.classes[table["label"][row]]] if stamps.classes else []
        words += [str(table["kind"][row])] if "kind" in table else []
        captions.append(", ".join(words))
    bands, encoding = stamps.grid.bands, stamps.manifest.encoding
    write_sheet([picture(stamp, bands, encoding) for stamp in stamps.pixels[rows]], captions, path)
