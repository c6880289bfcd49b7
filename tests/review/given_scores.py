"""Score tables whose scores are given, so that no network runs."""

from collections import Counter

import numpy as np
from astropy.table import Table

from lenstune.catalogues.catalogue import read_catalogue
from lenstune.catalogues.formats.writing import write_table
from lenstune.scoring.score_table import ScoreCard, card_path, ranked_table
from lenstune.stamps.grid import Grid
from lenstune.survey.statuses import count_statuses

from ..survey.skies import offset


def given_scores(folder, rows, suffix=".fits", flagged=None, **columns):
    """`rows` has each one's ID, its arcsec east and north of the tile's centre, and its score."""
    ids, east, north, score = map(np.array, zip(*rows, strict=True))
    ra, dec = offset(east, north)
    listed = Table({"ID": ids, "RA": ra, "DEC": dec, **columns})
    grid = Grid(bands=("r",), size=33, pixel_scale=0.2)
    return write_score_table(
        folder / f"scores{suffix}", listed, score, folder / "images", grid, flagged
    )


def without_lenscat(folder):
    """Reading it takes seconds."""
    (folder / "known.csv").write_text("ra,dec\n200,10\n")
    return {"known": folder / "known.csv"}


def write_score_table(path, listed, score, images, grid, flagged=None):
    """`flagged` has some rows' flags. Without it, the table is from before there were any."""
    listed.write(catalogue := path.with_name("lrgs.ecsv"), overwrite=True)
    status = np.where(np.isnan(score), "outside the images", "ok")
    members, files = {"a": score - 0.01, "b": score + 0.01}, np.full(len(score), "tile_r.fits")
    flags = flagged and np.array([flagged.get(row, "") for row in range(len(score))])
    table, named = ranked_table(
        read_catalogue(catalogue), score, members, status, 0 * score, files, np.zeros((0, 2)), flags
    )
    write_table(table, path, path)
    unused = ("catalogue", "ensemble", "ensemble_fingerprint", "run", "created", "lenstune_version")
    card = ScoreCard(
        **dict.fromkeys(unused, "<i>y"),
        **dict.fromkeys(("bands", "zero_point", "mask_bits")),
        columns=named,
        images=str(images),
        images_from_table="images",
        grid=grid,
        members=tuple(members),
        counts=count_statuses(status),
        flags=flagged and Counter(", ".join(flagged.values()).split(", ")),
        shift=("Scores may mislead:", "  <i>seeing"),
    )
    card_path(path).write_text(card.as_json())
    return path
