"""Which lenses a finder would find, from mock arcs on a user's own galaxies."""

from collections import defaultdict
from collections.abc import Mapping
from dataclasses import dataclass, field
from itertools import batched
from typing import Any, Self

import numpy as np
from pandas import DataFrame

from lenstune.catalogues.columns import as_text
from lenstune.ensemble.ensemble import Ensemble
from lenstune.errors import UserError
from lenstune.evaluation.ensemble_plots import completeness_plot
from lenstune.evaluation.ensemble_tables import (
    ALL,
    ENSEMBLE,
    NON_LENSES,
    PROPERTIES,
    completeness_table,
)
from lenstune.evaluation.fair_rows import FairRows, SplitOrAll, member_probabilities
from lenstune.evaluation.folder import EvaluationCard, Findings
from lenstune.imaging.paper import plot_files
from lenstune.metrics.curves import Threshold, negatives_needed
from lenstune.mocks.finder.arcs import ArcMocks
from lenstune.mocks.finder.composition import add_light
from lenstune.mocks.finder.host_pool import HostPool, assumed_seeing, check_hosts
from lenstune.mocks.finder.recipe import FinderRecipe
from lenstune.mocks.priors import Stream, random_stream
from lenstune.progress import track
from lenstune.settings import flatten
from lenstune.stamps.classes import LENS
from lenstune.stamps.instrument import Instrument
from lenstune.stamps.stamp_set import SplitOrHalf, StampSet

__all__ = ["SelectionFunction", "inject", "injection_recipe"]

_OVERALL = {ALL: "arcs found, over all the priors", NON_LENSES: "false positives"}
# The hosts are held in memory, and more of them than this would narrow no interval.
MAX_HOSTS = 5000
_BATCH = 256


class SelectionFunction(Findings[EvaluationCard]):
    """The share of injected arcs that a finder finds. `plots` has their `completeness`."""

    CONTENTS = (
        "selection-function.json",
        "completeness.csv",
        "injections.csv",
        *plot_files("completeness"),
    )

    @classmethod
    def measure(
        cls,
        ensemble: Ensemble,
        hosts: StampSet,
        recipe: FinderRecipe,
        threshold: Threshold,
        split: SplitOrAll,
        count: int,
        seed: int,
    ) -> Self:
        """The galaxies as they are serve as the non-lenses."""
        fair = FairRows.choose(ensemble, hosts, split)
        if threshold.rate and fair.galaxies < (needed := negatives_needed(threshold.rate)):
            raise UserError(
                f"A false-positive rate of {threshold.rate:g} needs {needed:,} galaxies, and "
                f"{hosts} has {fair.galaxies:,} usable ones. Cut more, raise the rate, or give "
                f"--threshold. {' '.join(fair.notes)}"
            )
        bare = member_probabilities(ensemble, hosts, fair.rows)
        arcs, injected = inject(ensemble, recipe, hosts, fair.rows, count, seed)
        scores = ensemble.combine(np.concatenate([injected, bare], axis=1))[:, LENS]
        own = np.searchsorted(fair.rows, arcs["row"])
        properties = {
            name: np.append(arcs[name], np.full(bare.shape[1], np.nan)) for name in PROPERTIES
        }
        is_lens, groups = np.arange(len(scores)) < count, np.append(fair.hosts[own], fair.hosts)
        table = completeness_table(is_lens, {ENSEMBLE: scores}, groups, properties, threshold)
        arcs.insert(1, "id", as_text(hosts.table["id"])[arcs["row"]])
        arcs["score"], arcs["score_without_arc"] = scores[is_lens], scores[~is_lens][own]

        card = EvaluationCard.of(
            ensemble,
            hosts,
            fair,
            assumed_seeing(recipe, [hosts]),
            split=split,
            threshold=table["threshold"][0],
            false_positive_rate=threshold.rate,
            mocks={"count": count, "seed": seed, "settings": recipe.model_dump(mode="json")},
        )
        plot = completeness_plot(table, "found", f"{_title(card, count)}, with 95% intervals")
        return cls(card, {"completeness": table, "injections": arcs}, {"completeness": plot})

    @property
    def completeness(self) -> DataFrame:
        """The share `found` in each bin, from `low` to `high`. `against` says what was binned."""
        return self.tables["completeness"]

    @property
    def injections(self) -> DataFrame:
        """Each arc's values, its host's ID, and the score with and without it."""
        return self.tables["injections"]

    def __repr__(self) -> str:
        lines, table = [f"{_title(self.card, len(self.injections))}:"], self.completeness
        for against, name in _OVERALL.items():
            row = table[table["against"] == against].iloc[0]
            lines.append(f"  {name}: {row['found']:.1%} ({row['low']:.1%}–{row['high']:.1%})")
        where = self.path or "see .completeness and .plots"
        last = f"Completeness by Einstein radius, contrast and arc S/N: {where}"
        return "\n".join([*lines, *self.notes, last])


