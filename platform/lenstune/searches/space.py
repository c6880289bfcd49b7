"""A search space: the YAML file that says what to train and what to vary."""

import re
from importlib.resources import files
from pathlib import Path
from typing import Annotated, Any, Literal, Self

from pydantic import BeforeValidator, Field, model_validator

from lenstune.errors import UserError
from lenstune.settings import Preset, Settings, flatten, read_yaml
from lenstune.storage.places import locate
from lenstune.tasks.registry import TaskName
from lenstune.training.settings import MethodName

__all__ = ["Range", "Space", "Value", "built_in_spaces", "load_space"]


def _as_number(value: Any) -> Any:
    """A stored search can hold a choice such as 1e-3 as text."""
    is_number = isinstance(value, str) and re.fullmatch(r"[-+]?[0-9.]+[eE][-+]?[0-9]+", value)
    return float(value) if is_number else value


Value = Annotated[bool | int | float | str, BeforeValidator(_as_number)]


class Range(Settings):
    """Either `choices`, or `low` to `high`, evenly or in the logarithm."""

    low: int | float | None = None
    high: int | float | None = None
    log: bool = False
    choices: tuple[Value, ...] = ()

    @model_validator(mode="after")
    def _check(self) -> Self:
        if self.choices:
            if self.low is not None or self.high is not None or self.log:
                raise ValueError("give either choices, or low and high")
        elif self.low is None or self.high is None:
            raise ValueError("give low and high, or choices")
        elif self.low >= self.high:
            raise ValueError(f"low ({self.low}) must be below high ({self.high})")
        elif self.log and self.low <= 0:
            raise ValueError("a logarithmic range must start above 0")
        return self

    def __contains__(self, value: Any) -> bool:
        return value in self.choices if self.choices else self.low <= value <= self.high


class Space(Settings):
    """Keys inside `settings`, `presets`, `sources`, `search` and `first` are dotted paths.

    `presets` may fix a key that is otherwise searched, add to `search`, and have their own `first`.
    `first` is one trial's values, or a list.
    With `twin`, each source model is next trained on the target's twin, with these settings.
    """

    version: Literal[1] = 1
    method: MethodName
    task: TaskName = "substructure"
    settings: dict[str, Any] = Field(default_factory=dict)
    presets: dict[Preset, dict[str, Any]] = Field(default_factory=dict)
    sources: dict[str, dict[str, Any]] = Field(default_factory=dict)
    twin: dict[str, Any] | None = None
    search: dict[str, Range] = Field(default_factory=dict)
    first: dict[str, Any] | list[dict[str, Any]] = Field(default_factory=dict)

    def at(self, preset: Preset, origin: str, has_mocks: bool) -> "Space":
        """With that preset's `search` and `first`. Without mocks, its priors are left out."""
        own = self.presets.get(preset, {})
        added = {key: own[key] for key in ("search", "first") if key in own}
        own_space = Space.parse({"method": self.method, **added}, f"{origin}: presets.{preset}")

        def usable[T](values: dict[str, T]) -> dict[str, T]:
            return {k: v for k, v in values.items() if has_mocks or not k.startswith("mocks.")}

        firsts = own_space.first if isinstance(own_space.first, list) else [own_space.first]
        first = [usable(flatten(each)) for each in firsts] if "first" in added else self.first
        search = self.search | usable(own_space.search)
        return self.model_copy(update={"search": search, "first": first})


def built_in_spaces() -> dict[str, Path]:
    folder = Path(str(files("lenstune") / "search_spaces"))
    return {path.stem: path for path in sorted(folder.glob("*.yaml"))}


def load_space(name_or_file: str) -> Space:
    built_in = built_in_spaces()
    path = built_in.get(name_or_file.lower(), locate(name_or_file))
    if not path.is_file():
        raise UserError(
            f"{name_or_file} is neither a file nor a built-in search space ({', '.join(built_in)})."
        )
    return Space.parse(read_yaml(path), str(path))
