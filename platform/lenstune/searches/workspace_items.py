"""What a workspace holds, and which of it nothing uses."""

import re
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Self

from rich.filesize import decimal

from lenstune.errors import UserError, log
from lenstune.mocks.orders import SIMULATOR_VERSION, cache_name
from lenstune.scoring.resuming import unfinished_output
from lenstune.searches.folder import CARD, SearchFolder
from lenstune.stamps.manifest import CONTENTS, MANIFEST, Manifest
from lenstune.storage.litter import is_litter
from lenstune.storage.locks import claimed
from lenstune.storage.outputs import UPLOADING, check_replaceable, discard_folder
from lenstune.storage.places import remove, size_of
from lenstune.storage.scratch import PARTIAL
from lenstune.storage.workspace import Workspace

__all__ = ["Removal", "WorkspaceItem", "WorkspaceListing"]

_CACHE_NAME = re.compile(r"\w+-[0-9a-f]{16}")
_FOREIGN = "not lenstune's"
_FIXED = {
    "mlflow.db": "MLflow's runs",
    "mlflow.lock": "MLflow's lock",
    "artifacts": "MLflow's models, ensembles, tables and plots",
    "cluster": "the local cluster's logs and MLflow's token",
    "grades.sqlite": "the grades of score tables that were not saved",
    "grading": "the grading page's temporary stamps",
}


@dataclass(frozen=True)
class WorkspaceItem:
    """An `unused` one may be removed by whoever has claimed its `guards`."""

    path: Path
    what: str
    unused: bool = False
    guards: tuple[Path, ...] = ()


@dataclass(frozen=True)
class Removal:
    paths: tuple[Path, ...]
    size: int

    def __repr__(self) -> str:
        return f"Removed {decimal(self.size)}."


@dataclass(frozen=True)
class WorkspaceListing:
    """`sizes` has the bytes of each item, less those of any item within it."""

    workspace: Workspace
    older_mocks: bool
    items: list[WorkspaceItem]
    sizes: dict[Path, int]

    @classmethod
    def of(cls, workspace: Workspace, older_mocks: bool) -> Self:
        if not (root := workspace.root).is_dir():
            raise UserError(f"There is no workspace at {root}. Name yours in LENSTUNE_HOME.")
        items = list(_items(workspace, older_mocks))
        sizes = {item.path: size_of(item.path) for item in items}
        for path in sizes:
            for parent in sizes.keys() & path.parents:
                sizes[parent] -= sizes[path]
        return cls(workspace, older_mocks, items, sizes)

    @property
    def unused(self) -> list[WorkspaceItem]:
        return [item for item in self.items if item.unused]

    def remove_unused(self) -> Removal:
        """Remove those that are still unused: a search may have begun since they were listed."""
        still = {item.path for item in _items(self.workspace, self.older_mocks) if item.unused}
        freed = {}
        for item in self.unused:
            with claimed(*item.guards) as idle:
                if not idle or item.path not in still:
                    log.info("Left %s, which has changed or come into use.", item.path)
                    continue
                freed[item.path] = size_of(item.path)
                # A removal that is cut short must leave no stamp set with only some of its pixels.
                whole = item.path.suffix != ".partial"
                doomed = discard_folder(item.path, MANIFEST) if whole else item.path
                if doomed == item.path:
                    remove(doomed)
            # Not while it is claimed: NFS cannot remove a folder that has an open file.
            if doomed != item.path:
                remove(doomed)
        return Removal(tuple(freed), sum(freed.values()))

    def __repr__(self) -> str:
        return (
            f"<{self.workspace.root} holds {self._size(self.items)} in {len(self.items):,} items. "
            f"Unused: {self._size(self.unused)}. Print this to list them>"
        )

    def __str__(self) -> str:
        names = {path: str(path.relative_to(self.workspace.root)) for path in self.sizes}
        width = max(map(len, names.values()), default=0)
        lines = [f"{self.workspace.root} holds {self._size(self.items)}."]
        for title, unused in (("Kept", False), ("Unused", True)):
            part = [item for item in self.items if item.unused == unused]
            lines.append(f"\n{title}: {self._size(part)}")
            lines += (f"{self._size([i]):>11}  {names[i.path]:<{width}}  {i.what}" for i in part)
        return "\n".join(lines)

    def _size(self, items: list[WorkspaceItem]) -> str:
        return decimal(sum(self.sizes[item.path] for item in items)) if items else "nothing"


@dataclass(frozen=True)
class _SearchState:
    """`may_go_on` unless it has ended with nothing left to try. An unreadable one has no card."""

    stored: SearchFolder
    what: str
    may_go_on: bool = True
    readable: bool = True

    def needs_mocks(self, folder: Path, manifest: Manifest) -> bool:
        if not (self.may_go_on and self.readable):
            return self.may_go_on
        card, recipe = self.stored.card, manifest.recipe
        if folder.name in (given.name for given in card.stamp_sets):
            return True
        settings = {key: value for key, value in recipe["settings"].items() if key != "domain"}
        return (
            recipe["seed"] in card.plan.mock_seeds.values()
            and recipe["count"] == card.plan.data.count
            and settings.items() <= card.plan.mocks.items()
        )


