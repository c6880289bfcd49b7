"""The stamps of a search: the user's own, checked, and the mocks that it needs."""

from dataclasses import dataclass
from itertools import combinations, permutations
from math import floor
from pathlib import Path
from typing import Self, get_args

import numpy as np

from lenstune.errors import UserError
from lenstune.imaging.resampling import conform
from lenstune.mocks.finder import FinderRecipe
from lenstune.mocks.host_pool import assumed_seeing, check_hosts, check_mix
from lenstune.mocks.substructure import SubstructureRecipe
from lenstune.searches.plan import Plan
from lenstune.searches.planning import Request
from lenstune.stamps.stamp_set import Split, StampSet
from lenstune.survey.score_table import SAME_OBJECT
from lenstune.survey.sky import near_any
from lenstune.training.finder import FinderData
from lenstune.training.substructure import SubstructureData
from lenstune.workflows.mocks import cached_arcs, cached_hosts, cached_substructure, finder_recipe

__all__ = ["Inputs", "Recipe", "prepare_data"]

Recipe = FinderRecipe | SubstructureRecipe

# With fewer galaxies in a split, neither a figure nor its interval means anything.
MIN_STAMPS = 10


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
        sets = (*self.hosts, *self.negatives)
        return tuple(
            (ra, dec) for stamps in sets for ra, dec in _positions(stamps, "train").tolist()
        )

    def recipe(self, request: Request) -> Recipe:
        """The mocks to train on, on a grid that all of the user's stamps can be brought to."""
        if self.target is not None and not request.adapts:
            raise UserError("--target is for adaptation, and this search is supervised.")
        recipe: Recipe
        if request.task == "finder":
            if request.adapts and self.target is None:
                raise UserError("Name the unlabelled stamps to adapt the finder to with --target.")
            recipe = self._finder_recipe(request)
            check_mix(recipe, self.hosts, self.negatives)
            for stamps in (*self.hosts, *self.negatives):
                check_hosts(recipe, stamps)
        elif self.hosts or self.negatives or self.instrument or self.bands:
            raise UserError("--hosts, --negatives, --instrument and --bands need --task finder.")
        else:
            recipe = request.with_mock_changes(SubstructureRecipe.preset(request.preset))
            if recipe.domain != "source":
                raise UserError("mocks.domain: a search takes its labels from the source domain.")

        for name, sets in self.sets.items():
            for stamps in sets:
                if stamps.manifest.encoding != "linear":
                    raise UserError(f"{stamps.path} holds pictures, and mocks need linear flux.")
                conform(stamps.pixels[:1], stamps.grid, recipe.grid, str(stamps.path))
            for split in get_args(Split):
                if (count := sum(len(stamps.rows(split)) for stamps in sets)) < MIN_STAMPS:
                    raise UserError(
                        f"--{name} has {count} stamps in the {split} split, and a search needs at "
                        f"least {MIN_STAMPS} in each. Bring more."
                    )
        self._refuse_leaks()
        return recipe

    def assumptions(self, recipe: Recipe) -> list[str]:
        return assumed_seeing(recipe, self._all) if isinstance(recipe, FinderRecipe) else []

    @property
    def _all(self) -> list[StampSet]:
        return [stamps for sets in self.sets.values() for stamps in sets]

    def _refuse_leaks(self) -> None:
        for one, other in combinations(self._all, 2):
            for ours, theirs in permutations(get_args(Split), 2):
                ra, dec = _positions(one, ours).T
                if near_any(ra, dec, _positions(other, theirs), SAME_OBJECT).any():
                    raise UserError(
                        f"A galaxy is in the {ours} split of {one.path} and in the {theirs} split "
                        f"of {other.path}. Cut one of them again with --exclude."
                    )

    def _finder_recipe(self, request: Request) -> FinderRecipe:
        recipe = finder_recipe(request.preset, self.instrument, self.bands)
        sets = self._all
        if not sets:
            return request.with_mock_changes(recipe)
        # Pixels finer than the stamps' own would add cost and no detail.
        own = recipe.grid.known_scale("The preset")
        scales = [stamps.grid.known_scale(str(stamps.path)) for stamps in sets]
        scale = max(own, *scales)
        fields = [stamps.grid.size * each for stamps, each in zip(sets, scales, strict=True)]
        size = min(round(recipe.grid.size * own / scale), floor(min(fields) / scale + 1e-6))
        # An even difference in size makes the cut an exact crop, which leaves the noise alone.
        size -= (sets[0].grid.size - size) % 2
        return request.with_mock_changes(recipe, {"grid.size": size, "grid.pixel_scale": scale})


def _positions(stamps: StampSet, split: Split) -> np.ndarray:
    """Rows of RA and Dec, for the stamps that have them."""
    if not {"ra", "dec"} <= set(stamps.table.colnames):
        return np.empty((0, 2))
    columns = [np.ma.filled(stamps.table[name], np.nan) for name in ("ra", "dec")]
    positions = np.stack(columns, axis=1)[stamps.rows(split)]
    return positions[np.isfinite(positions).all(axis=1)]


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
