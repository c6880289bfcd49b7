"""From a search space, a preset and the user's changes to a checked plan."""

import re
from collections.abc import Collection, Container, Mapping
from contextlib import suppress
from dataclasses import dataclass, field, replace
from typing import Any, get_args

from lenstune.errors import UserError, suggestion
from lenstune.imaging.composite import has_colour
from lenstune.mocks.orders import changed_priors
from lenstune.searches.plan import NO_SOURCE, Budget, SearchPlan, budget_of
from lenstune.searches.space import Range, Space, Value
from lenstune.settings import Preset, Settings, flatten
from lenstune.tasks.label_free import DEFAULT_SELECTION, DroppedScore, LabelFreeScore
from lenstune.tasks.task import Task
from lenstune.training.settings import TrainingSettings, method_class

__all__ = ["SHAPE_OF_MODEL", "SearchRequest"]

# An adapted model has its source model's.
SHAPE_OF_MODEL = ("network", "width", "preprocessing", "imagenet")
_TRAINING_KEYS = set(TrainingSettings.model_fields) - {"method", "seed", "mocks"}
_SHAPE_OF_STAMPS = ("grid", "size", "pixel_scale", "instrument", "domain", "target", "like_the_sky")
_SCORES = get_args(LabelFreeScore)
_ON_SOURCE = Range(choices=("source",))
# What changes when a source model goes on to be adapted.
_ADAM = {"optimiser": "adam", "learning_rate": 1e-5, "weight_decay": 5e-5, "schedule": "constant"}
_ADAPTING: dict[Preset, dict[str, Any]] = {
    "smoke": {"steps": 6},
    "quick": {"steps": 750, "batch_size": 64, "evaluations": 2},
    "paper": {"steps": 15_000, "batch_size": 100},
}


