"""The Legacy Surveys' pictures as stamp sets. The builders read only the training list."""

from pathlib import Path

import numpy as np
from astropy.table import Table
from PIL import Image

from lenstune.mocks.finder.distant import moved_away
from lenstune.mocks.finder.sky_noise import sky_noise
from lenstune.mocks.priors import log_uniform
from lenstune.stamps.grid import Grid
from lenstune.stamps.stamp_set import StampSet
from lenstune.stamps.writing import Stamps, write_stamp_set
from lenstune.workflows.import_stamps import import_stamps

SCALE, SEEING = 0.262, {"g": 1.3, "r": 1.2, "z": 1.1}
CREDIT = (
    "The Legacy Surveys' pictures are CC BY 4.0. Their nearby galaxies are from Galaxy10 DECaLS, "
    "and were classed by the Galaxy Zoo volunteers."
)


def pictures(data: Path, kind: str, folder: Path) -> StampSet:
    """The training pictures of one `kind`, with the surveys' usual seeing."""
    seeing = {f"seeing_{band}": each for band, each in SEEING.items()}
    return import_pictures(data / "legacy-pictures" / "train.csv", kind, folder / kind, **seeing)


def import_pictures(listing: Path, kind: str, output: Path, **columns: float) -> StampSet:
    """The listed pictures of the `kind` lens, red-galaxy or bright-galaxy, as linear flux."""
    rows = Table.read(listing)
    rows = rows[rows["kind"] == kind]["file", "ra", "dec", "north", "morphology"]
    rows.rename_column("file", "id")
    for name, value in columns.items():
        rows[name] = value
    pixels = np.array([Image.open(listing.parent / "images" / name) for name in rows["id"]])
    return import_stamps(pixels, output, table=rows, stretch="legacy-viewer", pixel_scale=SCALE)


def further(
    nearby: StampSet, rows: np.ndarray, factors: tuple[float, float], grid: Grid, output: Path
) -> StampSet:
    """Those `rows`, each moved to its own multiple of its distance, on `grid`."""
    rng, seeing = np.random.default_rng(0), np.array(list(SEEING.values()))
    # A coarser pixel averages the noise of several.
    averaged = SCALE / grid.known_scale("The finder's grid")
    moved = np.empty((len(rows), *grid.shape), np.float32)
    for place, row in enumerate(rows):
        stamp, factor = nearby.pixels[row], log_uniform(rng, factors)
        noise = averaged * sky_noise(stamp, SCALE)
        moved[place] = moved_away(stamp, nearby.grid, grid, factor, seeing, noise, rng)
    table = nearby.table[rows]
    table["id"] = [f"{name}-{place}" for place, name in enumerate(table["id"])]
    manifest = nearby.manifest.model_copy(update={"grid": grid, "zero_point": None, "recipe": {}})
    return write_stamp_set(output, manifest, [Stamps(moved, table)], len(rows))


def are_ellipticals(nearby: StampSet) -> np.ndarray:
    return np.char.endswith(np.asarray(nearby.table["morphology"], str), "round_smooth")
