"""The Legacy Surveys' pictures as stamp sets of linear flux. Run by itself, it lists their folders.

Needs LENSTUNE_REAL_DATA. `kind` is lens, red-galaxy or bright-galaxy, and `split` train or test.
"""

import os
import sys
from pathlib import Path

import lenstune as lt
from lenstune.storage.workspace import Workspace

sys.path.append(str(Path(__file__).parents[1] / "tools"))
from legacy_hosts import SCALE, import_pictures

__all__ = ["KINDS", "SCALE", "like", "pictures"]

KINDS = ("lens", "red-galaxy", "bright-galaxy")


def pictures(split, kind):
    folder = Workspace.at().root / "legacy-pictures" / f"{split}-{kind}"
    if folder.is_dir():
        return lt.StampSet.open(folder)
    listing = Path(os.environ["LENSTUNE_REAL_DATA"]) / "legacy-pictures" / f"{split}.csv"
    folder.parent.mkdir(parents=True, exist_ok=True)
    return import_pictures(listing, kind, folder)


def like(stamps, pixels, rows=slice(None), **more):
    """A set in memory with these pixels, and the positions of those rows."""
    ra, dec = stamps.positions[rows].T
    grid = {"bands": stamps.grid.bands, "pixel_scale": stamps.grid.pixel_scale}
    return lt.StampSet.from_array(pixels, ra=ra, dec=dec, zero_point=22.5, **grid, **more)


if __name__ == "__main__":
    print(*(pictures("train", kind) for kind in KINDS), sep="\n")
