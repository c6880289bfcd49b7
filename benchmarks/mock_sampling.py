"""The share of pixels where a mock is within a third of the noise of a converged rendering.

    python benchmarks/mock_sampling.py substructure|finder [--count N] [--presets ...]
        [--instruments ...] [--set KEY=VALUE] [--finer N]

The reference meets the PSF on a grid `finer` times finer than the pixels. The finder's arcs are
stored and composed as in training, on synthetic LRGs, at the highest contrast of the priors. They
are measured alone, and in the whole stamp with its LRG and neighbours.
"""

import argparse
import math
from collections.abc import Iterator

import numpy as np
from mock_reference import airy, converged, moffat

from lenstune.lensing.psf import without_pixel
from lenstune.lensing.scene import Scene, Sersic
from lenstune.mocks.finder.arcs import ArcMocks
from lenstune.mocks.finder.composition import add_light
from lenstune.mocks.finder.host_pool import Hosts, central_peak
from lenstune.mocks.finder.hosts import HostMocks
from lenstune.mocks.finder.recipe import FinderRecipe
from lenstune.mocks.finder.seeing import draw_conditions, flux_of, flux_per_electron
from lenstune.mocks.substructure.recipe import SubstructureRecipe
from lenstune.mocks.substructure.rings import SubstructureMocks
from lenstune.settings import parse_assignments
from lenstune.stamps.instrument import load_instrument

INSTRUMENTS = ("kids", "des", "hsc", "legacy", "euclid-vis", "rubin")


def share_within(image: np.ndarray, truth: np.ndarray, variance: np.ndarray) -> float:
    return float(np.mean(np.abs(image - truth) < np.sqrt(variance) / 3))


def substructure(recipe: SubstructureRecipe, count: int, finer: int) -> Iterator[float]:
    mocks, scale = SubstructureMocks(recipe, seed=0), recipe.pixel_scale
    for index, row in enumerate(mocks(range(count)).table):
        scene, width = mocks.scene(index), row["seeing"] / scale
        psf = airy(recipe.psf_first_zero / scale)
        if not math.isnan(width):
            psf = moffat(width, math.ceil(2.5 * width))
        image, sky = mocks.exposure(mocks.blurred(scene, row["seeing"]), row["snr"])
        truth, _ = mocks.exposure(converged(scene, recipe.size, scale, psf, finer), row["snr"])
        yield share_within(image, truth, truth + sky)


def finder(
    recipe: FinderRecipe, count: int, finer: int, fwhm: float | None = None
) -> Iterator[tuple[float, float]]:
    """In the sharpest of the recipe's bands, with its seeing or else `fwhm`."""
    recipe = recipe.changed({"grid.bands": [min(recipe.grid.bands, key=recipe.seeing)]})
    recipe = recipe.changed({"contrast": recipe.contrast[1]})
    alone = recipe.changed({"neighbours.density": 0})
    arcs, hosts, size, scale = (
        ArcMocks(recipe, 0),
        HostMocks(recipe, 0),
        recipe.grid.size,
        recipe.pixel_scale,
    )
    for index in range(count):
        rng = np.random.default_rng(index)
        seeing, _, noise = draw_conditions(recipe, rng)
        seeing[0] = fwhm or seeing[0]
        psf = moffat(without_pixel(seeing[0] / scale), recipe.psf_reach(seeing[0]))
        host, row = hosts.galaxy(seeing, rng, contaminant=False)
        stored, peak = arcs([index]).pixels.astype(np.float32), central_peak(host[0], scale)
        arc = converged(arcs.draw(index)[0], size, scale, psf, finer)
        lrg = converged(Scene((_lrg(row),)), size, scale, psf, finer)
        shares = []
        for settings, galaxy in ((alone, host[0]), (recipe, lrg)):
            stamp, white = Hosts(host[None].copy(), seeing[None], noise[None]), np.ones((1, 1))
            drawn = add_light(
                settings, stamp, np.array([True]), stored, white, white, rng, photon_noise=False
            )
            truth = galaxy + arc * (drawn["contrast"][0] * peak / arc.max())
            if neighbours := tuple(drawn["neighbours"][0]):
                truth += peak * converged(Scene(neighbours), size, scale, psf, finer)
            variance = noise**2 + np.maximum(truth, 0) * flux_per_electron(recipe, noise)
            shares.append(share_within(stamp.pixels[0, 0], truth, variance))
        yield shares[0], shares[1]


def _lrg(row: dict) -> Sersic:
    shape = {name: float(value) for name, value in (v.split("=") for v in row["shape"].split())}
    return Sersic(*(shape[name] for name in Sersic._fields[:-1]), flux=flux_of(row["magnitude"]))


def summary(shares: np.ndarray) -> str:
    return f"{np.mean(shares):.3%} (worst mock {min(shares):.2%})"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("task", choices=["substructure", "finder"])
    parser.add_argument("--count", type=int, default=60)
    parser.add_argument("--presets", nargs="+", default=["quick", "paper"])
    parser.add_argument("--instruments", nargs="+", default=INSTRUMENTS)
    parser.add_argument("--set", action="append", default=[], metavar="KEY=VALUE")
    parser.add_argument("--finer", type=int, help="by default 8, or 4 for the paper preset")
    options = parser.parse_args()
    changes = parse_assignments(options.set)
    for preset in options.presets:
        sizes = options.count, options.finer or (4 if preset == "paper" else 8)
        if options.task == "substructure":
            rings = SubstructureRecipe.preset(preset, "target").changed(changes)
            print(f"{preset}: {summary(np.array([*substructure(rings, *sizes)]))}", flush=True)
            continue
        for name in options.instruments:
            recipe = FinderRecipe.preset(preset, load_instrument(name)).changed(changes)
            arcs, whole = np.transpose([*finder(recipe, *sizes)])
            print(f"{preset} {name}: arcs {summary(arcs)}, whole {summary(whole)}", flush=True)


if __name__ == "__main__":
    main()
