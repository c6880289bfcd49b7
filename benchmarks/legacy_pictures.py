"""The Legacy Surveys' pictures as stamp sets of linear flux. Run by itself, it lists their folders.

Needs LENSTUNE_REAL_DATA. `kind` is lens, red-galaxy or bright-galaxy, and `split` train or test.
"""

import os
from pathlib import Path

import numpy as np
from astropy.table import Table
from PIL import Image

import lenstune as lt
from lenstune.storage.workspace import Workspace

KINDS = ("lens", "red-galaxy", "bright-galaxy")
SCALE, STRETCH = 0.262, "legacy-viewer"


def pictures(split, kind):
    folder = Workspace.at().root / "legacy-pictures" / f"{split}-{kind}"
    if folder.is_dir():
        return lt.StampSet.open(folder)
    source = Path(os.environ["LENSTUNE_REAL_DATA"]) / "legacy-pictures"
    rows = Table.read(source / f"{split}.csv")
    rows = rows[rows["kind"] == kind]["file", "ra", "dec", "north"]
    rows.rename_column("file", "id")
    pixels = np.array([Image.open(source / "images" / name) for name in rows["id"]])
    folder.parent.mkdir(parents=True, exist_ok=True)
    return lt.import_stamps(pixels, folder, table=rows, stretch=STRETCH, pixel_scale=SCALE)


def like(stamps, pixels, rows=slice(None), **more):
    """A set in memory with these pixels, and the positions of those rows."""
    ra, dec = stamps.positions[rows].T
    grid = {"bands": stamps.grid.bands, "pixel_scale": stamps.grid.pixel_scale}
    return lt.StampSet.from_array(pixels, ra=ra, dec=dec, zero_point=22.5, **grid, **more)


if __name__ == "__main__":
    print(*(pictures("train", kind) for kind in KINDS), sep="\n")
