"""Finder mocks as colour pictures, for surveys whose stamps are published only in that form."""

from collections.abc import Sequence

import numpy as np

from lenstune.imaging.composite import humvi
from lenstune.mocks.finder import FinderMocks
from lenstune.mocks.finder_recipe import FinderRecipe
from lenstune.stamps.writing import Stamps

__all__ = ["PictureMocks"]


class PictureMocks:
    """8-bit HumVI composites, from 0 to 1, with the recipe's three bands from blue to red."""

    def __init__(self, recipe: FinderRecipe, seed: int, alpha: float) -> None:
        self._mocks, self._alpha = FinderMocks(recipe, seed), alpha

    def __call__(self, indices: Sequence[int]) -> Stamps:
        stamps = self._mocks(indices)
        colours = np.stack([humvi(flux[::-1], self._alpha)[::-1] for flux in stamps.pixels])
        return Stamps((np.round(255 * colours) / 255).astype(np.float32), stamps.table)