def _title(card: EvaluationCard, count: int) -> str:
    title = f"{count:,} mock arcs on {card.hosts:,} galaxies, at a score above {card.threshold:.4g}"
    rate = card.false_positive_rate
    return f"{title} ({100 * rate:g}% false positives)" if rate else title


def injection_recipe(
    ensemble: Ensemble, hosts: StampSet, instrument: Instrument | None, changes: Mapping[str, Any]
) -> FinderRecipe:
    """The usual priors on the ensemble's grid, adding the arc alone, however faint it is."""
    grid, changes = ensemble.grid, flatten(changes)
    scale = grid.known_scale("The ensemble")
    for key in changes:
        if key.split(".")[0] in ("grid", "hosts", "contaminants"):
            raise UserError(
                f"--set cannot change {key}: the ensemble and the galaxies decide that."
            )
        if key.split(".")[0] in ("artefacts", "like_the_sky"):
            raise UserError(
                f"--set cannot change {key}: only arcs are added to your galaxies. For a test with "
                "it, run `platform mocks finder` on them, and then `platform evaluate`."
            )
    hosts.grid.band_indices(grid.bands, str(hosts))
    if (instrument := instrument or hosts.manifest.instrument) is None:
        raise UserError(f"{hosts} does not say its seeing. Name a survey with --instrument.")
    usual = FinderRecipe.preset("quick", instrument, grid.bands)
    # A ring must fit in the stamp.
    radii = np.minimum(usual.lens.einstein_radius, grid.size * scale / 2).tolist()
    plain = {"lens.einstein_radius": radii, "min_arc_snr": 0, "neighbours.density": 0}
    recipe = usual.changed(flatten({"grid": grid.model_dump()}) | plain | changes)
    check_hosts(recipe, hosts)
    return recipe


@dataclass(frozen=True)
class _Chosen(StampSet):
    """A set whose every split is the same chosen rows."""

    chosen: np.ndarray = field(compare=False)

    def rows(self, split: SplitOrHalf) -> np.ndarray:
        return self.chosen


def inject(
    ensemble: Ensemble,
    recipe: FinderRecipe,
    hosts: StampSet,
    rows: np.ndarray,
    count: int,
    seed: int,
) -> tuple[DataFrame, np.ndarray]:
    """A line for each new arc with its host's `row`, and probabilities of (members, arcs, classes).

    The arcs come from a random stream that no training set uses.
    """
    rng = random_stream(seed, Stream.SURVEY_HOSTS, 0)
    chosen = np.sort(rng.permutation(rows)[:MAX_HOSTS])
    only = _Chosen(hosts.path, hosts.manifest, chosen, in_memory=hosts.in_memory)
    pool = HostPool(recipe, [only], [], "test")
    mocks = ArcMocks(recipe, seed, Stream.SURVEY_ARCS)
    columns: dict[str, list[Any]] = defaultdict(list)
    probabilities = []
    batches = list(batched(range(count), _BATCH))
    for batch in track(batches, "Injecting arcs", len(batches)):
        arcs, colours, lenses = zip(*map(mocks.one, batch), strict=True)
        places = pool.choose(np.zeros(len(lenses), bool), rng)
        galaxies = pool.read(places)
        drawn = add_light(
            recipe,
            galaxies,
            np.ones(len(lenses), bool),
            np.concatenate(arcs),
            np.concatenate(colours),
            np.concatenate([mocks.field_colour(rng) for _ in lenses]),
            rng,
        )
        probabilities.append(ensemble.predict_members(galaxies.pixels))
        columns["row"] += [pool.origin(place)[1] for place in places]
        for name in ("einstein_radius", "axis_ratio", "source_radius", "magnification"):
            columns[name] += [lens[name] for lens in lenses]
        for name in ("contrast", "arc_snr", "host_snr"):
            columns[name] += drawn[name].tolist()
    return DataFrame(columns), np.concatenate(probabilities, axis=1)
