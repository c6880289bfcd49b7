"""What the user brings to a search, and the checks on it that every task shares."""

from collections.abc import Iterable
from dataclasses import dataclass, replace
from functools import cached_property
from hashlib import sha256
from itertools import combinations, permutations
from typing import Any

import numpy as np

from lenstune.errors import UserError
from lenstune.imaging.resampling import conform
from lenstune.mocks.finder.host_pool import own_seeing
from lenstune.networks.model import Model, ModelCard
from lenstune.stamps.galaxies import Galaxies
from lenstune.stamps.grid import Grid
from lenstune.stamps.sphere import SAME_OBJECT, Positions, near_any
from lenstune.stamps.splits import LEAST_PER_SPLIT, SPLITS
from lenstune.stamps.stamp_set import Split, StampSet
from lenstune.tasks.splits import WithheldGalaxies
from lenstune.training.settings import TrainingSettings

__all__ = ["Inputs", "StartingModels"]


@dataclass(frozen=True)
class StartingModels:
    """Trained models to go on from, with the galaxies that they have seen. `origin` names them."""

    origin: str
    models: dict[str, Model]
    trained: Galaxies
    invented: Positions
    validated: Galaxies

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
    def non_lenses(self) -> tuple[StampSet, ...]:
        """Beside real lenses, synthetic hosts would teach that whatever is real is a lens."""
        hosts = [stamps for stamps in self.hosts if not stamps.are_mocks]
        return (*(hosts or self.hosts), *self.negatives)

    @property
    def describe_a_survey(self) -> bool:
        """Whether any is given of those that only a finder's mocks use."""
        return bool(self.hosts or self.negatives or self.instrument or self.bands)

    def fingerprints(self) -> dict[str, tuple[str, ...]]:
        prints = {name: tuple(s.fingerprint() for s in sets) for name, sets in self.sets.items()}
        if self.source is not None:
            labels = np.asarray(self.source.table["label"], np.int64).tobytes()
            prints["labels"] = (*self.source.classes, sha256(labels).hexdigest()[:16])
        elif seeings := tuple(filter(None, map(_seeing_fingerprint, self.all_sets))):
            # Mock arcs take their galaxies' seeing, which a new import can change by itself.
            prints["seeing"] = seeings
        if self.start:
            models = self.start.models.values()
            prints["start"] = tuple(sha256(model.weights()).hexdigest()[:16] for model in models)
        return prints

    def annotations(self) -> dict[str, str]:
        """Hashes of what a new import can change while the pixels and the splits stay the same.

        They are no part of the plan, in which the target's labels must play no part.
        """
        found: dict[str, Any] = {}
        for role, sets in self.sets.items():
            found[f"the positions of --{role}"] = [s.positions.round(6).tolist() for s in sets]
            found[f"the zero point of --{role}"] = [s.manifest.zero_point for s in sets]
        if (target := self.target) is not None:
            labelled = target.classes and "label" in target.table.colnames
            labels = target.table["label"].tolist() if labelled else []
            found["the labels of --target"] = [target.classes[label] for label in labels]
        return {what: sha256(repr(each).encode()).hexdigest()[:16] for what, each in found.items()}

    @cached_property
    def training(self) -> Galaxies:
        """The galaxies that training sees with a label."""
        own = self._galaxies(self._labelled, "train")
        return own | self.start.trained if self.start else own

    @cached_property
    def validation(self) -> Galaxies:
        """The galaxies that choose and calibrate models."""
        own = self._galaxies(self.all_sets, "validation")
        return own | self.start.validated if self.start else own

    def fold_checksums(self, fold: int) -> tuple[str, ...]:
        """Of the stamps that are still trained on when the fold is left out."""
        withheld = replace(self.withheld, fold=fold)
        return self._galaxies(self._labelled, "train", withheld).checksums

    @cached_property
    def withheld(self) -> WithheldGalaxies:
        # The split of a stamp with no position follows from its ID, so its copies may have others.
        trained = Galaxies(checksums=self.training.checksums)
        validated = Galaxies(checksums=self.validation.checksums)
        if start := self.start:
            trained |= start.trained | Galaxies(start.invented)
            validated |= start.validated
        return WithheldGalaxies(trained, validated, self.training)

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
                        + f", besides {held - count} that {self._why_withheld}" * (held > count)
                        + f", and a search needs at least {LEAST_PER_SPLIT} in each. Bring more."
                    )
        for one, other in combinations(self.all_sets, 2):
            for ours, theirs in permutations(SPLITS, 2):
                ra, dec = one.positions[one.rows(ours)].T
                if near_any(ra, dec, other.positions[other.rows(theirs)], SAME_OBJECT).any():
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
                    f"{seen:,} galaxies of {stamps}, which {self._why_withheld}, neither validate "
                    "nor test."
                )
        return notes

    @property
    def _why_withheld(self) -> str:
        return "--start has seen or " * bool(self.start) + "are copies of stamps in other splits"

    @property
    def _labelled(self) -> tuple[StampSet, ...]:
        named = (stamps for role in ("source", "lenses") for stamps in self.sets.get(role, ()))
        return (*self.all_hosts, *self.negatives, *named)

    def _galaxies(
        self, sets: Iterable[StampSet], split: Split, withheld: WithheldGalaxies | None = None
    ) -> Galaxies:
        """Mocks have no checksums worth listing, unless they stand in for real non-lenses."""
        real = () if self.lenses is None else (self.lenses, *self.non_lenses)
        lists = []
        for stamps in sets:
            rows = (withheld.applied_to(stamps) if withheld else stamps).rows(split)
            if stamps.are_mocks and not any(stamps is each for each in real):
                lists.append(Galaxies.placed(stamps, rows))
            else:
                lists.append(Galaxies.of(stamps, rows))
        return Galaxies.joined(lists)


def _seeing_fingerprint(stamps: StampSet) -> str | None:
    """None for a set that states no seeing."""
    seeing = np.nan_to_num([own_seeing(stamps, band) for band in stamps.grid.bands]).round(3)
    return sha256(seeing.tobytes()).hexdigest()[:16] if seeing.any() else None
