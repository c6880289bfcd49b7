"""What a set of mocks is to hold, and the name under which the workspace keeps it."""

import hashlib
import json
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from lenstune.errors import UserError
from lenstune.mocks.engines import Engine, check_engine
from lenstune.settings import Settings, flatten, read_yaml
from lenstune.stamps.manifest import Manifest
from lenstune.stamps.splits import whole_number
from lenstune.stamps.stamp_set import StampSet
from lenstune.stamps.writing import Stamps
from lenstune.storage.places import locate

__all__ = [
    "SIMULATOR_VERSION",
    "MockCache",
    "MockOrder",
    "Mocks",
    "cache_name",
    "changed_priors",
    "cost",
    "made_by",
    "read_priors_file",
    "with_changes",
]

# Raise it whenever a recipe and a seed give other pixels, so that no cache serves the old ones.
SIMULATOR_VERSION = 9

type Mocks = Callable[[Sequence[int]], Stamps]
# Gives a stored set, and makes it first if need be.
type MockCache = Callable[[MockOrder], StampSet]


@dataclass(frozen=True)
class MockOrder:
    """`seconds` is roughly what one stamp costs one core."""

    make_mocks: Callable[[], Mocks]
    manifest: Manifest
    seconds: float


def made_by(kind: str, settings: dict[str, Any], count: int, seed: int) -> dict[str, Any]:
    """A manifest's recipe: all that the pixels depend on."""
    count, seed = whole_number(count, "--count", 1), whole_number(seed, "--seed", 0)
    made = {"mocks": kind, "version": SIMULATOR_VERSION, "count": count, "seed": seed}
    return made | {"settings": settings}


def cache_name(recipe: Mapping[str, Any]) -> str:
    digest = hashlib.sha256(json.dumps(recipe, sort_keys=True).encode()).hexdigest()[:16]
    return f"{recipe['mocks']}-{digest}"


def cost(engine: Engine, seconds: float) -> float:
    check_engine(engine)
    return seconds if engine == "fast" else 100 * seconds


def with_changes[Recipe: Settings](
    recipe: Recipe,
    priors: str | Path | None,
    options: Mapping[str, Any],
    settings: Mapping[str, Any] | None,
) -> Recipe:
    """The recipe changed by a YAML file of `priors`, then by `options`, then by `settings`."""
    given = {key: value for key, value in options.items() if value is not None}
    # All at once, because a range may be valid only together with another's new value.
    changes = read_priors_file(priors) | given | flatten(settings or {})
    origins = [str(priors)] * bool(priors) + ["--set"] * bool(settings)
    return changed_priors(recipe, changes, " or ".join(origins) or "The options")


def read_priors_file(path: str | Path | None) -> dict[str, Any]:
    values = {} if path is None else read_yaml(locate(path))
    if not isinstance(values, dict):
        raise UserError(f"{path} must hold settings, such as `halo: {{shear: [0, 0.1]}}`.")
    return flatten(values)


def changed_priors[Recipe: Settings](
    recipe: Recipe, changes: Mapping[str, Any], origin: str
) -> Recipe:
    """As `recipe.changed`, where KEY.low and KEY.high are the ends of the range KEY."""
    changes, before = flatten(changes), flatten(recipe.model_dump())
    for key in list(changes):
        prior, _, end = key.rpartition(".")
        if end in ("low", "high") and prior in before:
            if not isinstance(before[prior], tuple):
                raise UserError(f"{origin}: {prior} is not a range, so it has no {end} end.")
            given = changes.get(prior, before[prior])
            values = list(given) if isinstance(given, list | tuple) else [given, given]
            values[0 if end == "low" else -1] = changes.pop(key)
            changes[prior] = values
    return recipe.changed(changes, origin)
