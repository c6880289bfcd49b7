"""The plainest simulation that a user of lenstronomy would write, as `mock_command.py` times it.

    python benchmarks/mock_script.py SCENES COUNT FOLDER

It has no oversampling, one PSF, and no table or picture. Its scenes are drawn for it beforehand.
"""

import pickle
import sys
from functools import cache
from itertools import batched, cycle, islice
from pathlib import Path

import numpy as np
from lenstronomy.ImSim.image_model import ImageModel
from lenstronomy.LensModel.lens_model import LensModel
from lenstronomy.LightModel.light_model import LightModel
from lenstronomy.SimulationAPI.data_api import DataAPI

SHARD = 250


def main(scenes: str, count: str, folder: str) -> None:
    size, pixel_scale, bands, kernel, mocks = pickle.loads(Path(scenes).read_bytes())
    exposure = {"exposure_time": 1, "magnitude_zero_point": 30, "background_noise": 10}
    data = DataAPI(
        size, pixel_scale=pixel_scale, psf_type="PIXEL", kernel_point_source=kernel, **exposure
    )

    @cache
    def model(masses: tuple[str, ...], *counts: int) -> ImageModel:
        sources, hosts = (LightModel(["SERSIC_ELLIPSE"] * n) if n else None for n in counts)
        lens = LensModel(list(masses)) if masses else None
        return ImageModel(data.data_class, data.psf_class, lens, sources, hosts)

    def simulate(names: tuple[str, ...], masses: list, sources: list, hosts: list) -> np.ndarray:
        image = model(names, len(sources), len(hosts)).image(
            masses, sources, hosts, source_add=bool(sources), lens_light_add=bool(hosts)
        )
        return image + data.noise_for_model(image)

    Path(folder).mkdir()
    for number, shard in enumerate(batched(islice(cycle(mocks), int(count)), SHARD)):
        pixels = np.empty((len(shard), bands, size, size), np.float32)
        for place, band in np.ndindex(len(shard), bands):
            pixels[place, band] = simulate(*shard[place])
        np.save(Path(folder, f"{number}.npy"), pixels)


if __name__ == "__main__":
    main(*sys.argv[1:])
