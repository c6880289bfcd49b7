"""Write the synthetic surveys that scoring_speed.py reads. What is there already is kept.

The galaxies are only roughly like LRGs, as nothing but time is measured on them.
"""

import argparse
from pathlib import Path

import numpy as np
from astropy.io import fits
from astropy.table import Table, vstack
from astropy.wcs import WCS

# The LRGs of Petrillo et al. 2019, and the KiDS tiles that they came from.
GALAXIES, TILES = 21_789, 255
SIDE, REAL_SIDE, PIXEL_SCALE = 1024, 19_000, 0.2
NOISE = 2.5e-12  # a KiDS r-band pixel's, at zero point 0
REACH = 40
CROWD = 10_000
# With the gigabytes that each takes.
SURVEYS = {"paper": 1, "colour": 3, "ten-times": 10, "real-sized": 2}


def galaxy_shapes(rng, count=100):
    """Ellipticals, a tenth of them with a ring, in units of the noise."""
    y, x = np.mgrid[-REACH : REACH + 1, -REACH : REACH + 1]
    shapes = []
    for number in range(count):
        turned = (x + 1j * y) * np.exp(1j * rng.uniform(0, np.pi))
        radius = np.hypot(turned.real, turned.imag / rng.uniform(0.6, 1))
        light = (1 + (radius / rng.uniform(2.5, 5)) ** 2) ** -1.5
        if number % 10 == 0:
            light += 0.1 * np.exp(-((np.hypot(x, y) - rng.uniform(8, 18)) ** 2) / 6)
        shapes.append(light * rng.uniform(30, 150))
    return np.float32(shapes)


class Painter:
    def __init__(self):
        self.rng = np.random.default_rng(0)
        self.shapes = galaxy_shapes(self.rng)
        self.noise = self.rng.standard_normal(2**24, np.float32)

    def tile(self, number, side, count, name):
        """Pixels, header and catalogue. Tiles lie 1.2° apart, so none overlaps another."""
        wcs = WCS(naxis=2)
        wcs.wcs.ctype, wcs.wcs.crpix = ["RA---TAN", "DEC--TAN"], [(side + 1) / 2] * 2
        wcs.wcs.crval = [1.5 * (number % 200) + 1, -35 + 1.2 * (number // 200)]
        wcs.wcs.cd = np.diag([-PIXEL_SCALE, PIXEL_SCALE]) / 3600
        header = wcs.to_header()
        header.update(FILTER="r", MAGZERO=0.0)

        image = np.resize(self.noise[self.rng.integers(2**23) :], (side, side))
        cells = int(np.ceil(np.sqrt(count)))
        pitch = (side - 40) // cells
        corners = np.divmod(self.rng.permutation(cells**2)[:count], cells)
        within = self.rng.integers(pitch - 2 * REACH, size=(2, count))
        y, x = np.multiply(corners, pitch) + 20 + REACH + within
        for row, column in zip(y, x, strict=True):
            box = np.s_[row - REACH : row + REACH + 1, column - REACH : column + REACH + 1]
            image[box] += self.shapes[self.rng.integers(len(self.shapes))]
        image *= NOISE
        ra, dec = wcs.all_pix2world(x, y, 0)
        ids = number * 100_000 + np.arange(count)
        return image, header, Table({"ID": ids, "RA": ra, "DEC": dec, "TILE": [name] * count})


def write_survey(folder, painter, copies, colour=False):
    """Each of the `copies` is another sky of the paper's size, in a subfolder with a catalogue."""
    for copy in range(copies):
        part = folder / f"part-{copy}"
        if (part / "lrgs.fits").exists():
            continue
        (part / "images").mkdir(parents=True, exist_ok=True)
        tables = []
        for n, rows in enumerate(np.array_split(range(GALAXIES), TILES), copy * TILES):
            image, header, table = painter.tile(n, SIDE, len(rows), f"tile-{n:04d}.fits")
            if colour:
                image = np.stack([image * share for share in (0.3, 1, 2)])
                del header["FILTER"]
                header["BANDS"] = "grz"
            fits.writeto(part / "images" / table["TILE"][0], image, header, overwrite=True)
            tables.append(table)
        vstack(tables).write(part / "lrgs.fits")
    parts = [Table.read(path) for path in sorted(folder.glob("part-*/lrgs.fits"))]
    vstack(parts).write(folder / "all.fits", overwrite=True)


def write_real_sized(folder, painter):
    if (folder / "lrgs.fits").exists():
        return
    folder.mkdir(parents=True, exist_ok=True)
    image, header, table = painter.tile(0, REAL_SIDE, CROWD, "plain.fits")
    fits.writeto(folder / "plain.fits", image, header, overwrite=True)
    # Rice in rows, as fpack writes by default.
    fits.CompImageHDU(image, header, quantize_level=4).writeto(folder / "rice.fz", overwrite=True)
    table.write(folder / "crowd.fits", overwrite=True)
    table[: GALAXIES // TILES].write(folder / "lrgs.fits")


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path)
    parser.add_argument("--surveys", nargs="+", choices=SURVEYS, default=SURVEYS, help=str(SURVEYS))
    options, painter = parser.parse_args(), Painter()
    write_survey(options.folder / "survey", painter, 10 if "ten-times" in options.surveys else 1)
    if "colour" in options.surveys:
        write_survey(options.folder / "colour", painter, copies=1, colour=True)
    if "real-sized" in options.surveys:
        write_real_sized(options.folder / "real-sized", painter)


if __name__ == "__main__":
    main()
