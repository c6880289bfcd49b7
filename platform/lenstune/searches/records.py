"""What is stored about a search and about each of its trials."""

from datetime import datetime
from typing import Any, ClassVar, Literal, Self

from pydantic import Field

from lenstune.searches.plan import SearchPlan
from lenstune.searches.space import Value
from lenstune.settings import Card, Settings
from lenstune.stamps.galaxies import GalaxiesCard
from lenstune.training.settings import TrainingSettings

__all__ = [
    "SOURCE_PREFIX",
    "TWIN_PREFIX",
    "GivenSet",
    "HeldOutFigures",
    "Point",
    "SearchCard",
    "SearchResult",
    "Trial",
]

SOURCE_PREFIX, TWIN_PREFIX = "source-", "twin-"


class GivenSet(Settings):
    """A stamp set of the user's. It has no path, since models that carry it get published."""

    role: str
    name: str
    stamps: int
    fingerprint: str
    recipe: dict[str, Any]


class SearchCard(GalaxiesCard):
    """`fold_checksums` has, for each fold, the `training_checksums` that its models train on.

    `annotations` has hashes of its stamps' positions, zero points and target labels.
    """

    KIND: ClassVar[str] = "a search"

    name: str
    id: str
    plan: SearchPlan
    fold_checksums: tuple[tuple[str, ...], ...] = ()
    stamp_sets: tuple[GivenSet, ...] = ()
    annotations: dict[str, str] = Field(default_factory=dict)

    def differences(self, other: "SearchCard") -> list[str]:
        """Why its trials and test figures would not hold for the `other`."""
        changed = [k for k, v in self.annotations.items() if other.annotations.get(k, v) != v]
        return self.plan.differences(other.plan) + [f"{what}: changed" for what in changed]

    def data_origin(self) -> dict[str, Any]:
        """All that says which stamps its models saw. `mocks` holds the priors."""
        plan = self.plan
        return {
            "seed": plan.seed,
            "simulator": next(iter(plan.inputs.get("simulator", ())), None),
            "count": plan.data.count,
            "mock_seeds": plan.mock_seeds,
            "mocks": plan.mocks,
            "stamp_sets": [given.model_dump(mode="json") for given in self.stamp_sets],
        }


class Point(Settings):
    """One evaluation. `barred_because` says why the model must not be chosen.

    `device` is what it trained on since the evaluation before.
    """

    model_config = Settings.model_config | {"validate_by_name": True, "serialize_by_alias": True}

    step: int
    figures: dict[str, float]
    barred_because: str | None = Field(
        default=None, validation_alias="objection", serialization_alias="objection"
    )
    device: str | None = None

    @property
    def standing(self) -> float:
        """The objective, which lies in 0–1, pushed below all others if the model is barred."""
        return self.figures["objective"] - 2 * (self.barred_because is not None)


class Trial(Card):
    """`values` are the ones that the search chose, and `settings` all that training used.

    A `baseline` belongs to a comparison. It may rest on target labels, and is never chosen. Nor
    is a `fold`, which is another trial again, without the hosts in that fold. A `twin` is a source
    model that went on to learn from the target's twin, and a trial `after_twin` adapts that.
    """

    KIND: ClassVar[str] = "a trial"

    name: str
    role: Literal["source", "twin", "trial", "baseline", "fold"]
    after_twin: bool = False
    fold: int | None = None
    values: dict[str, Value]
    settings: TrainingSettings
    state: Literal["running", "complete", "pruned", "failed"] = "running"
    curve: tuple[Point, ...] = ()
    error: str | None = None
    traceback: str | None = None

    @property
    def finished(self) -> bool:
        return self.state in ("complete", "pruned")

    @property
    def start(self) -> str | None:
        """The name of the model that it goes on from."""
        prefix = TWIN_PREFIX if self.after_twin else SOURCE_PREFIX
        return f"{prefix}{self.values['source']}" if "source" in self.values else None

    @property
    def source(self) -> str:
        """The name of the model that it descends from, which may be itself."""
        return f"{SOURCE_PREFIX}{self.values['source']}" if self.start else self.name

    @property
    def barred_because(self) -> str | None:
        return self.curve[-1].barred_because if self.curve else None

    @property
    def is_candidate(self) -> bool:
        return self.finished and self.role in ("source", "twin", "trial")

    def in_state(self, state: str, error: str | None = None, trace: str | None = None) -> Self:
        return self.model_copy(update={"state": state, "error": error, "traceback": trace})

    def without_fold(self, fold: int) -> Self:
        suffix = f"-fold-{fold}"
        source = {"source": f"{self.values['source']}{suffix}"} if self.start else {}
        return type(self)(
            name=self.name + suffix,
            role="fold",
            fold=fold,
            after_twin=self.after_twin,
            values=self.values | source,
            settings=self.settings.changed({"evaluations": 1}),
        )


class HeldOutFigures(Settings):
    """One model on one test set. Each figure is a value and the ends of its 95% interval."""

    model: str
    trial: str
    test_set: str
    stamps: int
    hosts: int | None = None
    figures: dict[str, tuple[float, float, float]]


class SearchResult(Card):
    """Written last: a search that has one is finished.

    `chosen` is its best single model, and `returned` the members of what it returns. `remarks` say
    what to know before relying on the result. With `twin_misleads`, the twin passed its own test,
    but a classifier that learnt from it sees the target otherwise.
    """

    KIND: ClassVar[str] = "a finished search"

    finished: datetime
    chosen: str
    returned: tuple[str, ...] = ()
    run: str
    verdicts: tuple[HeldOutFigures, ...]
    remarks: tuple[str, ...] = ()
    twin_misleads: bool = False
