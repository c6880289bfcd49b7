"""The stamps of a search: the user's own, checked, and the mocks that it needs."""

from dataclasses import dataclass
from math import floor
from pathlib import Path
from typing import Self, get_args

import numpy as np

from lenstune.errors import UserError
from lenstune.imaging.resampling import conform
from lenstune.mocks.finder import FinderRecipe
from lenstune.mocks.substructure import SubstructureRecipe
from lenstune.searches.plan import Plan
from lenstune.searches.planning import Request
from lenstune.stamps.instrument import load_instrument
from lenstune.stamps.stamp_set import Split, StampSet
from lenstune.training.finder import FinderData
from lenstune.training.substructure import SubstructureData
from lenstune.workflows.mocks import cached_arcs, cached_hosts, cached_substructure

__all__ = ["Inputs", "Recipe", "prepare_data"]

Recipe = FinderRecipe | SubstructureRecipe

DEFAULT_INSTRUMENT = "kids"


@dataclass(frozen=True)
class Inputs:
    """What the user brings to a search."""

    hosts: tuple[StampSet, ...] = ()
    negatives: tuple[StampSet, ...] = ()
    target: StampSet | None = None
    instrument: str | None = None
    bands: tuple[str, ...] | None = None

    @classmethod
    def open(
        cls,
        hosts: list[Path] | None,
        negatives: list[Path] | None,
        target: Path | None,
        instrument: str | None,
        bands: tuple[str, ...] | None,
    ) -> Self:
        return cls(
            tuple(map(StampSet.open, hosts or ())),
            tuple(map(StampSet.open, negatives or ())),
            StampSet.open(target) if target else None,
            instrument,
            bands,
        )

    @property
    def sets(self) -> dict[str, tuple[StampSet, ...]]:
        target = () if self.target is None else (self.target,)
        named = {"hosts": self.hosts, "negatives": self.negatives, "target": target}
        return {name: sets for name, sets in named.items() if sets}

    def fingerprints(self) -> dict[str, tuple[str, ...]]:
        return {name: tuple(s.fingerprint() for s in sets) for name, sets in self.sets.items()}

    def training_positions(self) -> tuple[tuple[float, float], ...]:
        """Of the galaxies that training sees with a label."""
        positions = []
        for stamps in (*self.hosts, *self.negatives):
            if {"ra", "dec"} <= set(stamps.table.colnames):
                rows = stamps.table[stamps.rows("train")]
                ra, dec = (np.ma.filled(rows[name], np.nan).tolist() for name in ("ra", "dec"))
                positions += [pair for pair in zip(ra, dec, strict=True) if np.isfinite(pair).all()]
        return tuple(positions)

    def recipe(self, request: Request) -> Recipe:
        """The mocks to train on, on a grid that all of the user's stamps can be brought to."""
        if self.target is not None and not request.adapts:
            raise UserError("--target is for adaptation, and this search is supervised.")
        recipe: Recipe
        if request.task == "finder":
            if request.adapts and self.target is None:
                raise UserError("Name the unlabelled stamps to adapt the finder to with --target.")
            recipe = request.with_mock_changes(self._finder_recipe(request))
        elif self.hosts or self.negatives or self.instrument or self.bands:
            raise UserError("--hosts, --negatives, --instrument and --bands need --task finder.")
        else:
            recipe = request.with_mock_changes(SubstructureRecipe.preset(request.preset))
            if request.adapts and recipe.domain != "source":
                raise UserError("mocks.domain: adaptation takes its labels from the source domain.")

        for name, sets in self.sets.items():
            for stamps in sets:
                if stamps.manifest.encoding != "linear":
                    raise UserError(f"{stamps.path} holds pictures, and mocks need linear flux.")
                conform(stamps.pixels[:1], stamps.grid, recipe.grid, str(stamps.path))
            for split in get_args(Split):
                if not any(len(stamps.rows(split)) for stamps in sets):
                    raise UserError(f"--{name} has no stamp in the {split} split. Bring more.")
        return recipe

    def _finder_recipe(self, request: Request) -> FinderRecipe:
        recipe = FinderRecipe.preset(
            request.preset, load_instrument(self.instrument or DEFAULT_INSTRUMENT), self.bands
        )
        sets = [stamps for sets in self.sets.values() for stamps in sets]
        if not sets:
            return recipe
        # Pixels finer than the stamps' own would add cost and no detail.
        own = recipe.grid.known_scale("The preset")
        scales = [stamps.grid.known_scale(str(stamps.path)) for stamps in sets]
        scale = max(own, *scales)
        fields = [stamps.grid.size * each for stamps, each in zip(sets, scales, strict=True)]
        size = min(round(recipe.grid.size * own / scale), floor(min(fields) / scale + 1e-6))
        # An even difference in size makes the cut an exact crop, which leaves the noise alone.
        size -= (sets[0].grid.size - size) % 2
        return recipe.changed({"grid.size": size, "grid.pixel_scale": scale}, "The stamps' grid")


def prepare_data(plan: Plan, recipe: Recipe, inputs: Inputs) -> SubstructureData | FinderData:
    """Make the stored mocks, before the trials take every core."""
    sizes = plan.data
    target = None if inputs.target is None else inputs.target.path
    if isinstance(recipe, SubstructureRecipe):
        source = cached_substructure(recipe, sizes.count, plan.seed_for("source")).path
        if plan.sources and target is None:
            shifted = recipe.changed({"domain": "target"})
            target = cached_substructure(shifted, sizes.count, plan.seed_for("target")).path
        return SubstructureData(recipe, source, target, sizes.validation)

    hosts = inputs.hosts or (cached_hosts(recipe, sizes.count, plan.seed_for("hosts")),)
    return FinderData(
        recipe,
        arcs=cached_arcs(recipe, sizes.count, plan.seed_for("arcs")).path,
        hosts=tuple(stamps.path for stamps in hosts),
        negatives=tuple(stamps.path for stamps in inputs.negatives),
        target=target,
        validation=sizes.validation,
        lens_fraction=sizes.lens_fraction,
    )