def _items(workspace: Workspace, older_mocks: bool) -> Iterator[WorkspaceItem]:
    """With `older_mocks`, those that this simulator cannot make again can count as unused too."""
    searches = []
    for parent, kind in ((workspace.searches, "search"), (workspace.comparisons, "comparison")):
        for path in _entries(parent):
            if not ((path / CARD).is_file() or SearchFolder(path).lock.is_file()):
                yield WorkspaceItem(path, _FOREIGN)
                continue
            searches.append(search := _search(SearchFolder(path), kind))
            yield WorkspaceItem(path, search.what)
            if not search.may_go_on and not path.is_symlink():
                yield from _leftovers(search.stored)

    for path in _entries(workspace.stamp_sets):
        if path.suffix != ".lock":
            yield _cached(path, searches, older_mocks)
    for path in _entries(workspace.scoring):
        yield WorkspaceItem(
            path, f"unfinished scores for {unfinished_output(path) or 'some table'}"
        )
    listed = (workspace.searches, workspace.comparisons, workspace.stamp_sets, workspace.scoring)
    for path in _entries(workspace.root):
        if path not in listed:
            yield WorkspaceItem(
                path, _FIXED.get(re.sub(r"(?<=\.db)-\w+$", "", path.name), _FOREIGN)
            )


def _entries(folder: Path) -> list[Path]:
    found = sorted(folder.iterdir()) if folder.is_dir() else []
    return [path for path in found if not is_litter(path, folder)]


def _search(stored: SearchFolder, kind: str) -> _SearchState:
    with claimed(stored.lock) as idle:
        running = not idle
    try:
        plan, outcome, trials = stored.card.plan, stored.outcome(), stored.trials()
    except (UserError, OSError):
        return _SearchState(stored, f"{kind} that this lenstune cannot read", readable=False)
    # A comparison's plan counts its baselines, but no plan counts folds.
    done = sum(trial.finished and trial.role != "fold" for trial in trials)
    wanted = plan.models
    # A comparison writes no outcome.
    ended = outcome is not None or (kind == "comparison" and done == wanted)
    state = "running" if running else "finished" if ended else "unfinished"
    failed = not all(trial.finished for trial in trials)
    what = f"{state} {kind}, {plan.task}: {done} of {wanted} models"
    return _SearchState(stored, what, may_go_on=state != "finished" or done < wanted or failed)


def _leftovers(stored: SearchFolder) -> Iterator[WorkspaceItem]:
    found = sorted(stored.path.rglob(".*.partial"))
    for path in found:
        # Where the whole one is missing, this may be the only copy.
        named = PARTIAL.fullmatch(path.name)
        if named and path.with_name(named[1]).exists() and not set(path.parents) & set(found):
            yield WorkspaceItem(path, "left by a killed process", True, (stored.lock,))


def _cached(path: Path, searches: list[_SearchState], older_mocks: bool) -> WorkspaceItem:
    named = PARTIAL.fullmatch(path.name)
    name = named[1] if named else path.name
    if _CACHE_NAME.fullmatch(name) and (named or (path / UPLOADING).is_file()):
        lock = path.with_name(f"{name}.lock")
        with claimed(lock) as idle:
            what = "half-made stamps, left by a killed process" if idle else "stamps in the making"
            return WorkspaceItem(path, what, idle, (lock,))
    try:
        manifest = Manifest.read(path / MANIFEST)
        check_replaceable(path, CONTENTS)
    except (UserError, OSError):
        return WorkspaceItem(path, "not only stamps that this lenstune can read")
    recipe = manifest.recipe
    if path.is_symlink() or "mocks" not in recipe or path.name != cache_name(recipe):
        return WorkspaceItem(path, "a stamp set that is not from the cache")

    what = f"{recipe['count']:,} cached mocks"
    if users := [search for search in searches if search.needs_mocks(path, manifest)]:
        return WorkspaceItem(path, f"{what}, for {', '.join(s.stored.path.name for s in users)}")
    guards = (path.with_suffix(".lock"), path / MANIFEST)
    with claimed(*guards) as idle:
        if not idle:
            return WorkspaceItem(path, f"{what}, open in a running command")
    if (version := recipe["version"]) != SIMULATOR_VERSION:
        what += f" from simulator {version}, which this lenstune cannot make again"
        return WorkspaceItem(path, what, older_mocks and version < SIMULATOR_VERSION, guards)
    return WorkspaceItem(path, f"{what}, made again when needed", True, guards)
