"""What the user brings to a search, and the checks on it that every task shares."""

from collections.abc import Iterable
from dataclasses import dataclass
from functools import cached_property
from hashlib import sha256
from itertools import chain, combinations, permutations
from typing import Any

import numpy as np

from lenstune.errors import UserError
from lenstune.imaging.resampling import conform
from lenstune.networks.model import Model, ModelCard
from lenstune.stamps.grid import Grid
from lenstune.stamps.sphere import SAME_OBJECT, Positions, near_any
from lenstune.stamps.splits import LEAST_PER_SPLIT, SPLITS
from lenstune.stamps.stamp_set import SplitOrHalf, StampSet
from lenstune.tasks.splits import WithheldGalaxies
from lenstune.training.settings import TrainingSettings

__all__ = ["Inputs", "StartingModels", "joined", "positions"]


@dataclass(frozen=True)
class StartingModels:
    """Trained models to go on from, with the galaxies that they have seen. `origin` names them."""

    origin: str
    models: dict[str, Model]
    trained: Positions
    invented: Positions
    validated: Positions

    @property
    def card(self) -> ModelCard:
        """Of the first model. All have its task, classes, grid and encoding."""
        return next(iter(self.models.values())).card

    @property
    def mocks(self) -> dict[str, Any] | None:
        """The priors that the first model learnt from, if it learnt from mocks."""
        return self.card.origin.get("data", {}).get("mocks") or None

    def settings(self) -> dict[str, TrainingSettings]:
        """Those that each model was trained with, from which its trials take their defaults."""
        return {
            name: TrainingSettings.parse(
                model.card.origin.get("settings", {})
                | model.card.model_dump(include={"network", "width", "preprocessing"})
                | {"train_on": "source", "mocks": {}, "target_loss": True},
                f"--start {self.origin}",
            )
            for name, model in self.models.items()
        }

    def check(self, **wanted: object) -> None:
        for key, value in wanted.items():
            if (found := getattr(self.card, key)) != value:
                raise UserError(
                    f"--start {self.origin} has the {key} {found}, and this search has {value}."
                )


@dataclass(frozen=True)
class Inputs:
    """With `target_hosts`, training puts mock arcs on the target's galaxies too.

    `lenses` are real ones, on which the models of `start` are fine-tuned.
    """

    hosts: tuple[StampSet, ...] = ()
    negatives: tuple[StampSet, ...] = ()
    target: StampSet | None = None
    instrument: str | None = None
    bands: tuple[str, ...] | None = None
    source: StampSet | None = None
    start: StartingModels | None = None
    target_hosts: bool = False
    lenses: StampSet | None = None

    @property
    def sets(self) -> dict[str, tuple[StampSet, ...]]:
        named = {"hosts": self.hosts, "negatives": self.negatives}
        single = {"source": self.source, "target": self.target, "lenses": self.lenses}
        for name, stamps in single.items():
            named[name] = () if stamps is None else (stamps,)
        return {name: sets for name, sets in named.items() if sets}

    @property
    def all_sets(self) -> list[StampSet]:
        return [stamps for sets in self.sets.values() for stamps in sets]

    @property
    def all_hosts(self) -> tuple[StampSet, ...]:
        """The sets that training puts mock arcs on."""
        if self.target_hosts and self.target is not None:
            return (*self.hosts, self.target)
        return self.hosts

    @property
    def describe_a_survey(self) -> bool:
        """Whether any is given of those that only a finder's mocks use."""
        return bool(self.hosts or self.negatives or self.instrument or self.bands)

    def fingerprints(self) -> dict[str, tuple[str, ...]]:
        prints = {name: tuple(s.fingerprint() for s in sets) for name, sets in self.sets.items()}
        if self.source is not None:
            labels = np.asarray(self.source.table["label"], np.int64).tobytes()
            prints["labels"] = (*self.source.classes, sha256(labels).hexdigest()[:16])
        if self.start:
            models = self.start.models.values()
            prints["start"] = tuple(sha256(model.weights()).hexdigest()[:16] for model in models)
        return prints

    def training_positions(self) -> Positions:
        """Of the galaxies that training sees with a label."""
        labelled = (stamps for role in ("source", "lenses") for stamps in self.sets.get(role, ()))
        sets = (*self.all_hosts, *self.negatives, *labelled)
        before = self.start.trained if self.start else ()
        return joined([*(positions(stamps, "train") for stamps in sets), before])

    def validation_positions(self) -> Positions:
        """Of the galaxies that choose and calibrate models."""
        before = self.start.validated if self.start else ()
        return joined([*(positions(stamps, "validation") for stamps in self.all_sets), before])

    @cached_property
    def withheld(self) -> WithheldGalaxies:
        hosts, start = self.training_positions(), self.start
        if start is None:
            return WithheldGalaxies(hosts=hosts)
        return WithheldGalaxies(start.trained + start.invented, start.validated, hosts)

    def require_target(self) -> None:
        if self.target is None:
            raise UserError("Name the unlabelled stamps to adapt to with --target.")

    def check_flux(self, grid: Grid) -> None:
        """Refuse stamps that cannot stand beside mocks on that grid."""
        for stamps in self.all_sets:
            if stamps.manifest.encoding != "linear":
                raise UserError(f"{stamps} holds pictures, and mocks need linear flux.")
            conform(stamps.pixels[:1], stamps.grid, grid, str(stamps))

    def check_splits(self) -> None:
        for name, sets in self.sets.items():
            usable = list(map(self.withheld.applied_to, sets))
            # Fine-tuning is cross-validated, and its mocks are judged on the hosts.
            for split in SPLITS if self.lenses is None or name == "hosts" else ():
                count, held = (sum(len(s.rows(split)) for s in each) for each in (usable, sets))
                if count < LEAST_PER_SPLIT:
                    raise UserError(
                        f"--{name} has {count} stamps in the {split} split"
                        + f", besides {held - count} that --start has seen" * (held > count)
                        + f", and a search needs at least {LEAST_PER_SPLIT} in each. Bring more."
                    )
        for one, other in combinations(self.all_sets, 2):
            for ours, theirs in permutations(SPLITS, 2):
                ra, dec = one.positions[one.rows(ours)].T
                if near_any(ra, dec, positions(other, theirs), SAME_OBJECT).any():
                    raise UserError(
                        f"A galaxy is in the {ours} split of {one} and in the {theirs} split of "
                        f"{other}. Cut one of them again with --exclude."
                    )

    def notes(self) -> list[str]:
        notes = []
        for stamps in self.all_sets:
            usable = self.withheld.applied_to(stamps)
            if seen := len(stamps) - sum(len(usable.rows(split)) for split in SPLITS):
                notes.append(
                    f"{seen:,} galaxies of {stamps} neither validate nor test, as the models of "
                    "--start have seen them."
                )
        return notes


def positions(stamps: StampSet, split: SplitOrHalf) -> Positions:
    """Of those of the split's stamps that have one."""
    found = stamps.positions[stamps.rows(split)]
    return tuple((ra, dec) for ra, dec in found[np.isfinite(found).all(axis=1)].tolist())


def joined(lists: Iterable[Positions]) -> Positions:
    return tuple(dict.fromkeys(chain.from_iterable(lists)))