@dataclass(frozen=True)
class SearchRequest:
    """A search as the user asked for it. `changes` come from `--set`, and win over the space.

    `starts` has the settings of trained models, which take the place of the space's sources.
    """

    space: Space
    origin: str
    task: str
    preset: Preset
    changes: Mapping[str, Any]
    starts: Mapping[str, TrainingSettings] = field(default_factory=dict)

    def __post_init__(self) -> None:
        budget_of(self.preset)

    @property
    def adapts(self) -> bool:
        """Whether there is a target. Supervised training from sources is the baseline for that."""
        methods_adapt = any(method_class(method).adapts for method in self._methods)
        return bool(self.space.sources) or self.uses_twin or methods_adapt

    @property
    def uses_twin(self) -> bool:
        return self.space.twin is not None

    @property
    def _continues(self) -> bool:
        return self.adapts or bool(self.starts)

    @property
    def _methods(self) -> tuple[str, ...]:
        searched = self.space.search.get("method")
        return tuple(map(str, searched.choices)) if searched else (self.space.method,)

    def sets(self, key: str) -> bool:
        return any(key in values for _, values in self._layers())

    @property
    def mock_changes(self) -> dict[str, Any]:
        return {k: v for _, values in self._layers() for k, v in _under("mocks", values).items()}

    def refuse_mock_changes(self) -> None:
        if any(key.startswith("mocks.") for key in flatten(self.changes)):
            raise UserError("--set mocks: with --source, no mocks are made.")

    def with_mock_changes[Recipe: Settings](
        self, recipe: Recipe, beneath: Mapping[str, Any] | None = None
    ) -> Recipe:
        """Applied all at once, since one change can be what makes another possible."""
        changes, origins = dict(beneath or {}), []
        for origin, values in self._layers():
            if own := _under("mocks", values):
                changes |= own
                origins.append(f"{origin}: mocks")
        return changed_priors(recipe, changes, " or ".join(origins) or "mocks")

    def plan(self, task: Task, inputs: Mapping[str, tuple[str, ...]]) -> SearchPlan:
        plan = self._at(self.preset, task)._plan(task, inputs)
        # A misspelt key should show in a smoke run, and not first on the cluster.
        for other in self.space.presets.keys() - {self.preset}:
            request = self._at(other, task)
            request._plan(task, inputs)
            if task.recipe:
                request.with_mock_changes(task.recipe)
        return plan

    def _at(self, preset: Preset, task: Task) -> "SearchRequest":
        space = self.space.at(preset, self.origin, has_mocks=task.recipe is not None)
        if self.starts:
            # A preset's first trials are for new networks.
            space = space.model_copy(update={"first": self.space.first})
        return replace(self, space=space, preset=preset)

    def _plan(self, task: Task, inputs: Mapping[str, tuple[str, ...]]) -> SearchPlan:
        budget = budget_of(self.preset)
        for origin, values in self._layers():
            if (score := values.get("selection", DEFAULT_SELECTION)) not in _SCORES:
                dropped = score in get_args(DroppedScore)
                cure = "It chose worse models than the default, so leave `selection` out."
                hint = cure if dropped else suggestion(str(score), _SCORES)
                raise UserError(f"{origin}: selection: there is no score {score}. {hint}")
            budget = budget.changed(_among(Budget.model_fields, values), origin)

        if self.uses_twin and self.starts and "trials" not in self.changes:
            # Or the later methods would never be tried.
            budget = budget.changed({"trials": budget.trials * len(self.starts)})

        defaults = task.defaults(self.preset)
        method, sources, twins = {"method": self.space.method}, {}, {}
        if self._continues:
            sources = self._sources(defaults.changed({"seed": budget.seed}))
            if self.uses_twin and task.has_twin:
                twins = {name: self._twin(each, defaults, budget) for name, each in sources.items()}
            adapting = _ADAM | _ADAPTING[self.preset] | method | {"curriculum": 1}
            starts = (twins or sources).items()
            bases = {name: self._fixed(each.changed(adapting)) for name, each in starts}
        else:
            bases = {NO_SOURCE: self._fixed(defaults.changed(method))}

        search = self._ranges(next(iter(bases.values())), task)
        fixed = [*sources.values(), *bases.values()]
        self._check_labelled_stamps(task, fixed, search, has_twin=bool(twins))
        firsts = self.space.first
        first = tuple(
            ({"source": name} if sources else {}) | self._first(given, base, search)
            for given in (firsts if isinstance(firsts, list) else [firsts])
            for name, base in bases.items()
            if self._starts_from(given, name, bases)
        )
        if sources:
            search = {"source": Range(choices=tuple(sources))} | search
        return SearchPlan(
            **dict(budget),
            task=self.task,
            method=" or ".join(self._methods),
            has_target=self.adapts,
            preset=self.preset,
            mocks=task.recipe.model_dump(mode="json") if task.recipe else {},
            inputs=dict(inputs),
            sources=sources,
            twins=twins,
            bases=bases,
            search=search,
            first=tuple(each for n, each in enumerate(first) if each not in first[:n]),
        )

    def _layers(self) -> list[tuple[str, dict[str, Any]]]:
        """The changes with their origins, weakest first."""
        known = {*_TRAINING_KEYS, *Budget.model_fields, "mocks", *["source"] * self._continues}
        known |= {"twin"} if self.uses_twin else set()
        preset = self.space.presets.get(self.preset, {})
        preset = {key: value for key, value in preset.items() if key not in ("search", "first")}
        if self._continues:
            preset.pop("sources", None)
        return [
            (origin, _checked(values, known, origin))
            for origin, values in (
                (f"{self.origin}: settings", self.space.settings),
                (f"{self.origin}: presets.{self.preset}", preset),
                ("--set", self.changes),
            )
        ]

    def _sources(self, defaults: TrainingSettings) -> dict[str, TrainingSettings]:
        if not self.starts:
            named = self._named_sources()
            return {name: self._source(name, defaults, own) for name, own in named.items()}
        if fixed := _among({"source", *SHAPE_OF_MODEL}, flatten(self.changes)):
            raise UserError(f"--set {min(fixed)}: the models of --start are trained already.")
        return dict(self.starts)

    def _named_sources(self) -> dict[str, dict[str, Any]]:
        """The space's own. Its preset's are for its own task, and give way to `--set`."""
        given = {key.removeprefix("source.") for key in flatten(self.changes)}
        more = self.space.presets.get(self.preset, {}).get("sources", {})
        if not (isinstance(more, dict) and all(isinstance(own, dict) for own in more.values())):
            raise UserError(f"{self.origin}: presets.{self.preset}.sources: give each its keys.")
        suiting = more.items() if self.task == self.space.task else ()
        added = {name: own for name, own in suiting if given.isdisjoint(flatten(own))}
        return (self.space.sources or {"plain": {}}) | added

    def _source(
        self, name: str, settings: TrainingSettings, own: Mapping[str, Any]
    ) -> TrainingSettings:
        if not re.fullmatch(r"\w[\w.-]*", name):
            raise UserError(f"{self.origin}: name the source {name!r} in letters, digits and -.")
        for origin, values in self._layers():
            changes = _among(SHAPE_OF_MODEL, values) | _under("source", values)
            settings = settings.changed(_checked(changes, _TRAINING_KEYS, origin), origin)
        origin = f"{self.origin}: sources.{name}"
        # What tells the sources apart comes last, or their names would no longer be true.
        for key in flatten(self.changes):
            if key.removeprefix("source.") in flatten(own):
                raise UserError(f"--set {key}: {origin} sets that. Edit the space.")
        return settings.changed(_checked(own, {*_TRAINING_KEYS, "mocks"}, origin), origin)

    def _twin(
        self, source: TrainingSettings, defaults: TrainingSettings, budget: Budget
    ) -> TrainingSettings:
        """The task's usual training, on the twin, of a network that has the source's shape."""
        shape = source.model_dump(include=set(SHAPE_OF_MODEL))
        settings = defaults.changed(shape | {"train_on": "twin", "curriculum": 1})
        own = [(origin, _under("twin", values)) for origin, values in self._layers()]
        for origin, values in [(f"{self.origin}: twin", self.space.twin or {}), *own]:
            keys = _TRAINING_KEYS - {*SHAPE_OF_MODEL, "train_on"}
            settings = settings.changed(_checked(values, keys, origin), origin)
        # Not the source's seed, which would give it the same random numbers again.
        return settings.changed({"seed": budget.seed + 2**32})

    def _check_labelled_stamps(
        self,
        task: Task,
        fixed: list[TrainingSettings],
        search: Mapping[str, Range],
        has_twin: bool,
    ) -> None:
        """Each searched prior must be possible at its ends, with the others as they are fixed."""
        asks = [each.train_on for each in fixed] + list(search.get("train_on", _ON_SOURCE).choices)
        if "twin" in asks and not has_twin:
            raise UserError("train_on: there is a twin only in a space with `twin`, and for mocks.")
        changes = [each.mocks for each in fixed if each.mocks]
        for key, span in _under("mocks", search).items():
            changes += [{key: value} for value in span.choices or (span.low, span.high)]
        for each in changes:
            if task.recipe is None:
                raise UserError(f"{self.origin}: it varies the mocks, and this search makes none.")
            if shaping := _among(_SHAPE_OF_STAMPS, flatten(each)):
                raise UserError(
                    f"{self.origin}: mocks.{min(shaping)} cannot differ between the models of a "
                    "search, as the same stamps judge them all. Give it in settings."
                )
            changed_priors(task.recipe, each, f"{self.origin}: mocks")

    def _fixed(self, settings: TrainingSettings) -> TrainingSettings:
        keys = _TRAINING_KEYS - set(SHAPE_OF_MODEL if self._continues else ())
        for origin, values in self._layers():
            settings = settings.changed(_among(keys, values), origin)
        return settings

    def _ranges(self, base: TrainingSettings, task: Task) -> dict[str, Range]:
        """The space's ranges, in the types of their settings. `--set` on one fixes its value."""
        origin, ranges = f"{self.origin}: search", {}
        _checked(dict.fromkeys(self.space.search), {*_TRAINING_KEYS, "method", "mocks"}, origin)
        (_, always), *fixing = self._layers()
        for key, span in self.space.search.items():
            if self._continues and _among(SHAPE_OF_MODEL, {key: span}):
                if self.starts:
                    continue
                raise UserError(f"{origin}: {key} belongs to the source model. Vary it in sources.")
            # A prior that is fixed too is searched for training, and keeps that value for judging.
            if key in always and not key.startswith("mocks."):
                raise UserError(
                    f"{origin}: {key} is also given a fixed value. Keep one of the two."
                )
            given: tuple[Any, ...] = span.choices or (span.low, span.high)
            if key == "preprocessing.stretch" and not has_colour(task.grid.bands):
                given = tuple(filter(lambda stretch: stretch != "humvi", given)) or given
            values = tuple(_typed(base, key, value, origin) for value in given)
            if not span.choices and isinstance(values[0], bool):
                raise UserError(f"{origin}: {key} takes choices, not low and high.")
            ends = {"choices": values} if span.choices else {"low": values[0], "high": values[1]}
            if not any(key in fixed for _, fixed in fixing) and key not in task.fixed:
                ranges[key] = span.model_copy(update=ends)
        return ranges

    def _starts_from(self, first: Mapping[str, Any], name: str, sources: Collection[str]) -> bool:
        """A first trial is made from every source model, unless its `source` names some."""
        if "source" not in first or self.starts:
            return True
        named = first["source"] if isinstance(first["source"], list) else [first["source"]]
        if unknown := [str(each) for each in named if str(each) not in sources]:
            hint = suggestion(unknown[0], sources)
            raise UserError(f"{self.origin}: first: there is no source {unknown[0]}. {hint}")
        return name in map(str, named)

    def _first(
        self, given: Mapping[str, Any], base: TrainingSettings, search: Mapping[str, Range]
    ) -> dict[str, Value]:
        """The space's first values, and for the other ranges the preset's own, where they fit."""
        origin, current = f"{self.origin}: first", flatten(base.model_dump())
        known = {key: current[key] for key in search if current.get(key) is not None}
        values = {key: value for key, value in known.items() if value in search[key]}
        for key, value in flatten(given).items():
            if key == "source":
                continue
            if key not in self.space.search:
                raise UserError(
                    f"{origin}: {key} is not searched. {suggestion(key, self.space.search)}"
                )
            if key in search:
                values[key] = _typed(base, key, value, origin)
                if values[key] not in search[key]:
                    raise UserError(f"{origin}: {key} is {value}, outside its range in search.")
        return values


def _typed(base: TrainingSettings, key: str, value: Any, origin: str) -> Value:
    """`value` as its setting would hold it. YAML reads 1e-5 as text, and 1 as an integer."""
    if key.startswith(("options.", "mocks.")) and isinstance(value, str):
        with suppress(ValueError):
            value = float(value)
    return flatten(base.changed({key: value}, origin).model_dump())[key]


def _checked(values: Mapping[str, Any], known: set[str], origin: str) -> dict[str, Any]:
    flat = flatten(values)
    for key in flat:
        if (head := key.split(".")[0]) not in known:
            raise UserError(f"{origin}: unknown key {head}. {suggestion(head, known)}")
        if key in ("mocks", "source", "twin"):
            raise UserError(f"{origin}: {key} is a group. Name one of its keys, as {key}.KEY.")
    return flat


def _among(heads: Container[str], values: Mapping[str, Any]) -> dict[str, Any]:
    return {key: value for key, value in values.items() if key.split(".")[0] in heads}


def _under(head: str, values: Mapping[str, Any]) -> dict[str, Any]:
    return {key.removeprefix(f"{head}."): value for key, value in _among([head], values).items()}
