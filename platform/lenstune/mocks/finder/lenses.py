"""Labelled stamps of lenses and non-lenses."""

from collections.abc import Sequence
from itertools import compress, cycle, islice
from typing import Any, get_args

import numpy as np

from lenstune.imaging.composite import humvi
from lenstune.lensing.scene import Sersic
from lenstune.mocks.finder.arcs import ArcMocks, ranks_following
from lenstune.mocks.finder.artefacts import add_artefacts
from lenstune.mocks.finder.composition import add_light, choose_contaminants, orient
from lenstune.mocks.finder.host_pool import HostPool, Hosts
from lenstune.mocks.finder.hosts import HostMocks
from lenstune.mocks.finder.recipe import FinderRecipe
from lenstune.mocks.priors import TOGETHER, Stream, random_stream, splits, tabulate
from lenstune.stamps.checksums import CHECKSUM
from lenstune.stamps.classes import FINDER_CLASSES, LENS
from lenstune.stamps.stamp_set import Split, StampSet
from lenstune.stamps.writing import Stamps

__all__ = ["FinderMocks", "PictureMocks"]


class FinderMocks:
    """Mock `i` has the label `i % 2`, a new arc if it is a lens, and a host from its own split.

    Without `hosts` the LRGs are synthetic, and without `negatives` too, so are the contaminants.
    Real hosts are never mixed with synthetic contaminants, which a finder could tell apart.
    """

    def __init__(
        self,
        recipe: FinderRecipe,
        seed: int,
        hosts: Sequence[StampSet] = (),
        negatives: Sequence[StampSet] = (),
    ) -> None:
        self.recipe, self.seed = recipe, seed
        self._arcs = ArcMocks(recipe, seed, Stream.BAKED_ARCS)
        self._synthetic = None if hosts else HostMocks(recipe, seed, Stream.BAKED_HOSTS)
        # To keep trained galaxies out of a test, hosts are looked up by a path that these lack.
        self._with_positions = any(stamps.path is None for stamps in (*hosts, *negatives))
        self._pools: dict[str, HostPool] = {
            split: HostPool(recipe, hosts, negatives, split)
            for split in (get_args(Split) if hosts or negatives else ())
        }

    def __call__(self, indices: Sequence[int]) -> Stamps:
        ids, parts = np.array(indices, np.int64), splits(indices, len(FINDER_CLASSES))
        pixels, rows = np.empty((len(ids), *self.recipe.grid.shape), np.float32), []
        for start in range(0, len(ids), TOGETHER):
            some = slice(start, start + TOGETHER)
            rows += self._fill(pixels[some], ids[some].tolist(), parts[some])
        return Stamps(pixels, tabulate(rows, id=ids, label=ids % len(FINDER_CLASSES), split=parts))

    def _fill(self, pixels: np.ndarray, ids: list[int], parts: np.ndarray) -> list[dict[str, Any]]:
        """Write these mocks' pixels, and return their rows."""
        recipe, rngs = self.recipe, [random_stream(self.seed, Stream.BAKED_STAMPS, i) for i in ids]
        is_lens = np.array(ids) % len(FINDER_CLASSES) == LENS
        hosts, rows, brightness = self._hosts(pixels, ids, parts, is_lens, rngs)
        ranks: list[float | None] = [None] * len(ids)
        if follows := recipe.lens.follows_host:
            for k, rng in enumerate(rngs):
                (ranks[k],) = ranks_following(brightness[[k]], follows, rng)
        chosen = [*compress(ids, is_lens)], [*compress(ranks, is_lens)]
        arcs, colours, arc_rows = self._arcs.several(*chosen)
        groups = [*map(self._arcs.group, ids, ranks)] if recipe.groups.share else []
        field = np.concatenate([self._arcs.field_colour(rng) for rng in rngs])
        drawn = add_light(recipe, hosts, is_lens, arcs, colours, field, rngs, groups=groups)
        drawn["artefacts"] = add_artefacts(recipe, hosts, rngs)
        neighbours, palettes, lenses = (
            drawn.pop("neighbours"),
            drawn.pop("palettes"),
            iter(arc_rows),
        )
        for k, row in enumerate(rows):
            row |= next(lenses) if is_lens[k] else self._arcs.blank_row
            row |= groups[k].row() if groups else {}
            row |= {name: values[k] for name, values in drawn.items()}
            for place, name in enumerate(Sersic._fields):
                row[f"neighbour_{name}"] = [galaxy[place] for galaxy in neighbours[k]]
            for band, pair in zip(recipe.grid.bands, palettes[k].T.tolist(), strict=True):
                row[f"neighbour_colour_{band}"] = [*islice(cycle(pair), len(neighbours[k]))]
        return rows

    def _hosts(
        self,
        pixels: np.ndarray,
        ids: list[int],
        parts: np.ndarray,
        is_lens: np.ndarray,
        rngs: list[np.random.Generator],
    ) -> tuple[Hosts, list[dict[str, Any]], np.ndarray]:
        """Written to `pixels`, with their rows and their ranks in brightness."""
        recipe, bands = self.recipe, self.recipe.grid.bands
        contaminant = choose_contaminants(recipe, is_lens, rngs)
        blank: dict[str, Any] = {"kind": "real", "host_set": "", "host_id": "", "orientation": 0}
        blank |= {"magnitude": np.nan, "redshift": np.nan, "shape": ""}
        blank |= {f"depth_{band}": np.nan for band in bands}
        if self._with_positions:
            blank |= {"ra": np.nan, "dec": np.nan, CHECKSUM: ""}
        rows, ranks = [blank.copy() for _ in ids], np.empty(len(ids))
        real = np.ones(len(ids), bool)
        if self._synthetic is not None:
            real = contaminant & bool(self._pools)
            made = np.flatnonzero(~real).tolist()
            stamps, kinds = [pixels[k] for k in made], contaminant[made].tolist()
            drawn = self._synthetic.fill(stamps, [ids[k] for k in made], kinds)
            brightest, faintest = recipe.hosts.magnitude
            span = faintest - brightest
            for k, row in zip(made, drawn, strict=True):
                rows[k] |= row
                ranks[k] = (faintest - row["magnitude"]) / span if span else rngs[k].random()
        for k in np.flatnonzero(real).tolist():
            pixels[k], row, ranks[k] = self._real(self._pools[parts[k]], contaminant[k], rngs[k])
            rows[k] |= row
        seeing, noise = (
            np.array([[row[f"{name}_{band}"] for band in bands] for row in rows])
            for name in ("seeing", "noise")
        )
        return Hosts(pixels, seeing, noise), rows, ranks

    def _real(
        self, pool: HostPool, contaminant: bool, rng: np.random.Generator
    ) -> tuple[np.ndarray, dict[str, Any], float]:
        """A host from the pool, its row, and its rank in brightness."""
        places = pool.choose(np.array([contaminant]), rng)
        hosts, (stamps, line) = pool.read(places), pool.origin(places[0])
        row: dict[str, Any] = {"host_set": stamps.name, "host_id": str(stamps.table["id"][line])}
        if self._with_positions:
            row["ra"], row["dec"] = stamps.positions[line]
            row[CHECKSUM] = stamps.checksums(np.array([line])).item()
        if self.recipe.may_turn_hosts:
            row["orientation"] = int(orient(hosts.pixels, rng)[0])
        bands = self.recipe.grid.bands
        for name, values in (("seeing", hosts.seeing[0]), ("noise", hosts.noise[0])):
            row |= {f"{name}_{band}": value for band, value in zip(bands, values, strict=True)}
        return hosts.pixels[0], row, pool.ranks[places[0]]


class PictureMocks:
    """8-bit HumVI composites, from 0 to 1, with the recipe's three bands from blue to red."""

    def __init__(self, recipe: FinderRecipe, seed: int, alpha: float) -> None:
        self._mocks, self._alpha = FinderMocks(recipe, seed), alpha

    def __call__(self, indices: Sequence[int]) -> Stamps:
        stamps = self._mocks(indices)
        colours = np.stack([humvi(flux[::-1], self._alpha)[::-1] for flux in stamps.pixels])
        return Stamps((np.round(255 * colours) / 255).astype(np.float32), stamps.table)
