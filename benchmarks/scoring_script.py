"""The script that an astronomer would write in place of `platform ensemble-score`.

It cuts with astropy's Cutout2D from memory-mapped tiles, and runs the same networks in eager torch,
in batches, on every core. It is spared some work: the catalogue names each galaxy's tile, stamps
are centred only to the nearest pixel, no pixel is checked, and nothing is logged.
"""

import argparse
from pathlib import Path

import numpy as np
import torch
from astropy.io import fits
from astropy.nddata import Cutout2D
from astropy.table import Table
from astropy.wcs import WCS
from astropy.wcs.utils import proj_plane_pixel_scales
from torch.nn import functional

from lenstune.ensemble.locations import ensemble_folder
from lenstune.imaging.augmentation import orient
from lenstune.networks.model import Model

# On one core, the fastest of 32, 64, 128 and 256.
BATCH = 256


def cut(path, rows, grid):
    with fits.open(path, memmap=True) as hdus:
        wcs, image = WCS(hdus[0].header, naxis=2), hdus[0].data
        side = round(grid.size * grid.pixel_scale / (3600 * proj_plane_pixel_scales(wcs)[0]))
        positions = np.transpose(wcs.all_world2pix(rows["RA"], rows["DEC"], 0)).tolist()
        planes = image.reshape(-1, *image.shape[-2:])
        cutouts = [
            [Cutout2D(plane, at, side, mode="partial", fill_value=0).data for plane in planes]
            for at in positions
        ]
        stamps = torch.from_numpy(np.array(cutouts, np.float32))
    return functional.interpolate(stamps, grid.size, mode="bicubic", antialias=True)


@torch.inference_mode()
def predict(members, stamps, all_eight):
    stretched = {way: way(stamps) for way in {member.card.preprocessing for member in members}}
    scores = []
    for member in members:
        images = stretched[member.card.preprocessing]
        turns = range(8) if all_eight else member.network.orientations
        logits = torch.stack([member.network(orient(images, turn)) for turn in turns])
        scores.append(logits.double().softmax(dim=-1)[..., 1].mean(dim=0))
    return torch.stack(scores).mean(dim=0)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    for name in ("catalogue", "images", "output"):
        parser.add_argument(name, type=Path)
    parser.add_argument("--ensemble", default="kids-r", help="its members must have one grid")
    parser.add_argument("--all-eight", action="store_true", help="even where they give one answer")
    options = parser.parse_args()

    cards = sorted(ensemble_folder(options.ensemble).glob("members/*/model.json"))
    members = [Model.load(card.parent) for card in cards]
    for member in members:
        member.network.eval()
    tiles = Table.read(options.catalogue).group_by("TILE")
    grid = members[0].card.grid
    stamps = torch.cat([cut(options.images / rows["TILE"][0], rows, grid) for rows in tiles.groups])
    scores = [predict(members, batch, options.all_eight) for batch in stamps.split(BATCH)]
    tiles["score"] = torch.cat(scores).numpy()
    tiles.sort("score", reverse=True)
    tiles.write(options.output, overwrite=True)


if __name__ == "__main__":
    main()
